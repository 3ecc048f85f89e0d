package harness

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"admit/internal/store/storetest"
)

// Seen is one request that a Recorder received.
type Seen struct {
	At          time.Time
	Method, URI string
	Header      http.Header
	Body        string
	// Earlier counts the requests before it with the same Idempotency-Key.
	Earlier int
}

// Recorder is an upstream, or a callback receiver, that remembers what it was sent.
type Recorder struct {
	URL string

	t    testing.TB
	mu   sync.Mutex
	seen []Seen
	keys map[string]int
}

// Record starts a Recorder. answer may be nil, for an empty 200.
func Record(t testing.TB, answer func(http.ResponseWriter, Seen)) *Recorder {
	r := &Recorder{t: t, keys: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		seen := Seen{At: time.Now(), Method: request.Method, URI: request.RequestURI, Header: request.Header}
		body, _ := io.ReadAll(request.Body)
		key := request.Header.Get("Idempotency-Key")
		r.mu.Lock()
		seen.Body, seen.Earlier = string(body), r.keys[key]
		r.seen = append(r.seen, seen)
		r.keys[key]++
		r.mu.Unlock()
		if answer != nil {
			answer(w, seen)
		}
	}))
	t.Cleanup(server.Close)
	r.URL = server.URL
	return r
}

// Seen returns the requests so far, in order of arrival.
func (r *Recorder) Seen() []Seen {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(slices.Values(r.seen), func(a, b Seen) int { return a.At.Compare(b.At) })
}

// Await waits for at least count requests, and returns all.
func (r *Recorder) Await(count int) (seen []Seen) {
	r.t.Helper()
	storetest.Await(r.t, "requests to arrive", func() bool {
		seen = r.Seen()
		return len(seen) >= count
	})
	return seen
}
