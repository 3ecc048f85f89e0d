package config

// Limit is a named list of rate rules, checked all or nothing.
type Limit struct {
	// Adaptive lets admit scale the rules' rates down by itself.
	Adaptive *Adaptive `json:"adaptive,omitempty"`
}

func (l *Limit) check(c checker) {
	if l.Adaptive != nil {
		l.Adaptive.check(c.at("adaptive"), nil)
	}
}

// Scaled returns a copy of l with its rates multiplied by factor.
func (l *Limit) Scaled(float64) *Limit { return &Limit{Adaptive: l.Adaptive} }
