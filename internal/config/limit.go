package config

// Limit is a named list of rate rules, checked all or nothing.
type Limit struct {
	// Adaptive lets admit scale the rules' rates down by itself.
	Adaptive *Adaptive `json:"adaptive,omitempty"`
}
