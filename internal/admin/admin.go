// Package admin is the operator's side of admit: an HTTP API, a client for it, and the dashboard.
//
// Every route that reads or changes anything needs the admin token or an operator's, in the Authorization
// header. There is no cookie, so a page from another site cannot make a call in an operator's name.
package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"admit/client"
	"admit/internal/alert"
	"admit/internal/bucket"
	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/httpx"
	"admit/internal/metrics"
	"admit/internal/notify/callback"
	"admit/internal/queue"
)

const changeTimeout = 5 * time.Second

// Server serves the admin API.
type Server struct {
	Token     string
	Catalog   *catalog.Catalog
	Queue     *queue.Queue
	Limiter   *bucket.Limiter
	History   *metrics.History
	Callbacks *callback.Sender
	Alerter   *alert.Alerter
	Metrics   http.Handler
	// File returns this process's config.
	File func() *config.Config

	bottlenecks queue.Bottlenecks
}

// readFunc answers a request with a value or an error.
type readFunc func(*http.Request) (any, error)

// reply sends what is read as JSON.
func reply(read readFunc) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		value, err := read(r)
		if err != nil {
			return explain(r, err)
		}
		httpx.WriteJSON(w, http.StatusOK, value)
		return nil
	}
}

// detach returns a request that its caller cannot cancel: one who hangs up must not leave a change without its entry in the audit log.
func detach(r *http.Request, timeout time.Duration) (*http.Request, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), timeout)
	return r.WithContext(ctx), cancel
}

// changeThenRead answers a change with how things stand after it.
func changeThenRead(change httpx.Handler, read readFunc) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		detached, cancel := detach(r, changeTimeout)
		defer cancel()
		if err := change(w, detached); err != nil {
			return explain(r, err)
		}
		return reply(read)(w, r)
	}
}

// changeAndReply answers a change with what it returns itself.
func changeAndReply(timeout time.Duration, change readFunc) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		detached, cancel := detach(r, timeout)
		defer cancel()
		return reply(change)(w, detached)
	}
}

// explain turns the errors that are the caller's doing into problems.
func explain(r *http.Request, err error) error {
	if mistakes, ok := errors.AsType[config.Mistakes](err); ok {
		return problem(http.StatusBadRequest, mistakes[0].Key, "%v", mistakes)
	}
	switch name := r.PathValue("name"); {
	case errors.Is(err, catalog.ErrUnknown), errors.Is(err, queue.ErrUnknownRoom), errors.Is(err, bucket.ErrUnknownLimit):
		return problem(http.StatusNotFound, "", "%v: %.64q", err, name)
	case errors.Is(err, catalog.ErrInFile):
		return problem(http.StatusConflict, "", "%s is in the file, so only the file can replace or retire it; its settings can be overridden", name)
	case errors.Is(err, catalog.ErrTooMany):
		return problem(http.StatusConflict, "", "%v", err)
	}
	return err
}

func problem(status int, field, format string, args ...any) *client.Problem {
	return httpx.NewProblem(status, field, fmt.Sprintf(format, args...))
}
