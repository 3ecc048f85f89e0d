package api

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"admit/client"
	"admit/internal/bucket"
)

// maxHeaderInteger is the largest integer that a Structured Field can hold.
const maxHeaderInteger = 999_999_999_999_999

// limitHeaders are in Go's canonical spelling, so that they can be set without converting them.
var limitHeaders = [...]string{"X-Ratelimit-Limit", "X-Ratelimit-Remaining", "X-Ratelimit-Reset", "Ratelimit-Policy", "Ratelimit"}

// WriteLimitHeaders sets the X-RateLimit and IETF RateLimit fields, and Retry-After if waiting will help.
func WriteLimitHeaders(h http.Header, d bucket.Decision) {
	if d.Limit == 0 {
		return // no rule applied, or the key is blocked
	}
	renewal := wholeSeconds(d.Reset)
	if d.RetryAfter > 0 {
		renewal = wholeSeconds(d.RetryAfter)
		h.Set("Retry-After", strconv.FormatInt(renewal, 10))
	}
	// A policy's window is whole seconds, so any other is restated at the same rate.
	window, quota := max(1, wholeSeconds(d.Window)), float64(d.Limit)
	if d.Window%time.Second != 0 {
		quota = quota*float64(window)/d.Window.Seconds() + 1e-6
	}

	// All five values are cut from one string, as this runs on every check.
	text, ends := make([]byte, 0, 256), make([]int, 0, len(limitHeaders))
	add := func(label string, n int64) {
		text = strconv.AppendInt(append(text, label...), min(n, maxHeaderInteger), 10)
	}
	for _, n := range [...]int64{d.Limit, d.Remaining, wholeSeconds(d.Reset)} {
		add("", n)
		ends = append(ends, len(text))
	}
	text = append(append(text, '"'), d.Rule...) // a rule's name needs no escaping
	add(`";q=`, int64(min(quota, maxHeaderInteger)))
	add(";w=", window)
	ends = append(ends, len(text))
	// The draft has renamed r and t to a and w. A reader ignores the pair that it does not know.
	text = append(append(text, '"'), d.Rule...)
	add(`";r=`, d.Remaining)
	add(";t=", renewal)
	add(";a=", d.Remaining)
	add(";w=", renewal)
	ends = append(ends, len(text))

	all, values, start := string(text), make([]string, len(limitHeaders)), 0
	for i, end := range ends {
		values[i], start = all[start:end], end
		h[limitHeaders[i]] = values[i : i+1 : i+1]
	}
}

func wholeSeconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }

// LimitProblem is the reply to a call that a limit refused.
func LimitProblem(d bucket.Decision) *client.Problem {
	var why string
	switch {
	case d.Blocked:
		why = "blocks this caller"
	case d.RetryAfter == 0:
		why = fmt.Sprintf("allows at most %d at once, which is less than this call's cost", d.Limit)
	case d.Degraded:
		why = "has no room for this call while Redis is away"
	default:
		why = "has no room for this call yet"
	}
	problem := tooMany(d.Rule, "the rule "+d.Rule+" "+why, d.RetryAfter)
	problem.Degraded = d.Degraded
	return problem
}

// tooMany is the one shape of a refusal, whether a limit or a room gives it.
func tooMany(policy, detail string, retry time.Duration) *client.Problem {
	return &client.Problem{
		Type:              "https://iana.org/assignments/http-problem-types#quota-exceeded",
		Title:             "Quota exceeded",
		Status:            http.StatusTooManyRequests,
		Detail:            detail,
		ViolatedPolicies:  []string{policy},
		RetryAfterSeconds: float64((retry+time.Millisecond-1)/time.Millisecond) / 1000,
	}
}

// LimitError turns a Limiter's complaint about a call into a problem. Other errors pass through.
func LimitError(err error) error {
	if fault, ok := errors.AsType[*bucket.CallError](err); ok {
		return NewProblem(http.StatusBadRequest, fault.Field, fault.Detail)
	}
	if errors.Is(err, bucket.ErrUnknownLimit) {
		return NewProblem(http.StatusNotFound, "limit", err.Error())
	}
	return err
}
