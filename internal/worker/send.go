package worker

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"admit/internal/config"
	"admit/internal/queue"
)

func newClient() *http.Client {
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext:            (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
			TLSHandshakeTimeout:    10 * time.Second,
			ForceAttemptHTTP2:      true,
			DisableCompression:     true,
			MaxIdleConnsPerHost:    1024,
			MaxResponseHeaderBytes: 64 << 10,
			// Below any common server's keep-alive time: a POST that meets a closing connection cannot be repeated.
			IdleConnTimeout: time.Second,
		},
	}
}

// send makes one attempt at a job.
func (w *Worker) send(a *queue.Attempt) queue.Outcome {
	upstream := a.Room.Settings().Upstream
	if upstream == nil {
		return queue.Outcome{Error: "the room has no upstream any more"}
	}
	if refusal, ok := w.Spender.Charge(a); !ok {
		return refusal
	}
	if !a.AwaitSend() {
		return queue.Outcome{Pause: time.Millisecond}
	}
	outcome, cause := w.call(a, upstream)
	if outcome.Error != "" {
		outcome.Pause = backoff(a.Failures)
		w.Log.Warn("an attempt failed", "room", a.Room.Name, "ticket", queue.CodeOf(a.ID),
			"error", outcome.Error, "cause", cause, "may_retry", outcome.Retry)
	}
	return outcome
}

// call returns the cause of a failure apart, since it may name hosts that a ticket's holder should not see.
func (w *Worker) call(a *queue.Attempt, upstream *config.Upstream) (outcome queue.Outcome, cause error) {
	ctx, cancel := context.WithTimeout(a.Context, upstream.Timeout.Std())
	defer cancel()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		// net/http asks for a second connection only if it wrote nothing on the first.
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	request, err := newRequest(ctx, a, upstream.URL)
	if err != nil {
		return queue.Outcome{Error: "the request cannot be sent"}, withoutURL(err)
	}
	repeatable, began := a.Room.Repeatable(a.Job), time.Now()
	defer func() { outcome.Latency = time.Since(began) }()
	response, err := w.client.Do(request)
	if err != nil {
		return judgeSilence(ctx, connected.Load(), repeatable), withoutURL(err)
	}
	defer response.Body.Close()
	// A failure's body is read too, so that its connection can be used again.
	result := readResult(response, int64(upstream.MaxResult))
	if outcome = Judge(response.StatusCode, response.Header, repeatable); outcome == (queue.Outcome{}) {
		outcome.Result = result
	}
	return outcome, nil
}

func newRequest(ctx context.Context, a *queue.Attempt, upstream string) (*http.Request, error) {
	base, err := url.Parse(upstream)
	if err != nil {
		return nil, err
	}
	target, err := a.Job.Target(base)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, a.Job.Method, target.String(), bytes.NewReader(a.Job.Body))
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, a.Job.Header)
	request.Header.Set("Idempotency-Key", a.ID.String())
	PreventReplay(request.Header)
	// net/http also resends a request by itself, unpaced, if its method is safe and its body can be rewound.
	switch request.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		request.Body, request.GetBody = io.NopCloser(bytes.NewReader(a.Job.Body)), nil
	}
	if request.UserAgent() == "" {
		request.Header.Set("User-Agent", "admit")
	}
	return request, nil
}

// PreventReplay hides an idempotency key from net/http, which would take it as leave to send a POST twice.
func PreventReplay(h http.Header) {
	for _, name := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, ok := h[name]; ok {
			delete(h, name)
			h[strings.ToLower(name)] = values
		}
	}
}

// withoutURL drops the URL from an error, because a job's path or query may be a secret.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
