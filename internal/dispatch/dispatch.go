// Package dispatch makes one attempt at a job, for the worker and the gate alike: it charges the
// room's limit, waits for its time to send, sends the request, judges what came of it and tells the room.
//
// The two differ only in where the request's body comes from and where the answer goes.
package dispatch

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"admit/client"
	"admit/internal/budget"
	"admit/internal/config"
	"admit/internal/httpx"
	"admit/internal/loop"
	"admit/internal/queue"
)

const (
	// finishWithin is how long a caller waits for their slot to be freed. Then that goes on without them.
	finishWithin = 750 * time.Millisecond
	// finishFor is how long Redis is given to hear of a proxied request's end. After that its lease runs out.
	finishFor = 5 * time.Second
	logEvery  = 5 * time.Second
)

// Dispatcher sends jobs to their upstreams. It is safe for concurrent use.
type Dispatcher struct {
	log       *slog.Logger
	transport *http.Transport
	// These keep what happens to all jobs at once from being logged for each.
	shortageLog, deniedLog rate.Sometimes
}

// New returns a Dispatcher.
func New(log *slog.Logger) *Dispatcher {
	transport := httpx.NewTransport()
	transport.MaxIdleConnsPerHost, transport.MaxResponseHeaderBytes = 1024, 64<<10
	// Below any common server's keep-alive time: a POST that meets a closing connection cannot be repeated.
	transport.IdleConnTimeout = time.Second
	return &Dispatcher{log, transport, rate.Sometimes{Interval: logEvery}, rate.Sometimes{Interval: logEvery}}
}

// Stored makes an attempt at a stored job, and keeps the answer with its ticket. If Redis is away, it
// tries to record the outcome until a second after abort has ended.
func (d *Dispatcher) Stored(abort context.Context, a *queue.Attempt) {
	var result *client.Result
	var memory budget.Answer
	defer memory.Release()
	outcome, _ := d.attempt(a, message{
		header: a.Job.Header, body: bytes.NewReader(a.Job.Body), length: int64(len(a.Job.Body)), memory: &memory,
		receive: func(response *http.Response, maxResult int64) { result = readResult(response, maxResult) },
	})
	// The result is kept, even in part, unless the answer is a 5xx or declines the request.
	if outcome.Error == "" || outcome.Rejected || outcome.Status < http.StatusInternalServerError && outcome.Unknown {
		outcome.Result = result
	}
	if outcome.Error != "" && result != nil {
		outcome.Answer = excerpt(result)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(abort))
	defer cancel()
	defer context.AfterFunc(abort, func() { time.AfterFunc(time.Second, cancel) })()
	d.finish(ctx, a, outcome)
}

// Caller is a client that waits for the answer to its own request.
type Caller struct {
	Header http.Header
	// Body is read only if the request is sent. Length is -1 if it is not known.
	Body   io.Reader
	Length int64
	// Interrupt makes a read of Body that is waiting fail.
	Interrupt func()
	// Relay passes the answer on. It is called once at most, and must not panic.
	Relay func(*http.Response)
}

// Proxied makes an attempt at a request whose caller is waiting. The exchange is nil if it was not sent.
// Unless the outcome has an error, it may then have another turn.
func (d *Dispatcher) Proxied(a *queue.Attempt, c Caller) (queue.Outcome, *Exchange) {
	outcome, exchange := d.attempt(a, message{
		header: c.Header, body: c.Body, length: c.Length, interrupt: c.Interrupt, streams: true,
		receive: func(response *http.Response, _ int64) { c.Relay(response) },
	})
	d.finishProxied(a, outcome)
	return outcome, exchange
}

// PutOff gives a waiting caller's request another turn in a moment, since the budget does not allow sending it now.
func (d *Dispatcher) PutOff(a *queue.Attempt) { d.finishProxied(a, shortage) }

func (d *Dispatcher) finishProxied(a *queue.Attempt, outcome queue.Outcome) {
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		ctx, cancel := context.WithTimeout(context.Background(), finishFor)
		defer cancel()
		d.finish(ctx, a, outcome)
	}()
	select {
	case <-finished:
	case <-time.After(finishWithin):
	}
}

func (d *Dispatcher) attempt(a *queue.Attempt, m message) (queue.Outcome, *Exchange) {
	upstream := a.Room.Settings().Upstream
	if upstream == nil {
		return queue.Outcome{Error: "the room has no upstream any more"}, nil
	}
	request, err := newRequest(a, upstream, m)
	if errors.Is(err, config.ErrVariable) {
		d.shortageLog.Do(func() {
			d.log.Error("jobs are left for a process that has their room's variables", "room", a.Room.Name, "error", err)
		})
		return shortage, nil
	} else if err != nil {
		return queue.Outcome{Error: "the request cannot be sent"}, nil
	}
	if refusal := a.Charge(); refusal != nil {
		return *refusal, nil
	}
	if !a.AwaitSend() {
		return putOff, nil
	}
	exchange, cause := d.send(a, upstream, request, m)
	if !exchange.Connected && budget.IsShortage(cause) {
		d.shortageLog.Do(func() { d.log.Warn("jobs wait for this machine", "cause", cause) })
		return shortage, nil
	}
	outcome := Judge(exchange, Policy{Repeatable: a.Room.Repeatable(a.Job), RetryOn: upstream.RetryOn, FailOn: upstream.Fails()})
	if outcome.Used = exchange.Used; outcome.Used == nil && outcome.Error != "" && !outcome.Unknown && upstream.Usage != (config.Usage{}) {
		outcome.Used = new(int64) // it was not carried out
	}
	if outcome.Status == http.StatusUnauthorized || outcome.Status == http.StatusForbidden {
		d.deniedLog.Do(func() {
			d.log.Warn("the upstream denies jobs; check their credentials", "room", a.Room.Name, "status", outcome.Status)
		})
	}
	if outcome.Error != "" {
		outcome.Pause = backoff(a.Failures)
		// The cause is kept apart, since it may name hosts that a ticket's holder should not see.
		d.log.Log(a.Context, levelOf(outcome, m), "an attempt failed", "room", a.Room.Name, "ticket", queue.CodeOf(a.ID),
			"error", outcome.Error, "cause", cause, "may_retry", outcome.Retry && !m.streams)
	}
	return outcome, &exchange
}

// These are the outcomes of an attempt that ended before it was sent, and of one that this machine lacked the resources for.
var putOff, shortage = queue.Outcome{Pause: time.Millisecond, Used: new(int64)}, queue.Outcome{Pause: time.Second, Used: new(int64)}

// levelOf keeps callers who hang up from filling the log.
func levelOf(outcome queue.Outcome, m message) slog.Level {
	if outcome.Abandoned && m.streams {
		return slog.LevelDebug
	}
	return slog.LevelWarn
}

func (d *Dispatcher) finish(ctx context.Context, a *queue.Attempt, outcome queue.Outcome) {
	if err := a.Finish(ctx, outcome); err != nil {
		d.log.Warn("an attempt could not be recorded", "room", a.Room.Name, "ticket", queue.CodeOf(a.ID), "error", err)
	}
}

// backoff doubles with each failure. Its jitter keeps jobs that failed together from returning together.
func backoff(failures int) time.Duration {
	pause := loop.Backoff{First: time.Second, Max: time.Minute}.Pause(failures)
	return pause - rand.N(pause/4)
}
