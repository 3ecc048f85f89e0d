package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"admit/client"
	"admit/internal/api/apitest"
	"admit/internal/store/storetest"
)

// heldTransport keeps requests back until open is closed, so that calls are sure to be concurrent.
type heldTransport struct {
	next http.RoundTripper
	open chan struct{}
	// older makes the batch routes as unknown as they are to an older admit.
	older            bool
	singles, batches atomic.Int64
}

func (h *heldTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if !strings.HasSuffix(r.URL.Path, "/batch") {
		h.singles.Add(1)
	} else if h.batches.Add(1); h.older {
		r = r.Clone(r.Context())
		r.URL.Path += "-unknown"
	}
	<-h.open
	return h.next.RoundTrip(r)
}

const (
	callers = 20
	// sentAlone is how many calls go before the rest gather.
	sentAlone = client.MaxFlying
)

// together runs calls at once, those from sentAlone on in one batch. It calls meanwhile before any is sent.
func together(t *testing.T, s *apitest.Stack, older bool, call func(*client.Client, int), meanwhile func()) *heldTransport {
	c := client.New(s.URL, apitest.Key)
	held := &heldTransport{next: s.Client.HTTP.Transport, open: make(chan struct{}), older: older}
	c.HTTP.Transport = held
	var calls sync.WaitGroup
	for i := range callers {
		calls.Go(func() { call(c, i) })
		storetest.Await(t, "the call to wait", func() bool { return int(held.singles.Load())+c.Gathered() == i+1 })
	}
	meanwhile()
	close(held.open)
	calls.Wait()
	return held
}

func TestConcurrentCallsShareARequest(t *testing.T) {
	t.Parallel()
	upstream := apitest.Serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path, r.Header.Get("Traceparent")) })
	s := apitest.Start(t, `
rooms: {orders: {rate: 1000/s, upstream: {url: `+upstream+`}}}
limits: {calls: {rules: [{key: user, rate: 100/d}]}}`)
	checkOf := func(t *testing.T, i, cost int) client.Check {
		return client.Check{Keys: map[string]string{"user": fmt.Sprint(t.Name(), i)}, Cost: &cost}
	}

	for _, older := range []bool{false, true} {
		t.Run(fmt.Sprint("each check gets its own answer, older=", older), func(t *testing.T) {
			held := together(t, s, older, func(c *client.Client, i int) {
				verdict, err := c.Check(t.Context(), "calls", checkOf(t, i, 6*i))
				if problem, _ := errors.AsType[*client.Problem](err); 6*i > 100 && (problem == nil || problem.Status != 429) ||
					6*i <= 100 && (err != nil || *verdict.Remaining != int64(100-6*i)) {
					t.Errorf("check %d got %+v, %v", i, verdict, err)
				}
			}, func() {})
			if want := map[bool]int64{false: sentAlone, true: callers}[older]; held.batches.Load() != 1 || held.singles.Load() != want {
				t.Errorf("%d batches and %d single calls, want 1 and %d", held.batches.Load(), held.singles.Load(), want)
			}
		})
	}

	t.Run("a caller who gives up is not charged", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		together(t, s, false, func(c *client.Client, i int) {
			if i == sentAlone {
				if _, err := c.Check(ctx, "calls", checkOf(t, i, 1)); !errors.Is(err, context.Canceled) {
					t.Errorf("the caller who left got %v", err)
				}
			} else if _, err := c.Check(t.Context(), "calls", checkOf(t, i, 1)); err != nil {
				t.Error(err)
			}
		}, cancel)
		if verdict, err := s.Client.Check(t.Context(), "calls", checkOf(t, sentAlone, 0)); err != nil || *verdict.Remaining != 100 {
			t.Errorf("got %+v, %v", verdict, err)
		}
	})

	t.Run("the middleware passes each caller's headers on", func(t *testing.T) {
		together(t, s, false, func(c *client.Client, i int) {
			w, limit := httptest.NewRecorder(), client.Limit{Name: "calls", Check: func(*http.Request) client.Check { return checkOf(t, i, 6*i) }}
			c.RequireLimit(limit, http.NotFoundHandler()).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
			status, left := 404, 100-6*i
			if left < 0 {
				status, left = 429, 100
			}
			if w.Code != status || w.Header().Get("X-RateLimit-Remaining") != fmt.Sprint(left) {
				t.Errorf("request %d got %d with %v", i, w.Code, w.Header())
			}
		}, func() {})
	})

	t.Run("each job gets its own result, and so does its repeat", func(t *testing.T) {
		for range 2 {
			together(t, s, false, func(c *client.Client, i int) {
				path, trace := fmt.Sprint("/", i), fmt.Sprintf("00-%032x-%016x-01", i+1, i+1)
				ticket, err := c.SubmitOnce(t.Context(), "orders", path, client.Join{Request: &client.Request{Path: path}, Trace: client.Trace{Parent: trace}})
				if err == nil {
					ticket, err = s.Client.Wait(t.Context(), ticket, nil)
				}
				if err != nil || ticket.Result == nil || string(ticket.Result.Bytes()) != path+trace {
					t.Errorf("job %d got %+v, %v", i, ticket, err)
				}
			}, func() {})
		}
	})
}
