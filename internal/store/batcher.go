package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	maxBatch   = 256 // calls in one flush
	maxBacklog = 64  // batches that wait for their flush
	maxFlying  = 2   // flushes under way

	// Behind full batches that have waited this long, a new call is refused at once.
	shedAfter = callTimeout / 3
	// A full batch with less time left is dropped. In an overload each would otherwise reach Redis
	// just as its time ran out, and none would be served.
	leastTime = callTimeout / 3
)

// ErrOverloaded means that a call was never sent, because Redis is too far behind.
var ErrOverloaded = errors.New("too many calls are waiting for Redis")

// Batcher lets concurrent calls share one trip to Redis. While a flush is under
// way the next calls gather, so a lone call waits for nothing. A full batch does
// not wait for the flush before it, so two flushes may run at once.
type Batcher[Req, Reply any] struct {
	flush func(context.Context, []Req) ([]Reply, error)

	mu       sync.Mutex
	backlog  []*batch[Req, Reply]
	flying   int
	lastSize int // a guess at the next batch's size
}

type batch[Req, Reply any] struct {
	requests []Req
	deadline time.Time

	done    chan struct{} // closed once replies and err are set
	replies []Reply
	err     error
}

// NewBatcher returns a Batcher that hands calls to flush in their order of arrival.
// flush returns one reply for each request, or one error for them all. Its context
// ends 1.5 s after the batch's first call.
func NewBatcher[Req, Reply any](flush func(context.Context, []Req) ([]Reply, error)) *Batcher[Req, Reply] {
	return &Batcher[Req, Reply]{flush: flush}
}

// Do sends request with the next batch and returns its reply, within the flush's own time limit.
// A caller with less patience gives ctx a deadline; the request may then still be flushed.
func (b *Batcher[Req, Reply]) Do(ctx context.Context, request Req) (Reply, error) {
	var none Reply
	if err := ctx.Err(); err != nil {
		return none, err
	}
	joined, index := b.add(request)
	if joined == nil {
		return none, ErrOverloaded
	}
	if _, hurried := ctx.Deadline(); !hurried {
		<-joined.done // far cheaper than to watch the context too
	} else {
		select {
		case <-joined.done:
		case <-ctx.Done():
			return none, ctx.Err()
		}
	}
	if joined.err != nil {
		return none, joined.err
	}
	return joined.replies[index], nil
}

// add returns the batch that took request and its place there, or nil if the backlog is full.
func (b *Batcher[Req, Reply]) add(request Req) (*batch[Req, Reply], int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n := len(b.backlog); n == 0 || b.backlog[n-1].full() {
		if n == maxBacklog || n > 1 && time.Until(b.backlog[0].deadline) < callTimeout-shedAfter {
			return nil, 0
		}
		b.backlog = append(b.backlog, &batch[Req, Reply]{
			requests: make([]Req, 0, b.lastSize),
			deadline: time.Now().Add(callTimeout),
			done:     make(chan struct{}),
		})
	}
	last := b.backlog[len(b.backlog)-1]
	last.requests = append(last.requests, request)
	if b.flying == 0 || b.flying < maxFlying && b.backlog[0].full() {
		b.flying++
		go b.drain()
	}
	return last, len(last.requests) - 1
}

func (b *Batcher[Req, Reply]) drain() {
	for next := b.take(); next != nil; next = b.take() {
		next.replies, next.err = b.send(next)
		close(next.done)
	}
}

// take returns the next batch, or nil if this drain should end. A batch that
// is still filling is left to the other drain, if there is one.
func (b *Batcher[Req, Reply]) take() *batch[Req, Reply] {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.backlog) == 0 || b.flying > 1 && !b.backlog[0].full() {
		b.flying--
		return nil
	}
	next := b.backlog[0]
	b.backlog = slices.Delete(b.backlog, 0, 1)
	b.lastSize = len(next.requests)
	return next
}

func (b *Batcher[Req, Reply]) send(next *batch[Req, Reply]) ([]Reply, error) {
	ctx, cancel := context.WithDeadline(context.Background(), next.deadline)
	defer cancel()
	if ctx.Err() != nil || next.full() && time.Until(next.deadline) < leastTime {
		return nil, ErrOverloaded
	}
	replies, err := b.flush(ctx, next.requests)
	if err == nil && len(replies) != len(next.requests) {
		err = fmt.Errorf("a batch of %d calls got %d replies", len(next.requests), len(replies))
	}
	return replies, err
}

func (b *batch[Req, Reply]) full() bool { return len(b.requests) == maxBatch }
