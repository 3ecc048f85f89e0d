package gate

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/google/uuid"
	"github.com/gorilla/websocket"

	"admit/internal/budget"
	"admit/internal/gate/route"
	"admit/internal/httpx"
	"admit/internal/queue"
)

// isForJobs reports whether a request has a job room on its way.
func (g *Gate) isForJobs(in *http.Request, s *site) bool {
	r := direct(in, s)
	matches, _ := r.routes(nil) // a malformed one has no route
	return slices.ContainsFunc(matches, func(m route.Match) bool {
		if len(m.Rooms) == 0 {
			return false
		}
		room, err := g.Queue.Room(m.Rooms[0])
		return err == nil && room.Settings().HoldsJobs()
	})
}

// job takes a request through its job room. Unless it leaves a refusal, it has answered.
func (g *Gate) job(x *exchange) {
	err := g.proxyOrWait(x)
	if err == nil {
		return
	}
	fault := httpx.ProblemOf(err)
	x.refuse(failed, &refusal{Problem: fault})
	if fault.Status == http.StatusTooManyRequests || errors.Is(err, errHungUp) {
		x.outcome = heldBack
	}
	if fault.RetryAfterSeconds > 0 && fault.Status != http.StatusConflict {
		x.fallBack(x.job)
	}
}

// proxyOrWait proxies a request that has a turn now. Any other is held or, if a ticket is asked for, stored.
func (g *Gate) proxyOrWait(x *exchange) error {
	r := &x.request
	if !budget.Claim(r.Context(), budget.Newcomer) {
		return httpx.ErrOverloaded
	}
	room, err := g.Queue.Room(x.job.Rooms[0])
	if err != nil {
		return err
	}
	join, known, err := joinFor(r, x.job, room)
	if err != nil {
		return err
	}
	if err := g.guard(r, &x.verdict, room, join); err != nil {
		return err
	}
	proxied, err := room.Proxy(join)
	if err != nil {
		return err
	}
	defer proxied.Close()
	err = g.proxyNow(x, proxied)
	switch {
	case errors.Is(err, queue.ErrStored): // it repeats a request that has a ticket
	case !isBusy(err) || x.job.Fallback != nil:
		return err
	case !x.job.Async && !httpx.PrefersAsync(r.Header) || websocket.IsWebSocketUpgrade(r.Request):
		if err := g.hold(x, proxied); !errors.Is(err, queue.ErrStored) {
			return err
		}
	case !known:
		join.ID, join.Exact = uuid.Nil, false // a stranger who guessed the key would get the ticket
	}
	r.writeCORS(x)
	return g.store(x, room, join)
}

// proxyNow proxies a request if it has a turn, and this process is able to. Otherwise it is refused as Busy.
func (g *Gate) proxyNow(x *exchange, proxied *queue.Proxied) error {
	ctx, release := g.relays.begin(x.request.Context(), proxied.Room)
	defer release()
	if g.relays.stopping.Err() != nil || !budget.Claim(ctx, budget.Job) {
		return &queue.Refusal{Cause: queue.Busy}
	}
	attempt, err := proxied.Join(ctx, 0)
	if attempt == nil {
		return err
	}
	return g.relay(x, proxied, attempt, x.request.Body)
}

func isBusy(err error) bool {
	refused, ok := errors.AsType[*queue.Refusal](err)
	return ok && refused.Cause == queue.Busy
}

// store keeps a request for a worker to send, and answers with its ticket.
func (g *Gate) store(x *exchange, room *queue.Room, join queue.Join) error {
	ticket, err := readAndJoin(&x.request, room, join)
	if err != nil {
		return err
	}
	x.outcome = stored
	x.decorate(x.Header())
	return g.jobs.Joined(accepted{x.ResponseWriter}, x.request.Request, room, ticket)
}

func readAndJoin(r *request, room *queue.Room, join queue.Join) (_ *queue.Ticket, err error) {
	defer httpx.MeterBody(r.Request)()
	tooLarge := problem(http.StatusRequestEntityTooLarge, fmt.Sprintf("a request that is stored may have a body of %d bytes at most", queue.MaxBodyBytes))
	if r.ContentLength > queue.MaxBodyBytes {
		return nil, tooLarge
	}
	job := join.Job
	if r.ContentLength != 0 {
		if job.Body, err = io.ReadAll(io.LimitReader(r.Body, queue.MaxBodyBytes+1)); err != nil {
			return nil, httpx.BodyProblem(err)
		} else if len(job.Body) > queue.MaxBodyBytes {
			return nil, tooLarge
		}
	}
	job.Header = upstreamHeaders(r, room)
	delete(job.Header, "Accept-Encoding") // a result is read as text, so it must not come back compressed
	return room.Join(r.Context(), join)
}

// accepted answers 202 for any ticket, since a caller would take a 200 for the upstream's own answer.
type accepted struct{ http.ResponseWriter }

func (a accepted) WriteHeader(int)             { a.ResponseWriter.WriteHeader(http.StatusAccepted) }
func (a accepted) Unwrap() http.ResponseWriter { return a.ResponseWriter }
