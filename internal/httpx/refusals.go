package httpx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"admit/client"
	"admit/internal/bucket"
	"admit/internal/queue"
	"admit/internal/store"
)

// refusals says why a room turned a join away, and when to try again if the room cannot tell.
var refusals = map[queue.Cause]struct {
	detail string
	retry  time.Duration
}{
	queue.MaxWaiting: {"the line is full", time.Second},
	queue.MaxWait:    {"the wait would be longer than the room allows", time.Second},
	queue.MaxBytes:   {"the room holds all the requests and results that it has space for", time.Second},
	queue.Busy:       {"the room has no turn free now", time.Second},
	queue.Wait: {"the request cannot have its turn in the time that it may be held, so nothing was sent; " +
		"try again, or send Prefer: respond-async to get a ticket", time.Second},
	queue.SoldOut: {"the stock has run out", time.Minute},
	queue.Closed:  {"the room is closed", time.Minute},
}

// forbidden has the refusals that a retry would get again.
var forbidden = map[queue.Cause]string{
	queue.Blocked:     "this address is blocked",
	queue.Elsewhere:   "this place or pass is in use elsewhere, from as many networks as the room allows",
	queue.Visited:     "this account has had all the visits that the room allows",
	queue.CodeUsed:    "this access code has been used",
	queue.WrongAnswer: "the answer to the challenge is wrong, has been used, or is another ticket's",
}

// mistakes are the errors that are the caller's doing.
var mistakes = map[error]*client.Problem{
	queue.ErrUnknownRoom: NewProblem(http.StatusNotFound, "room", "there is no such room"),
	queue.ErrNotFound:    NewProblem(http.StatusNotFound, "", "the room has no such ticket, or has forgotten it"),
	queue.ErrMismatch:    NewProblem(http.StatusUnprocessableEntity, IdempotencyHeader, "this Idempotency-Key has been used for a different request"),
	queue.ErrInProgress: {
		Type: "about:blank", Title: http.StatusText(http.StatusConflict), Status: http.StatusConflict, Field: IdempotencyHeader,
		Detail: "a request with this Idempotency-Key is waiting or being sent; ask again once it has ended", RetryAfterSeconds: 1,
	},
	bucket.ErrUnknownLimit: NewProblem(http.StatusNotFound, "limit", bucket.ErrUnknownLimit.Error()),
}

// outageLog keeps an outage from logging once for each request.
var outageLog = rate.Sometimes{Interval: 5 * time.Second}

// ProblemOf returns the problem that err stands for. An error that is not the caller's doing is
// logged, and becomes a 503 that names only its kind.
func ProblemOf(err error) *client.Problem {
	if problem, ok := errors.AsType[*client.Problem](err); ok {
		return problem
	}
	if refusal, ok := errors.AsType[*queue.Refusal](err); ok {
		if detail, ok := forbidden[refusal.Cause]; ok {
			problem := NewProblem(http.StatusForbidden, "", detail)
			problem.ViolatedPolicies = []string{string(refusal.Cause)}
			return problem
		}
		known := refusals[refusal.Cause]
		problem := tooMany(string(refusal.Cause), known.detail, cmp.Or(refusal.RetryAfter, known.retry))
		if refusal.Cause == queue.Wait {
			problem.WaitSeconds, problem.Reason = new(refusal.Estimate.Round(10*time.Millisecond).Seconds()), refusal.Reason
		}
		return problem
	}
	if fault, ok := errors.AsType[*queue.InvalidError](err); ok {
		return Invalid(fault.Field, fault.Detail)
	}
	if fault, ok := errors.AsType[*bucket.CallError](err); ok {
		return NewProblem(http.StatusBadRequest, fault.Field, fault.Detail)
	}
	for mistake, problem := range mistakes {
		if errors.Is(err, mistake) {
			return problem
		}
	}
	if !errors.Is(err, context.Canceled) {
		outageLog.Do(func() { slog.Warn("answering 503", "error", err) })
	}
	return Unavailable(store.Cause(err) + "; try again")
}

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
