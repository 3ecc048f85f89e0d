package client

import (
	"net/http"
	"strconv"
	"time"
)

// RetryAfter returns the pause that a Retry-After header asks for, in seconds or as a date. It is
// zero if there is none, and at most a year.
func RetryAfter(h http.Header, now time.Time) time.Duration {
	const year = 365 * 24 * time.Hour
	value := h.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil {
		return min(max(0, date.Sub(now)), year)
	}
	seconds, _ := strconv.ParseUint(value, 10, 32) // zero if malformed, and the largest if out of range
	return min(time.Duration(seconds)*time.Second, year)
}
