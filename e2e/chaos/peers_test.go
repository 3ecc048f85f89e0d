package chaos

import (
	"cmp"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"admit/client"
	"admit/e2e/harness"
)

// mood is how an upstream or the receiver answers.
type mood string

const (
	well     mood = ""
	hangs    mood = "hangs"
	resets   mood = "resets"
	trickles mood = "trickles"
	endless  mood = "answers without end"
	declines mood = "answers 503"
	refuses  mood = "answers 409"
)

// refusedOnce is a path at which each job is refused the first time.
const refusedOnce = "/refused-once"

// peer is a server that admit calls.
type peer struct {
	url  string
	mood atomic.Value
	// onNext is called, once, while the next request waits for its answer.
	onNext  atomic.Pointer[func()]
	refused sync.Map
}

// serve has see record each request, and then answers in the mood of the moment.
func (p *peer) serve(t *testing.T, see func(*http.Request, mood)) {
	p.mood.Store(well)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m := p.mood.Load().(mood)
		if r.URL.Path == refusedOnce {
			if _, again := p.refused.LoadOrStore(r.Header.Get("Idempotency-Key"), true); !again {
				m = refuses
			}
		}
		see(r, m)
		if call := p.onNext.Swap(nil); call != nil {
			(*call)()
		}
		p.answer(w, r, m)
	}))
	t.Cleanup(func() {
		p.mood.Store(well)
		server.Close()
	})
	p.url = server.URL
}

func (p *peer) answer(w http.ResponseWriter, r *http.Request, m mood) {
	lasts := func() bool { return p.mood.Load() == m && r.Context().Err() == nil }
	control := http.NewResponseController(w)
	switch m {
	case declines:
		w.WriteHeader(http.StatusServiceUnavailable)
	case refuses:
		w.WriteHeader(http.StatusConflict)
	case trickles:
		for ok := true; ok; ok = lasts() {
			_, _ = io.WriteString(w, ".")
			_ = control.Flush()
			time.Sleep(100 * time.Millisecond)
		}
	case endless:
		for piece := make([]byte, 32<<10); r.Context().Err() == nil; {
			_, _ = w.Write(piece)
		}
	case hangs:
		for lasts() {
			time.Sleep(20 * time.Millisecond)
		}
		fallthrough
	case resets:
		if conn, _, err := control.Hijack(); err == nil {
			_ = conn.(*net.TCPConn).SetLinger(0)
			conn.Close()
		}
	}
}

// upstream records the requests of one room.
type upstream struct {
	peer
	mu       sync.Mutex
	requests []Request
}

func startUpstream(t *testing.T) *upstream {
	u := &upstream{}
	u.serve(t, func(r *http.Request, m mood) {
		request := Request{
			Span: Span{From: now()}, Ticket: r.Header.Get("Idempotency-Key"), Order: r.URL.RawQuery,
			Declined: m == declines || m == refuses, Answered: m == well || m == trickles || m == endless,
		}
		_, _ = io.Copy(io.Discard, r.Body)
		time.Sleep(5 * time.Millisecond) // long enough to be seen side by side
		if request.To = now(); r.Context().Err() != nil {
			request.To = request.From
		}
		u.mu.Lock()
		defer u.mu.Unlock()
		u.requests = append(u.requests, request)
	})
	return u
}

func (u *upstream) seen() []Request {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.SortedFunc(slices.Values(u.requests), func(a, b Request) int { return cmp.Compare(a.From, b.From) })
}

// receiver records the callbacks that it accepts, by ticket.
type receiver struct {
	peer
	mu        sync.Mutex
	callbacks map[string][]Callback
}

func startReceiver(t *testing.T) *receiver {
	c := &receiver{callbacks: map[string][]Callback{}}
	c.serve(t, func(r *http.Request, m mood) {
		// A callback that fails here is never recorded, and the checker misses it.
		event, err := client.VerifyCallback(r, harness.CallbackSecret)
		if err != nil || m == hangs || m == resets || m == declines {
			return
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.callbacks[event.Data.ID] = append(c.callbacks[event.Data.ID], Callback{event.ID, event.Data.State, withoutSteps(event.Timestamp)})
	})
	return c
}

func (c *receiver) seen(ticket string) []Callback {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.callbacks[ticket])
}
