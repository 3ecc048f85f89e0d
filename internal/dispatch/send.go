package dispatch

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync/atomic"
	"time"

	"admit/client"
	"admit/internal/config"
	"admit/internal/queue"
)

var (
	errTimeout  = errors.New("upstream.timeout has passed")
	safeMethods = []string{http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace}
)

// send makes the one request of an attempt, and reports what was seen. cause is the transport's error.
func (d *Dispatcher) send(a *queue.Attempt, upstream *config.Upstream, request *http.Request, m message) (e Exchange, cause error) {
	ctx, cancel := context.WithCancelCause(a.Context)
	defer cancel(nil)
	timeout, began := upstream.Timeout.Std(), time.Now()
	sent := setBody(request, m)
	timer := time.AfterFunc(timeout, func() { cancel(errTimeout) })
	defer timer.Stop()
	if m.interrupt != nil { // or the transport would wait for the caller's next byte
		defer context.AfterFunc(ctx, func() {
			if sent.waiting.Load() {
				m.interrupt()
			}
		})()
	}

	var connected atomic.Bool
	request = request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		// net/http asks for a second connection only if it wrote nothing on the first.
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))

	response, cause := d.transport.RoundTrip(request)
	e.Connected, e.Latency = connected.Load(), time.Since(began)
	if cause == nil {
		defer response.Body.Close()
		e.Status, e.HasRetryAfter = response.StatusCode, response.Header["Retry-After"] != nil
		e.RetryAfter = client.RetryAfter(response.Header, time.Now())
		answer := &download{ReadCloser: response.Body}
		if m.streams {
			timer.Stop()
			answer.timer, answer.timeout, answer.moved = timer, timeout, func(int) {
				if time.Since(began) > timeout && e.Status < http.StatusBadRequest {
					a.NoteHealthy()
				}
			}
		} else {
			m.memory.Limit = int64(upstream.MaxResult)
			answer.moved = func(n int) {
				if !m.memory.Grow(n) && timer.Stop() { // the wait is not the upstream's doing
					left := timeout - time.Since(began)
					m.memory.Reserve(ctx)
					timer.Reset(left)
				}
			}
		}
		if e.Status == http.StatusSwitchingProtocols { // a WebSocket lasts until one side closes it
			a.NoteHealthy()
			answer.whole = true
			context.AfterFunc(ctx, func() { answer.Close() })
		} else {
			response.Body = answer
			maskSecrets(response, upstream)
		}
		used := meter(response, upstream.Usage)
		m.receive(response, int64(upstream.MaxResult))
		if e.Used = used(); answer.whole {
			return e, nil
		}
		e.Used, cause = nil, answer.err // none if the receiver stopped reading
	}
	switch e.Incomplete = sent.failed.Load(); {
	case cause == nil, a.Context.Err() != nil, e.Incomplete:
		e.End = Abandoned
	case errors.Is(context.Cause(ctx), errTimeout):
		e.End = TimedOut
	default:
		e.End = Broken
	}
	return e, cause
}

// setBody gives a request its body, in such a way that net/http resends it only if it has written nothing.
func setBody(request *http.Request, m message) *upload {
	sent := &upload{Reader: m.body}
	stored, rewinds := m.body.(*bytes.Reader)
	switch {
	case slices.Contains(safeMethods, request.Method):
		request.Body = io.NopCloser(sent) // it would resend one that has no body, or a body that can be rewound
		if m.length == 0 {
			request.TransferEncoding = []string{"identity"}
		}
	case m.length == 0:
	case rewinds:
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(new(*stored)), nil }
		request.Body, _ = request.GetBody()
	default:
		request.Body = io.NopCloser(sent)
	}
	return sent
}
