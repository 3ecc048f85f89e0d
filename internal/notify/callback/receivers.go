package callback

import (
	"context"
	"net/url"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	// maxInFlight is how many callbacks a process has at once, being sent or waiting for a permit.
	maxInFlight = 4096
	// One endpoint has at most maxPerEndpoint of them, and maxSending under way.
	maxPerEndpoint = 512
	maxSending     = 64
	// maxSlowDown caps how long one answer may delay an endpoint's other callbacks.
	maxSlowDown = time.Minute
)

// receivers shares a process's capacity out, so that those that hang cannot use it up.
// An endpoint is a URL without its query.
type receivers struct {
	mu        sync.Mutex
	inFlight  int
	hosts     map[string]int
	endpoints map[string]*endpoint
	paused    *lru.Cache[string, time.Time]
}

type endpoint struct {
	inFlight int
	sending  chan struct{}
}

func newReceivers() *receivers {
	paused, _ := lru.New[string, time.Time](1024) // only a size below 1 is an error
	return &receivers{hosts: map[string]int{}, endpoints: map[string]*endpoint{}, paused: paused}
}

func endpointOf(target *url.URL) string { return target.Host + target.Path }

// acquire takes one of the permits of target's endpoint, or times out. It returns the function
// that gives the permit back, or nil.
func (r *receivers) acquire(ctx context.Context, target *url.URL, acquireTimeout time.Duration) (release func()) {
	e := r.enter(target)
	if e == nil {
		return nil
	}
	select {
	case e.sending <- struct{}{}:
		release = func() {
			<-e.sending
			r.leave(target, e)
		}
		if r.pause(target) > 0 {
			release()
			return nil
		}
		return release
	case <-time.After(acquireTimeout):
	case <-ctx.Done():
	}
	r.leave(target, e)
	return nil
}

// enter counts a callback in. A host may have a third of what is free, so some is always left for the next.
func (r *receivers) enter(target *url.URL) *endpoint {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.endpoints[endpointOf(target)]
	if 3*r.hosts[target.Host] >= maxInFlight-r.inFlight || e != nil && e.inFlight >= maxPerEndpoint {
		return nil
	}
	if e == nil {
		e = &endpoint{sending: make(chan struct{}, maxSending)}
		r.endpoints[endpointOf(target)] = e
	}
	r.inFlight++
	r.hosts[target.Host]++
	e.inFlight++
	return e
}

func (r *receivers) leave(target *url.URL, e *endpoint) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inFlight--
	if r.hosts[target.Host]--; r.hosts[target.Host] == 0 {
		delete(r.hosts, target.Host)
	}
	if e.inFlight--; e.inFlight == 0 {
		delete(r.endpoints, endpointOf(target))
	}
}

// slowDown sends nothing to target's endpoint for a while.
func (r *receivers) slowDown(target *url.URL, pause time.Duration) {
	if pause = min(pause, maxSlowDown); pause > r.pause(target) {
		r.paused.Add(endpointOf(target), time.Now().Add(pause))
	}
}

// pause returns what is left of a slowDown.
func (r *receivers) pause(target *url.URL) time.Duration {
	until, _ := r.paused.Peek(endpointOf(target))
	return max(0, time.Until(until))
}
