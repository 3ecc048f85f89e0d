package config

// APIKey is a credential for some rooms and limits.
type APIKey struct {
	// Secret is what a caller sends as their bearer token.
	Secret Secret `json:"secret"`
	// Rooms are the rooms that it may use.
	Rooms []string `json:"rooms,omitempty"`
	// Limits are the limits that it may use.
	Limits []string `json:"limits,omitempty"`
	// Subject is the one subject that it acts as. Unset, a caller names any.
	Subject string `json:"subject,omitempty"`
}

func (cfg *Config) checkAPIKeys(c checker) {
	for name := range cfg.APIKeys {
		c.at(name).name(name)
		c.at(name).at("secret").require(`write it like secret: "${BILLING_KEY}"`)
	}
}
