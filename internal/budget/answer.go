package budget

import "context"

// smallAnswer is within outboundMemory.
const smallAnswer = 16 << 10

// Answer counts the memory of an upstream's answer while it is read and stored.
//
// Answers take memory from one pool as they grow. That alone could deadlock, with all of them half read.
// So an answer that finds the pool empty waits to reserve all that it may still need from another, Bodies.
type Answer struct {
	// Limit is the most that is kept of it.
	Limit int64

	read, grown, reserved int64
}

// Grow counts n more bytes, and reports false if the caller has to Reserve before it reads on.
func (a *Answer) Grow(n int) bool {
	a.read = min(a.read+int64(n), a.Limit)
	more := a.read - smallAnswer - a.grown
	if more <= 0 || a.reserved > 0 {
		return true
	}
	ok := Current().answers.TryAcquire(more)
	if ok {
		a.grown += more
	}
	return ok
}

// Reserve waits until there is memory for the rest, or until ctx ends.
func (a *Answer) Reserve(ctx context.Context) {
	a.reserved = Current().Bodies.Await(ctx, a.Limit-a.grown)
}

// Release gives everything back.
func (a *Answer) Release() {
	if a.grown+a.reserved > 0 {
		Current().answers.Release(a.grown)
		Current().Bodies.Release(a.reserved)
	}
}
