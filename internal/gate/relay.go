package gate

import (
	"context"
	"io"
	"net/http"
	"net/http/httputil"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"admit/internal/dispatch"
	"admit/internal/loop"
	"admit/internal/queue"
)

// relay sends a request that has its turn, and passes the upstream's answer on. If it is put off
// instead, as by a quota, the error is a refusal as Busy.
func (g *Gate) relay(x *exchange, proxied *queue.Proxied, attempt *queue.Attempt, body io.Reader) error {
	r := &x.request
	caller := dispatch.Caller{Header: upstreamHeaders(r, proxied.Room), Body: body, Length: r.ContentLength}
	caller.Interrupt = func() { _ = http.NewResponseController(x).SetReadDeadline(time.Now()) } // it fails only if the connection is closed
	if websocket.IsWebSocketUpgrade(r.Request) {
		caller.Header["Connection"], caller.Header["Upgrade"] = []string{"Upgrade"}, []string{"websocket"}
	}
	// If an answer breaks off, the proxy panics to abort the caller's connection. That is put off until the outcome is recorded.
	var aborted any
	caller.Relay = func(response *http.Response) {
		defer func() { aborted = recover() }()
		x.reverseProxy(answer{response}, func(*httputil.ProxyRequest) {})
	}
	x.began = time.Now()
	outcome, sent := g.Dispatcher.Proxied(attempt, caller)
	switch {
	case sent == nil && outcome.Error == "":
		if r.Context().Err() != nil {
			return errHungUp
		}
		return &queue.Refusal{Cause: queue.Busy, RetryAfter: max(outcome.Pause, outcome.HoldFor)}
	case sent == nil:
		return problem(http.StatusTooManyRequests, outcome.Error)
	}
	proxied.Sent()
	if aborted != nil {
		panic(aborted)
	}
	switch {
	case sent.Status != 0:
	case sent.Incomplete:
		return problem(http.StatusRequestTimeout, "the body did not arrive whole within upstream.timeout, so the upstream got only its start")
	default:
		x.answerFor(statusWithoutAnswer[sent.End], outcome.Error, outcome.Unknown)
	}
	return nil
}

var statusWithoutAnswer = map[dispatch.End]int{
	dispatch.Broken: http.StatusBadGateway, dispatch.TimedOut: http.StatusGatewayTimeout, dispatch.Abandoned: http.StatusServiceUnavailable,
}

// answer is the transport of a proxy whose request has been sent already.
type answer struct{ response *http.Response }

func (a answer) RoundTrip(*http.Request) (*http.Response, error) { return a.response, nil }

// minGrace is for a stream, which may run for much longer than its room's timeout.
const minGrace = 30 * time.Second

// relays counts the requests that are in job rooms, so that a shutdown can wait for their answers.
type relays struct {
	count    atomic.Int64
	stopping context.Context
	stop     context.CancelFunc
	// bound is set before stopping ends.
	bound time.Duration
}

// begin counts a request until release is called. Its context also ends when a shutdown waits no longer.
func (r *relays) begin(ctx context.Context, room *queue.Room) (_ context.Context, release func()) {
	r.count.Add(1)
	ctx, cancel := context.WithCancel(ctx)
	unhook := context.AfterFunc(r.stopping, func() {
		if upstream := room.Settings().Upstream; upstream != nil {
			loop.Sleep(ctx, min(r.bound, max(minGrace, upstream.Timeout.Std())))
		}
		cancel()
	})
	return ctx, func() {
		unhook()
		cancel()
		r.count.Add(-1)
	}
}

// FinishJobs sends no more requests to job rooms' upstreams, and waits for those that have been sent.
// Each has its room's timeout or minGrace, up to bound, and then gets 503. All else goes on being served.
func (g *Gate) FinishJobs(bound time.Duration) {
	g.relays.bound = bound
	g.relays.stop()
	for deadline := time.Now().Add(bound); g.relays.count.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
}
