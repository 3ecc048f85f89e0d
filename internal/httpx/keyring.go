package httpx

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"admit/internal/config"
)

// ErrNoKey is the problem of a request whose API key is missing or wrong.
var ErrNoKey = NewProblem(http.StatusUnauthorized, "", "this needs an API key, as Authorization: Bearer")

// Keyring finds API keys by the digests of their values. So the time of a look-up tells nothing of a
// secret, and does not grow with the number of keys.
type Keyring struct {
	byDigest map[[sha256.Size]byte]*config.APIKey
}

// NewKeyring returns the named keys, and a key with no name and no bounds whose secret is root.
func NewKeyring(root string, named map[string]*config.APIKey) *Keyring {
	ring, all := &Keyring{map[[sha256.Size]byte]*config.APIKey{}}, []string{"*"}
	for _, key := range append(slices.Collect(maps.Values(named)), &config.APIKey{Secret: config.Secret(root), Rooms: all, Limits: all}) {
		for _, token := range key.Secret.Values() {
			ring.byDigest[sha256.Sum256([]byte(token))] = key
		}
	}
	return ring
}

// Find returns the key that token is a value of, or nil.
func (k *Keyring) Find(token string) *config.APIKey { return k.byDigest[sha256.Sum256([]byte(token))] }

// FindIn returns the key that a header's value holds, bare or as a bearer token, or nil.
func (k *Keyring) FindIn(value string) *config.APIKey {
	if token := bearerIn(value); token != "" {
		value = token
	}
	return k.Find(value)
}

// Strip deletes each header that holds an API key.
func (k *Keyring) Strip(h http.Header) {
	maps.DeleteFunc(h, func(_ string, values []string) bool {
		return slices.ContainsFunc(values, func(value string) bool { return k.FindIn(value) != nil })
	})
}

// OutOfScope is the problem of a key that may not use a room or a limit, which is what kind says.
func OutOfScope(key *config.APIKey, kind string) error {
	return NewProblem(http.StatusForbidden, kind, fmt.Sprintf("the API key %s may not use this %s", key.Name, kind))
}

// SubjectFor returns the subject of a call that is made with key, and names asked in field.
func SubjectFor(key *config.APIKey, field, asked string) (string, error) {
	switch {
	case key.Subject == "":
		return asked, nil
	case asked != "" && asked != key.Subject:
		return "", NewProblem(http.StatusForbidden, field, fmt.Sprintf("the API key %s acts only as the subject %s", key.Name, key.Subject))
	}
	return key.Subject, nil
}
