package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// MaxSubjectLength is how many bytes a subject may have.
const MaxSubjectLength = 256

// APIKey is a credential for some rooms and limits.
type APIKey struct {
	// Name is empty for ADMIT_API_KEY.
	Name string `json:"-"`
	// Secret is what a caller sends as their bearer token. For a rotation it holds several values, with commas between them.
	Secret Secret `json:"secret"`
	// Rooms are the rooms that it may use. A * at the end of a name stands for any rest.
	Rooms []string `json:"rooms,omitempty"`
	// Limits are the limits that it may use, written in the same way.
	Limits []string `json:"limits,omitempty"`
	// Subject is the one subject that it acts as. Unset, a caller names any.
	Subject string `json:"subject,omitempty"`
}

// HasRoom reports whether a room is within the key's scope.
func (k *APIKey) HasRoom(name string) bool { return inScope(k.Rooms, name) }

// HasLimit reports whether a limit is within the key's scope.
func (k *APIKey) HasLimit(name string) bool { return inScope(k.Limits, name) }

func inScope(scope []string, name string) bool {
	return slices.ContainsFunc(scope, func(entry string) bool {
		prefix, wildcard := strings.CutSuffix(entry, "*")
		return name == entry || wildcard && strings.HasPrefix(name, prefix)
	})
}

func (cfg *Config) checkAPIKeys(c checker) {
	owners := map[string]string{} // by token
	for name, operator := range cfg.Operators {
		for _, token := range operator.Token.Values() {
			owners[token] = "operators." + name + ".token"
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.APIKeys)) {
		key, secret := cfg.APIKeys[name], c.at(name).at("secret")
		key.Name = name
		key.check(c.at(name), cfg.Limits)
		for _, token := range key.Secret.Values() {
			if owner, taken := owners[token]; taken && owner != secret.path {
				secret.say("shares a value with " + owner + "; give each its own")
			}
			owners[token] = secret.path
		}
	}
}

func (k *APIKey) check(c checker, limits map[string]*Limit) {
	c.name(k.Name)
	c.at("secret").require(`write it like secret: "${BILLING_KEY}"`)
	if at := c.at("subject"); at.given() && (k.Subject == "" || len(k.Subject) > MaxSubjectLength) {
		at.fail("is not 1 to %d bytes long; change it, or leave it out to let the caller name any subject", MaxSubjectLength)
	}
	for list, scope := range map[string][]string{"rooms": k.Rooms, "limits": k.Limits} {
		for i, entry := range scope {
			switch prefix, wildcard := strings.CutSuffix(entry, "*"); {
			case entry != "*" && !safeName.MatchString(prefix):
				c.at(list).index(i).fail(`is no name; write one, or the start of several such as "team-*", or "*" for all`)
			case list == "limits" && !wildcard: // a room may be made later, but a limit is always in the file
				refers(c.at(list).index(i), entry, "limit", limits)
			}
		}
	}
}

func (cfg *Config) apiKeyWarnings() (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(cfg.APIKeys)) {
		key := cfg.APIKeys[name]
		if len(key.Rooms)+len(key.Limits) == 0 {
			warnings = append(warnings, fmt.Sprintf(`api_keys.%s may use nothing; list its rooms or limits, or "*" for all`, name))
		}
		for _, room := range key.Rooms {
			if cfg.Rooms[room] == nil && !strings.HasSuffix(room, "*") {
				warnings = append(warnings, fmt.Sprintf("api_keys.%s.rooms has %s, which is not in the file; that is right only for a room that is made while running", name, room))
			}
		}
	}
	return warnings
}
