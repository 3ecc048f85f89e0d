package dispatch

import (
	"io"
	"maps"
	"net/http"
	"net/url"

	"admit/internal/budget"
	"admit/internal/config"
	"admit/internal/httpx"
	"admit/internal/queue"
)

// message is what a stored job and a proxied request each bring to an attempt.
type message struct {
	header http.Header
	body   io.Reader
	length int64
	// interrupt ends a read of a body that can stall.
	interrupt func()
	// receive reads the answer.
	receive func(response *http.Response, maxResult int64)
	// streams lets an answer go on for as long as it keeps moving.
	streams bool
	// memory counts an answer that is no stream.
	memory *budget.Answer
}

// newRequest returns the request as the upstream gets it, but for its body. If this process lacks a
// variable of upstream.headers, the error is a config.ErrVariable.
func newRequest(a *queue.Attempt, upstream *config.Upstream, m message) (*http.Request, error) {
	base, err := url.Parse(upstream.URL)
	if err != nil {
		return nil, err
	}
	target, err := a.Job.Target(base)
	if err != nil {
		return nil, err
	}
	request := &http.Request{Method: a.Job.Method, URL: target, Header: make(http.Header, len(m.header)+2), ContentLength: m.length}
	maps.Copy(request.Header, m.header)
	if len(upstream.Headers) > 0 {
		httpx.DropProvenance(request.Header, false, "")
	}
	if err := upstream.SetHeaders(request.Header); err != nil {
		return nil, err
	}
	if upstream.Usage.JSON != "" || len(upstream.Headers) > 0 { // the answer has to be read, for its usage or for secrets
		delete(request.Header, "Accept-Encoding")
	}
	if upstream.KeepHost {
		request.Host = a.Job.Host
	}
	// Whichever way a caller's repeat comes, the upstream has to know it for one.
	if request.Header.Get(httpx.IdempotencyHeader) == "" {
		request.Header.Set(httpx.IdempotencyHeader, a.ID.String())
	}
	httpx.PreventReplay(request.Header)
	if request.UserAgent() == "" {
		request.Header.Set("User-Agent", "admit")
	}
	return request, nil
}
