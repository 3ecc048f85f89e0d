package httpx

import (
	"crypto/subtle"
	"net/http"
	"strings"

	"admit/internal/config"
)

// HasBearer reports whether a request's bearer token is one of a secret's [config.Secret.Values].
// An empty secret matches nothing.
func HasBearer(r *http.Request, secret string) bool {
	return Matches(Bearer(r.Header), config.Secret(secret).Values())
}

// Bearer returns the bearer token in the Authorization header, or "".
func Bearer(h http.Header) string { return bearerIn(h.Get("Authorization")) }

func bearerIn(value string) string {
	scheme, token, _ := strings.Cut(value, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// Matches reports whether token is among values, in a time that does not tell how much of one it shares.
func Matches(token string, values []string) bool {
	found := 0
	for _, value := range values {
		found |= subtle.ConstantTimeCompare([]byte(token), []byte(value))
	}
	return found == 1
}
