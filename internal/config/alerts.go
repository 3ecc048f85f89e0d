package config

// Alerts says when to tell an operator, and where.
type Alerts struct{}

func (*Alerts) check(checker) {}
