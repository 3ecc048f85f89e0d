package httpx

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	// MaxWait is the longest that Prefer: wait holds a reply.
	MaxWait = 2 * time.Minute

	// IdempotencyHeader carries the key that makes a request safe to repeat.
	IdempotencyHeader    = "Idempotency-Key"
	maxIdempotencyLength = 255
)

// PreferredWait returns how long the Prefer header asks to wait, up to MaxWait.
func PreferredWait(h http.Header) time.Duration {
	wait, _ := preferredWait(h)
	return wait
}

// PrefersAsync reports whether the Prefer header shows that the caller can take a ticket for an answer.
func PrefersAsync(h http.Header) bool {
	_, async := preference(h, "respond-async")
	_, waits := preferredWait(h)
	return async || waits
}

func preferredWait(h http.Header) (time.Duration, bool) {
	value, _ := preference(h, "wait")
	seconds, err := strconv.ParseUint(value, 10, 16)
	return min(time.Duration(seconds)*time.Second, MaxWait), !errors.Is(err, strconv.ErrSyntax)
}

// preference finds one in the Prefer header. As RFC 7240 says, the first of its name counts.
func preference(h http.Header, wanted string) (value string, found bool) {
	for _, line := range h["Prefer"] {
		for line != "" {
			var preference string
			preference, line = cutUnquoted(line, ',')
			preference, _ = cutUnquoted(preference, ';')
			if name, value, _ := strings.Cut(preference, "="); strings.EqualFold(strings.TrimSpace(name), wanted) {
				value, _ = unquote(strings.TrimSpace(value))
				return value, true
			}
		}
	}
	return "", false
}

// cutUnquoted cuts text at the first separator that is outside double quotes.
func cutUnquoted(text string, separator byte) (before, after string) {
	for i, quoted := 0, false; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\' && quoted:
			i++
		case c == separator && !quoted:
			return text[:i], text[i+1:]
		}
	}
	return text, ""
}

// unquote returns the text of a quoted string, and any other value as it is.
func unquote(value string) (text string, ok bool) {
	if !strings.HasPrefix(value, `"`) {
		return value, true
	}
	text, err := strconv.Unquote(value)
	return text, err == nil
}

// IdempotencyKey returns the request's key, which may be quoted or bare, or "" if it has none.
func IdempotencyKey(h http.Header) (string, error) {
	values := h[IdempotencyHeader]
	if len(values) == 0 {
		return "", nil
	}
	key, ok := unquote(values[0])
	switch {
	case len(values) > 1:
		return "", Invalid(IdempotencyHeader, "is given twice")
	case !ok:
		return "", Invalid(IdempotencyHeader, "begins with a quote, but is not one quoted string")
	}
	if err := CheckIdempotencyKey(IdempotencyHeader, key); err != nil {
		return "", err
	}
	return key, nil
}

// CheckIdempotencyKey returns the problem of a key that is given in field, if it has one.
func CheckIdempotencyKey(field, key string) error {
	if key == "" || len(key) > maxIdempotencyLength || strings.ContainsFunc(key, func(c rune) bool { return c < ' ' || c > '~' }) {
		return Invalid(field, fmt.Sprintf("must be 1 to %d printable ASCII characters", maxIdempotencyLength))
	}
	return nil
}
