// Package promise judges what was observed from outside against admit's promises.
package promise

import (
	"math"
	"slices"
	"time"
)

// Allowance is the lateness that "never too fast" forgives.
const Allowance = 50 * time.Millisecond

// Send is one request that an upstream saw, or one turn.
type Send struct {
	At   time.Time
	Cost int
}

// Span is a stretch of sends, and what the promise allows in it.
type Span struct {
	From, To      time.Time
	Seen, Allowed float64
}

// TooFast reports whether the span breaks the promise.
func (s Span) TooFast() bool { return s.Seen > s.Allowed+1e-6 }

// Busiest returns the span that goes furthest over burst + rate × (length + Allowance), or comes
// nearest to it. The rate is per second, and the sends may be in any order. A cost beyond the burst
// is paid for by the pause after it, so at the end of a span it counts as the burst.
func Busiest(sends []Send, rate float64, burst int) (worst Span) {
	sends = slices.SortedFunc(slices.Values(sends), func(a, b Send) int { return a.At.Compare(b.At) })
	var from time.Time
	before, excess := 0.0, math.Inf(-1)
	for _, send := range sends {
		// A span that is no longer ahead of the rate is a worse start than this send.
		if before <= rate*send.At.Sub(from).Seconds() {
			from, before = send.At, 0
		}
		span := Span{
			From: from, To: send.At, Seen: before + float64(min(send.Cost, burst)),
			Allowed: float64(burst) + rate*(send.At.Sub(from)+Allowance).Seconds(),
		}
		if span.Seen-span.Allowed > excess {
			worst, excess = span, span.Seen-span.Allowed
		}
		before += float64(send.Cost)
	}
	return worst
}
