package budget

import (
	"context"
	"sync"
)

// A queue may use up to usedPerFree times what is still free. So one alone gets four fifths,
// and busy ones converge on equal shares, with some always left for the next.
const usedPerFree = 4

// Tasks bounds the tasks that a worker runs at once. Each takes a descriptor, and memory for its payload.
type Tasks struct {
	scale
	mu    sync.Mutex
	freed *sync.Cond
	used  int64
}

// NewTasks returns a bound of so many descriptors and bytes.
func NewTasks(files, memory int64) *Tasks {
	t := &Tasks{scale: newScale(files, memory)}
	t.freed = sync.NewCond(&t.mu)
	return t
}

// Capacity returns how many small tasks fit.
func (t *Tasks) Capacity() int64 { return t.capacity / t.weigh(outboundMemory) }

// Share is one queue's use of Tasks.
type Share struct {
	tasks *Tasks
	used  int64
}

// Share returns a share for a queue.
func (t *Tasks) Share() *Share { return &Share{tasks: t} }

func (s *Share) weigh(payload int) int64 {
	return s.tasks.weigh(outboundMemory + copies*int64(payload))
}

// Acquire waits until a task with so many bytes of payload fits. It reports false if ctx ends first.
func (s *Share) Acquire(ctx context.Context, payload int) bool {
	t, weight := s.tasks, s.weigh(payload)
	fits := func() bool {
		free := t.capacity - t.used - weight
		// An idle queue may overdraw, or small tasks would keep a large one out for ever.
		return s.used == 0 && free+weight >= t.weigh(0) || free >= 0 && s.used <= usedPerFree*free
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !fits() {
		defer context.AfterFunc(ctx, func() { s.release(0) })()
	}
	for !fits() {
		if ctx.Err() != nil {
			return false
		}
		t.freed.Wait()
	}
	s.used, t.used = s.used+weight, t.used+weight
	return true
}

// Release gives back what Acquire took for the same payload.
func (s *Share) Release(payload int) { s.release(s.weigh(payload)) }

func (s *Share) release(weight int64) {
	t := s.tasks
	t.mu.Lock()
	defer t.mu.Unlock()
	s.used, t.used = s.used-weight, t.used-weight
	t.freed.Broadcast()
}
