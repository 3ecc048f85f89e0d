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
	maxBatch      = 256     // calls in one flush
	maxBatchBytes = 2 << 20 // their size, past which a batch takes no more
	maxBacklog    = 64      // batches that wait for their flush
	maxFlying     = 2       // flushes under way

	// Behind full batches that have waited this long, a new call is refused at once.
	shedAfter = callTimeout / 3
	// A full batch with less time left is dropped. In an overload each would otherwise reach Redis
	// just as its time ran out, and none would be served.
	minTime = callTimeout / 3
)

// ErrOverloaded means that a call was never sent, because Redis is too far behind.
var ErrOverloaded = errors.New("too many calls are waiting for Redis")

// Batcher lets concurrent calls share one trip to Redis. While a flush is under
// way the next calls gather, so a lone call waits for nothing. A full batch does
// not wait for the flush before it, so two flushes may run at once.
type Batcher[Req, Reply any] struct {
	// Size, if it is set, gives a request's bytes. A batch has one time limit, so in a large one all would fail together.
	Size func(Req) int

	flush func(context.Context, []Req) ([]Reply, error)

	mu       sync.Mutex
	backlog  []*batch[Req, Reply]
	flying   int
	lastSize int // a guess at the next batch's size
}

type batch[Req, Reply any] struct {
	requests []Req
	bytes    int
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
// A caller that cannot wait so long gives ctx a deadline; the request may then still be flushed.
func (b *Batcher[Req, Reply]) Do(ctx context.Context, request Req) (reply Reply, err error) {
	replies, err := b.doSome(ctx, []Req{request})
	if err != nil {
		return reply, err
	}
	return replies[0], nil
}

// DoAll is Do for many requests, which reach Redis in their order. It stops at the first flush that
// fails, and then returns only the replies from before it.
func (b *Batcher[Req, Reply]) DoAll(ctx context.Context, requests []Req) ([]Reply, error) {
	replies := make([]Reply, 0, len(requests))
	// Two flushes may overtake each other, so each part waits for the one before it.
	for len(replies) < len(requests) {
		part, err := b.doSome(ctx, requests[len(replies):])
		if err != nil {
			return replies, err
		}
		replies = append(replies, part...)
	}
	return replies, nil
}

// doSome returns the replies to as many of requests as the next batch has room for, which is one at least.
func (b *Batcher[Req, Reply]) doSome(ctx context.Context, requests []Req) ([]Reply, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	joined, from, to := b.add(requests)
	if joined == nil {
		return nil, ErrOverloaded
	}
	if _, hurried := ctx.Deadline(); !hurried {
		<-joined.done // far cheaper than to watch the context too
	} else {
		select {
		case <-joined.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if joined.err != nil {
		return nil, joined.err
	}
	return joined.replies[from:to], nil
}

// add returns the batch that took the first of requests and their places there, or nil if the backlog is full.
func (b *Batcher[Req, Reply]) add(requests []Req) (_ *batch[Req, Reply], from, to int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n := len(b.backlog); n == 0 || b.backlog[n-1].full() {
		if n == maxBacklog || n > 1 && time.Until(b.backlog[0].deadline) < callTimeout-shedAfter {
			return nil, 0, 0
		}
		b.backlog = append(b.backlog, &batch[Req, Reply]{
			requests: make([]Req, 0, b.lastSize),
			deadline: time.Now().Add(callTimeout),
			done:     make(chan struct{}),
		})
	}
	last := b.backlog[len(b.backlog)-1]
	from = len(last.requests)
	for i := 0; i < len(requests) && !last.full(); i++ {
		last.requests = append(last.requests, requests[i])
		if b.Size != nil {
			last.bytes += b.Size(requests[i])
		}
	}
	if b.flying == 0 || b.flying < maxFlying && b.backlog[0].full() {
		b.flying++
		go b.drain()
	}
	return last, from, len(last.requests)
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
	if ctx.Err() != nil || next.full() && time.Until(next.deadline) < minTime {
		return nil, ErrOverloaded
	}
	replies, err := b.flush(ctx, next.requests)
	if err == nil && len(replies) != len(next.requests) {
		err = fmt.Errorf("a batch of %d calls got %d replies", len(next.requests), len(replies))
	}
	return replies, err
}

func (b *batch[Req, Reply]) full() bool {
	return len(b.requests) == maxBatch || b.bytes >= maxBatchBytes
}
