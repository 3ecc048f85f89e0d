package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/gorilla/websocket"
)

// callTimeout bounds one call, beyond any wait that it asks for.
const callTimeout = 15 * time.Second

// Client calls admit's API. It is safe for concurrent use. Set its fields before the first call.
//
// A reply that is not a success is returned as a *Problem.
type Client struct {
	// HTTP makes the calls, and Dialer opens the WebSockets. With a nil Dialer, tickets are polled.
	HTTP   *http.Client
	Dialer *websocket.Dialer
	// RetryFor is how long a call that is safe to repeat is tried while admit is away. New sets 30 s.
	RetryFor time.Duration
	// Merge lets concurrent joins, and concurrent checks, share a request. New sets it. Such a request has
	// none of its callers' contexts, so clear it if HTTP's transport reads values from them.
	Merge bool

	base, key string
	passKeys  keyCache
	joins     merger[BatchTicket]
	checks    merger[BatchVerdict]
}

// New returns a Client for the API at baseURL, such as "http://127.0.0.1:8080". Without an API key
// it can only join public rooms, follow tickets and verify passes.
func New(baseURL, apiKey string) *Client {
	// Over HTTP/2, net/http itself may send a join or a check twice.
	var http1 http.Protocols
	http1.SetHTTP1(true)
	return &Client{
		HTTP: &http.Client{Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 256, IdleConnTimeout: 30 * time.Second, Protocols: &http1,
		}},
		Dialer:   &websocket.Dialer{Proxy: http.ProxyFromEnvironment, HandshakeTimeout: callTimeout},
		RetryFor: 30 * time.Second,
		Merge:    true,
		base:     strings.TrimRight(baseURL, "/"), key: strings.TrimSpace(apiKey),
	}
}

// call is one request to the API.
type call struct {
	method, path   string
	body           any
	idempotencyKey string
	trace          Trace
	waitSeconds    int
}

// send makes a call once, and decodes a successful reply as a T. The header is nil if no reply came.
func send[T any](ctx context.Context, c *Client, call call) (*T, http.Header, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout+time.Duration(call.waitSeconds)*time.Second)
	defer cancel()
	body, err := encode(call.body)
	if err != nil {
		return nil, nil, fmt.Errorf("admit: %w", err)
	}
	text, header, err := c.roundTrip(ctx, call, body)
	if err != nil {
		return nil, header, err
	}
	var value T
	if err := json.Unmarshal(text, &value); err != nil {
		return nil, header, c.notAdmit(err)
	}
	return &value, header, nil
}

func (c *Client) notAdmit(err error) error {
	return fmt.Errorf("admit: %s did not answer as admit's API does: %w", c.base, err)
}

// encode returns no bytes for nil.
func encode(value any) ([]byte, error) {
	if value == nil {
		return nil, nil
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // a job's body should reach the upstream as it was written
	err := encoder.Encode(value)
	return text.Bytes(), err
}

// roundTrip makes a call with its body encoded, and returns the body of a successful reply.
func (c *Client) roundTrip(ctx context.Context, call call, body []byte) ([]byte, http.Header, error) {
	request, err := c.newRequest(ctx, call, body)
	if err != nil {
		return nil, nil, fmt.Errorf("admit: %w", withoutURL(err))
	}
	reply, err := c.HTTP.Do(request)
	if err != nil {
		return nil, nil, unreachable{withoutURL(err)}
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(io.LimitReader(reply.Body, maxReply))
	if err != nil {
		return nil, nil, unreachable{err}
	}
	if reply.StatusCode/100 != 2 {
		return nil, reply.Header, problemIn(reply, text)
	}
	return text, reply.Header, nil
}

func (c *Client) newRequest(ctx context.Context, call call, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, call.method, c.base+call.path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return nil, fmt.Errorf("the base URL %q must begin with http:// or https://", c.base)
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	if call.idempotencyKey != "" {
		request.Header.Set("Idempotency-Key", fmt.Sprintf("%q", call.idempotencyKey))
	}
	if call.trace.Parent != "" {
		request.Header.Set("Traceparent", call.trace.Parent)
	}
	if call.trace.State != "" {
		request.Header.Set("Tracestate", call.trace.State)
	}
	if call.waitSeconds > 0 {
		request.Header.Set("Prefer", fmt.Sprint("wait=", call.waitSeconds))
	}
	return request, nil
}

// problemIn reads an error reply, which may be a proxy's and not JSON at all.
func problemIn(reply *http.Response, text []byte) *Problem {
	problem := &Problem{Type: "about:blank", Title: reply.Status}
	_ = json.Unmarshal(text, problem)
	problem.Status = reply.StatusCode
	problem.RetryAfterSeconds = cmp.Or(problem.RetryAfterSeconds, RetryAfter(reply.Header, time.Now()).Seconds())
	return problem
}

// withoutURL keeps a ticket's id, which is a credential, out of an error that will be logged.
func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

// unreachable is a call that got no whole reply.
type unreachable struct{ error }

func (u unreachable) Error() string { return "admit could not be reached: " + u.error.Error() }
func (u unreachable) Unwrap() error { return u.error }

// away reports whether an error says only that admit cannot answer at the moment.
func away(err error) bool {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem.Status >= http.StatusInternalServerError
	}
	_, ok := errors.AsType[unreachable](err)
	return ok
}

// retryWithin repeats a try that is safe to repeat until admit answers it, for no longer than limit. Zero is no limit.
func retryWithin[T any](ctx context.Context, limit time.Duration, try func() (T, error)) (T, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 200*time.Millisecond, 5*time.Second
	return backoff.Retry(ctx, func() (T, error) {
		value, err := try()
		if err != nil && !away(err) {
			err = backoff.Permanent(err)
		}
		return value, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(limit))
}

// sending returns one try at a call.
func sending[T any](ctx context.Context, c *Client, call call) func() (*T, error) {
	return func() (*T, error) {
		value, _, err := send[T](ctx, c, call)
		return value, err
	}
}

// retry repeats a call for as long as RetryFor says.
func retry[T any](ctx context.Context, c *Client, call call) (*T, error) {
	return retryWithin(ctx, c.retryLimit(), sending[T](ctx, c, call))
}

func (c *Client) retryLimit() time.Duration { return max(c.RetryFor, time.Nanosecond) }

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
