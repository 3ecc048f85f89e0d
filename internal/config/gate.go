package config

// Gate is the listener that stands in front of an unchanged site or API.
type Gate struct{}

func (*Gate) check(checker, *Config) {}
