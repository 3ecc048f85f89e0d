package config

import (
	"maps"
	"slices"
)

// Role is what an operator may do: viewer, support or admin.
type Role string

// The roles. Each may do all that those before it may.
const (
	Viewer  Role = "viewer"
	Support Role = "support"
	Admin   Role = "admin"
)

var roles = []Role{Viewer, Support, Admin}

// Includes reports whether r may do all that other may.
func (r Role) Includes(other Role) bool { return slices.Index(roles, r) >= slices.Index(roles, other) }

// Operator is a person who may use the admin listener.
type Operator struct {
	// Token is what they sign in with. It may hold several values, with commas between them.
	Token Secret `json:"token"`
	// Role is viewer, support or admin.
	Role Role `json:"role"`
}

func (cfg *Config) checkOperators(c checker) {
	owners := map[string]string{} // by token
	for _, name := range slices.Sorted(maps.Keys(cfg.Operators)) {
		operator, c := cfg.Operators[name], c.at(name)
		c.name(name)
		if c.at("role").require("choose from viewer, support, admin") {
			oneOf(c.at("role"), &operator.Role, "", roles...)
		}
		c.at("token").require(`write it like token: "${DESK_TOKEN}"`)
		for _, token := range operator.Token.Values() {
			if owner, taken := owners[token]; taken && owner != name {
				c.at("token").say("is also that of " + owner + ", so the audit log could not tell them apart; give each their own")
			}
			owners[token] = name
		}
	}
}
