package bucket

import (
	"math"
	"time"

	"admit/internal/config"
)

// Decision is the answer to a call. Its figures are those of the rule that refused
// for longest, or else of the rule with the least left.
type Decision struct {
	Allowed bool
	// Degraded says that the call was decided without Redis.
	Degraded bool
	// Blocked says that the operator refuses this key outright.
	Blocked bool
	// Rule is empty if no rule applied, and the figures are then zero.
	Rule string
	// Key is what the rule counts by, if anything.
	Key              string
	Limit, Remaining int64
	// Reset is the time until Remaining is back at Limit; for a quota, until its period ends.
	Reset time.Duration
	// Window is the time in which Limit is allowed.
	Window time.Duration
	// RetryAfter is when a refused call would fit. Zero means never.
	RetryAfter time.Duration
	// Paced says that a leaky bucket applied. Delay is then the pause that makes the outflow even.
	Paced bool
	Delay time.Duration
	// Receipt is for Refund. It is empty unless the call was Refundable, and Redis charged it.
	Receipt string
}

// never is the wait of a call that no amount of waiting will let in.
const never = -1

// request is a call on its way to being decided.
type request struct {
	cost          int64
	partition     int
	blocked       bool
	twoPartitions bool // its counters lie in two partitions, so it is decided in parts
	parts         []*request
	slots         []slot
	first         [1]slot // spares most limits an allocation

	answered bool
	scriptTime
}

// slot is one rule's part in a request.
type slot struct {
	*allowance
	id      string // of the key's value
	counter string // the key in Redis
	blocked bool
	reading
	cell cell
}

// reading is how a counter stands after a call. Times are in milliseconds.
type reading struct {
	used, wait, reset float64
}

func (s *slot) remaining() int64 {
	return max(0, int64(math.Floor(float64(s.capacity)-s.used+1e-6)))
}

func (s *slot) refuses() bool { return s.blocked || s.wait != 0 && !s.Shadow }

// outranks says whether s has more claim than other to speak for the call.
func (s *slot) outranks(other *slot) bool {
	switch {
	case s.blocked || other.blocked:
		return !other.blocked
	case s.wait == never || other.wait == never:
		return other.wait != never
	case s.wait != other.wait:
		return s.wait > other.wait
	case s.remaining() != other.remaining():
		return s.remaining() < other.remaining()
	}
	return s.reset > other.reset
}

// decisive returns the slot that speaks for the call, or nil.
func (r *request) decisive() (best *slot) {
	for i := range r.slots {
		if s := &r.slots[i]; (s.blocked || !s.Shadow) && (best == nil || s.outranks(best)) {
			best = s
		}
	}
	return best
}

func (r *request) decision() Decision {
	s := r.decisive()
	if s == nil {
		return Decision{Allowed: true}
	}
	d := Decision{Allowed: !s.refuses(), Blocked: s.blocked, Rule: s.name, Key: s.Key}
	if s.blocked {
		return d
	}
	d.Limit, d.Remaining, d.Reset, d.Window = s.capacity, s.remaining(), span(s.reset), s.windowAt(fromMillis(r.at))
	if !d.Allowed {
		if s.wait != never {
			d.RetryAfter = max(span(s.wait), time.Microsecond)
		}
		return d
	}
	for i := range r.slots {
		if s := &r.slots[i]; s.Algorithm == config.LeakyBucket && !s.Shadow {
			// The call goes when all that was poured in before it has drained.
			d.Paced, d.Delay = true, max(d.Delay, span(s.reset*(1-float64(r.cost)/max(s.used, float64(r.cost), 1e-9))))
		}
	}
	return d
}
