package httpx

import (
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	"admit/internal/budget"
)

// TimedOut reports whether a network error is a timeout.
func TimedOut(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}

// NewTransport returns a transport that speaks only HTTP/1.1. Over HTTP/2, net/http sends a request of
// any method again when its stream is reset, as nginx does for `return 444` after it has read it.
func NewTransport() *http.Transport {
	t := &http.Transport{
		DialContext: (&net.Dialer{Timeout: 5 * time.Second}).DialContext, TLSHandshakeTimeout: 10 * time.Second,
		DisableCompression: true, Protocols: new(http.Protocols), MaxIdleConns: budget.Current().IdleConnections,
	}
	t.Protocols.SetHTTP1(true)
	return t
}

// NoRedirects is the CheckRedirect of a client that takes a redirect as the answer.
func NoRedirects(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// PreventReplay hides an idempotency key from net/http, which would otherwise think it safe to send a POST twice.
func PreventReplay(h http.Header) {
	for _, name := range [...]string{IdempotencyHeader, "X-Idempotency-Key"} {
		if values, ok := h[name]; ok {
			delete(h, name)
			h[strings.ToLower(name)] = values
		}
	}
}
