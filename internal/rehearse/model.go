package rehearse

import (
	"container/heap"
	"math"
	"sort"
	"time"

	"admit/internal/config"
)

// line models one first-come line, to tell what other settings would do to the same crowd.
type line struct {
	*plan
	people []person
	rate   config.Rate
	burst  int
	// slots is max_active, or zero.
	slots int
	// idle is how long a slot stays taken after a visit's last page.
	idle time.Duration
}

// ends is a heap of the times at which slots are freed.
type ends struct{ sort.Float64Slice }

func (e *ends) Push(end any) { e.Float64Slice = append(e.Float64Slice, end.(float64)) }
func (e *ends) Pop() any     { panic("a slot is replaced, never removed") }

// longestWait plays the crowd through the line.
func (l line) longestWait() time.Duration {
	var taken ends
	var previous, drained, longest float64
	gap := 1 / l.rate.PerSecond()
	for i := range l.people {
		p := &l.people[i]
		comes := max(p.comes, l.opening()).Seconds()
		turn, full := max(comes, previous, drained-gap*float64(l.burst-1)), l.slots > 0 && taken.Len() == l.slots
		if full {
			turn = max(turn, taken.Float64Slice[0])
		}
		stay, wait := l.stay(p, turn), turn-comes
		if p.kind == vanishing && wait > 1 && !l.room.HoldsJobs() {
			stay = l.room.ClaimWithin.Std().Seconds()
		}
		// Whoever goes silent has their turn all the same, unless they are found absent first.
		foundAbsent := !l.room.HoldsJobs() && (1-p.quitShare)*wait > l.room.AbsentAfter.Std().Seconds()
		if p.kind == cookieless && wait > 0 || p.kind == cancelling && wait > 1 || p.kind == vanishing && foundAbsent {
			continue
		}
		previous, drained, longest = turn, max(drained, turn)+gap, max(longest, wait)
		if full {
			taken.Float64Slice[0] = turn + stay
			heap.Fix(&taken, 0)
		} else if l.slots > 0 {
			heap.Push(&taken, turn+stay)
		}
	}
	return seconds(min(longest, 1e9))
}

// stay is how long a person holds their slot, in seconds, if their turn comes at the given second.
func (l line) stay(p *person, turn float64) float64 {
	visit, slowFrom := p.visit.Seconds(), max(turn, l.slowing().Seconds())
	visit += (l.Slowdown - 1) * max(0, min(turn+visit-slowFrom, (l.For.Seconds()-slowFrom)/l.Slowdown))
	if l.room.HoldsJobs() {
		return visit
	}
	return min(visit+l.idle.Seconds(), l.room.MaxVisit.Std().Seconds())
}

// within returns the line with its rate and cap raised as little as keeps every wait under the goal.
func (l line) within(goal time.Duration) line {
	if l.longestWait() <= goal {
		return l
	}
	// A cap adds to the wait that the rate leaves, so that has to be a little under the goal.
	slots, byRate := l.slots, goal
	if slots > 0 {
		byRate = goal * 9 / 10
	}
	l.slots = 0
	l.rate.Count = raise(l.rate.Count, func(count float64) bool { l.rate.Count = count; return l.longestWait() <= byRate })
	if slots > 0 {
		l.slots = int(raise(float64(slots), func(count float64) bool { l.slots = int(count); return l.longestWait() <= goal }))
	}
	return l
}

// raise returns from if that is enough, or else the least round number above it that is.
func raise(from float64, enough func(float64) bool) float64 {
	const step, steps = 1.05, 300
	value := func(i int) float64 {
		if i == 0 {
			return from
		}
		return roundUp(from * math.Pow(step, float64(i)))
	}
	return value(sort.Search(steps, func(i int) bool { return enough(value(i)) }))
}

// roundUp gives a whole number with two significant digits.
func roundUp(x float64) float64 {
	unit := math.Pow(10, max(0, math.Floor(math.Log10(x))-1))
	return math.Ceil(x/unit) * unit
}
