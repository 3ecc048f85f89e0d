package config

// Operator is a person who may use the admin listener.
type Operator struct {
	// Token is what they sign in with.
	Token Secret `json:"token"`
	// Role is viewer, support or admin.
	Role string `json:"role"`
}

func (cfg *Config) checkOperators(c checker) {
	for name := range cfg.Operators {
		c.at(name).name(name)
		c.at(name).at("token").require(`write it like token: "${DESK_TOKEN}"`)
	}
}
