package rehearse

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"admit/internal/budget"
	"admit/internal/loop"
)

// The crowd has a fixed number of goroutines and connections, so its size costs only memory.
const (
	// farWorkers make the joins and the polls from far back, which may fall behind.
	farWorkers = 128
	// nearWorkers make the requests of those near the front or inside, which must not queue behind them.
	nearWorkers = 768
	// maxLongLived bounds the WebSockets, or the requests that the gate holds. Visitors beyond it poll.
	maxLongLived = 4000
)

// step is the next thing that a person does. An error has it tried again.
type step func(context.Context, *person) error

type action struct {
	person *person
	step   step
}

// crowd acts for every person, each at their time.
type crowd struct {
	*requester
	people               []person
	far, near, longLived chan action
	// sockets has an element for each that is open.
	sockets chan struct{}
	// left counts those whose run has not ended; gone is closed when it is zero.
	left atomic.Int64
	gone chan struct{}
	// bought counts finished visits.
	bought atomic.Int64

	mu    sync.Mutex
	tally tally
}

// tally is what the crowd counts as it goes.
type tally struct {
	// Tickets counts those that were given; Unsure, the requests that may have taken one unseen.
	Tickets, Unsure int
	Errors          int
	FirstError      string
	// Sockets counts those that were tried, and SocketsLost those that were refused or broke.
	Sockets, SocketsLost int
	// Behind is the longest that a person had to wait for the crowd to act for them.
	Behind   time.Duration
	Refusals map[string]int
}

func newCrowd(p *plan, people []person, s *stack) *crowd {
	c := &crowd{
		requester: newRequester(p, s), people: people, gone: make(chan struct{}),
		far: make(chan action, len(people)), near: make(chan action, len(people)), tally: tally{Refusals: map[string]int{}},
		// Each connection has both its ends in this process.
		longLived: make(chan action, len(people)), sockets: make(chan struct{}, min(len(people), maxLongLived, int(budget.Current().Files/5))),
	}
	c.left.Store(int64(len(people)))
	return c
}

// run acts until everybody is gone or the time is up, and lets the short requests under way finish unless ctx ends.
func (c *crowd) run(ctx context.Context) {
	running, stop := context.WithDeadline(ctx, c.stack.start.Add(c.For))
	var actors sync.WaitGroup
	for actions, count := range map[chan action]int{c.far: farWorkers, c.near: nearWorkers, c.longLived: cap(c.sockets)} {
		ctx := ctx
		if actions == c.longLived {
			ctx = running
		}
		for range count {
			actors.Go(func() {
				for running.Err() == nil {
					select {
					case m := <-actions:
						c.act(ctx, m)
					case <-running.Done():
					}
				}
			})
		}
	}
	arrivals := c.far
	if c.held() {
		arrivals = c.longLived
	}
	for i := 0; i < len(c.people) && running.Err() == nil; i++ {
		p := &c.people[i]
		p.scheduled = c.stack.start.Add(p.comes)
		if loop.Sleep(running, time.Until(p.scheduled)) {
			arrivals <- action{p, c.arrive}
		}
	}
	select {
	case <-c.gone:
	case <-running.Done():
	}
	stop()
	actors.Wait()
	c.http.CloseIdleConnections()
}

func (c *crowd) act(ctx context.Context, m action) {
	behind := time.Since(m.person.scheduled)
	err := m.step(ctx, m.person)
	c.count(func(t *tally) {
		t.Behind = max(t.Behind, behind)
		if err == nil {
			return
		}
		t.Unsure++
		if ctx.Err() == nil {
			if t.Errors++; t.Errors == 1 {
				t.FirstError = err.Error()
			}
		}
	})
	if err != nil {
		c.after(time.Second, c.far, m.person, m.step)
	}
}

// after has a person take a step later. It must be the last thing that a step does with them.
func (c *crowd) after(pause time.Duration, actions chan action, p *person, next step) {
	p.scheduled = time.Now().Add(pause)
	time.AfterFunc(pause, func() { actions <- action{p, next} })
}

func (c *crowd) count(change func(*tally)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.tally)
}

func (c *crowd) end(p *person, how fate) {
	p.fate, p.cookies = how, nil
	if c.left.Add(-1) == 0 {
		close(c.gone)
	}
}
