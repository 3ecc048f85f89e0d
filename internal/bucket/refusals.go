package bucket

import (
	"hash/maphash"
	"sync/atomic"
	"time"
)

const (
	refusalCells = 1 << 16
	// maxRefusalAge bounds the harm of a notice that never arrives.
	maxRefusalAge = 5 * time.Second
)

// refusals remembers which counters have just refused, so that a flood of refused calls stays
// away from Redis. Only time, a refund or an operator lowers a counter: the first is foreseen,
// and the others are announced. Each counter hashes to one cell, and the latest refusal there wins.
type refusals struct {
	table atomic.Pointer[[refusalCells]atomic.Pointer[refusal]] // nil until notices can be heard
}

// refusal holds for one allowance and cost, so another tier, a changed setting or a smaller call misses it.
type refusal struct {
	counter   string
	allowance *allowance
	cost      int64
	reading
	asked time.Time
	at    float64
	lasts time.Duration
}

// cell is a counter's place in the table, and what it held before Redis was asked.
type cell struct {
	place *atomic.Pointer[refusal]
	held  *refusal
}

var cellSeed = maphash.MakeSeed()

func (c *refusals) place(counter string) *atomic.Pointer[refusal] {
	table := c.table.Load()
	if table == nil {
		return nil
	}
	return &table[maphash.String(cellSeed, counter)%refusalCells]
}

// recall fills in the slots that are known to refuse, and says whether there are any.
func (c *refusals) recall(r *request, now time.Time) (refused bool) {
	for i := range r.slots {
		s := &r.slots[i]
		if s.cell.place = c.place(s.counter); s.cell.place == nil {
			return false
		}
		known := s.cell.place.Load()
		s.cell.held = known
		if known == nil || known.allowance != s.allowance || known.cost != r.cost || known.counter != s.counter {
			continue
		}
		if age := now.Sub(known.asked); age >= 0 && age < known.lasts {
			passed := float64(age) / float64(time.Millisecond)
			s.reading, r.at, refused = known.reading, known.at+passed, true
			if s.reset = max(0, s.reset-passed); s.wait != never {
				s.wait -= passed
			}
		}
	}
	return refused
}

// remember keeps Redis's refusals. It counts from before Redis was asked, so none outlasts the real one.
func (c *refusals) remember(r *request, asked time.Time) {
	for i := range r.slots {
		s := &r.slots[i]
		if !s.refuses() && r.cost > 0 && s.cell.held != nil && s.cell.held.counter == s.counter {
			c.forget(s.counter) // its figures are out of date
		}
		if !s.refuses() || s.cell.place == nil {
			continue
		}
		lasts := maxRefusalAge
		if r.cost > 1 {
			lasts = time.Second / 4 // smaller calls at other nodes can change its figures
		}
		if s.wait != never {
			lasts = min(lasts, span(s.wait))
		}
		// This fails if a notice came while Redis was being asked.
		s.cell.place.CompareAndSwap(s.cell.held, &refusal{s.counter, s.allowance, r.cost, s.reading, asked, r.at, lasts})
	}
}

func (c *refusals) forget(counter string) {
	if place := c.place(counter); place != nil {
		place.Store(new(refusal))
	}
}

// reset forgets everything, as notices may have been missed.
func (c *refusals) reset() { c.table.Store(new([refusalCells]atomic.Pointer[refusal])) }
