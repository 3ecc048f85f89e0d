package api

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"admit/client"
	"admit/internal/notify"
	"admit/internal/queue"
)

// NewProblem returns a problem that its status describes. field may be empty.
func NewProblem(status int, field, detail string) *client.Problem {
	return &client.Problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Field: field, Detail: detail}
}

// invalid is the problem of a field that is wrong. complaint follows the field's name.
func invalid(field, complaint string) *client.Problem {
	return NewProblem(http.StatusBadRequest, field, field+" "+complaint)
}

// WriteProblem sends the problem that err stands for.
func WriteProblem(w http.ResponseWriter, err error) {
	problem := ProblemOf(err)
	h := w.Header()
	h["Cache-Control"] = noStore
	if problem.RetryAfterSeconds > 0 {
		h["Retry-After"] = retryAfter(problem.RetryAfterSeconds)
	}
	if problem.Status == http.StatusUnauthorized && h.Get("WWW-Authenticate") == "" {
		h.Set("WWW-Authenticate", `Bearer realm="admit"`)
	}
	write(w, problem.Status, problemType, problem)
}

func retryAfter(seconds float64) []string { return []string{strconv.Itoa(int(math.Ceil(seconds)))} }

// outageLog keeps an outage from logging once for each request.
var outageLog = rate.Sometimes{Interval: 5 * time.Second}

// ProblemOf returns the problem that err stands for. An error that is not the caller's doing is
// logged, and becomes a 503 that gives nothing of it away.
func ProblemOf(err error) *client.Problem {
	if problem, ok := errors.AsType[*client.Problem](err); ok {
		return problem
	}
	if refusal, ok := errors.AsType[*queue.Refusal](err); ok {
		return refusalProblem(refusal)
	}
	if fault, ok := errors.AsType[*queue.InvalidError](err); ok {
		return invalid(fault.Field, fault.Detail)
	}
	detail := "Redis could not be reached in time; try again"
	switch {
	case errors.Is(err, queue.ErrUnknownRoom):
		return NewProblem(http.StatusNotFound, "room", "there is no such room")
	case errors.Is(err, queue.ErrNotFound):
		return NewProblem(http.StatusNotFound, "", "the room has no such ticket, or has forgotten it")
	case errors.Is(err, notify.ErrNoSuchCallback):
		return NewProblem(http.StatusNotFound, "", err.Error())
	case errors.Is(err, queue.ErrMismatch):
		return NewProblem(http.StatusUnprocessableEntity, idempotencyHeader, "this Idempotency-Key has been used for a different request")
	case errors.Is(err, notify.ErrOrigin):
		return NewProblem(http.StatusForbidden, "Origin", err.Error())
	case errors.Is(err, notify.ErrHandshake):
		return NewProblem(http.StatusBadRequest, "Upgrade", err.Error())
	case errors.Is(err, notify.ErrFull):
		detail = err.Error()
	case !errors.Is(err, context.Canceled):
		outageLog.Do(func() { slog.Warn("answering 503", "error", err) })
	}
	problem := NewProblem(http.StatusServiceUnavailable, "", detail)
	problem.RetryAfterSeconds = 1
	return problem
}

// refusals says why a room turned a join away, and when to try again if the room cannot tell.
var refusals = map[queue.Cause]struct {
	detail string
	retry  time.Duration
}{
	queue.MaxWaiting: {"the line is full", time.Second},
	queue.MaxWait:    {"the wait would be longer than the room allows", time.Second},
	queue.MaxBytes:   {"the room holds all the requests and results that it has space for", time.Second},
	queue.Busy:       {"the room has no turn free now", time.Second},
	queue.SoldOut:    {"the stock has run out", time.Minute},
	queue.Closed:     {"the room is closed", time.Minute},
}

// refusalProblem has the shape of a limit's refusal, so that a caller needs one way to handle both.
func refusalProblem(r *queue.Refusal) *client.Problem {
	known := refusals[r.Cause]
	return tooMany(string(r.Cause), known.detail, cmp.Or(r.RetryAfter, known.retry))
}
