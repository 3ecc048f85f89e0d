package estimate

import (
	"math"
	"slices"
	"strings"
)

const (
	// The time constants of the averages, for a flow of one ticket a second or more. A slower flow's are up to maxStretch times longer.
	instantMemory, shortMemory, longMemory, maxStretch = 1000, 20_000, 60_000, 30
	// A flow has no rate until it has been watched for so long, or is in a lull.
	minWatched = 10_000
	// A burst is so many times the usual rate, and so many tickets a second more.
	burstFactor, burstTickets = 2, 5
	// A burst that lasts longer is the new rate.
	maxBurst = 10_000
)

// arrivals learns the rate at which work comes in one flow.
type arrivals struct {
	Name string
	Seen Flow
	// Short and Long leave bursts out.
	Instant, Short, Long average
	// Count is the decayed number of tickets in Long.
	Count float64
	// BurstAge is how long a burst has been under way. Bursts and BurstWork sum bursts over the long memory.
	BurstAge, Bursts, BurstWork float64
	Lull                        lull

	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // msgpack reads the tag
}

// average is an exponentially weighted rate.
type average struct {
	Work, Time float64

	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // msgpack reads the tag
}

// add spreads work evenly over the time elapsed. It returns the weights of the past and of the sample.
func (a *average) add(work, elapsed, memory float64) (kept, weight float64) {
	lost := -math.Expm1(-elapsed / memory)
	kept, weight = 1-lost, 1
	if lost > 0 {
		weight = lost * memory / elapsed
	}
	a.Work, a.Time = a.Work*kept+work*weight, a.Time*kept+elapsed*weight
	return kept, weight
}

func (a *average) rate() float64 { return a.Work / max(1, a.Time) }

// observeFlows returns a new list, in order of name.
func observeFlows(old []arrivals, elapsed float64, flows map[string]Flow) []arrivals {
	if len(flows) == 0 {
		return nil
	}
	list := make([]arrivals, 0, len(flows))
	for name, total := range flows {
		// What came before the first observation took an unknown time, so it makes no rate.
		a := arrivals{Name: name, Seen: total}
		if before := findFlow(old, name); before != nil && total.Count >= before.Seen.Count {
			a = *before
			a.observe(elapsed, total)
		}
		list = append(list, a)
	}
	slices.SortFunc(list, func(a, b arrivals) int { return strings.Compare(a.Name, b.Name) })
	return list
}

func findFlow(list []arrivals, name string) *arrivals {
	for i := range list {
		if list[i].Name == name {
			return &list[i]
		}
	}
	return nil
}

func (a *arrivals) observe(elapsed float64, total Flow) {
	count, work := total.Count-a.Seen.Count, max(0, total.Work-a.Seen.Work)
	a.Seen = total
	a.Instant.add(work, elapsed, instantMemory)
	usual, cost := max(a.Short.rate(), a.Long.rate()), max(a.cost(), work/max(1, count))
	var burst float64
	if a.Long.Time >= minWatched && a.Instant.rate() > burstFactor*usual+burstTickets*cost/instantMemory {
		if a.BurstAge == 0 {
			a.Bursts++
		}
		a.BurstAge += max(1, elapsed)
		if a.BurstAge < maxBurst {
			burst = max(0, work-usual*elapsed)
			count -= burst / cost
		}
	} else {
		a.BurstAge = 0
	}
	stretch := clamp(a.Long.Time/1000/max(1, a.Count), 1, maxStretch)
	a.Lull.observe(a.Count/max(1, a.Long.Time)*elapsed, count, work-burst, elapsed, shortMemory*stretch)
	a.Short.add(work-burst, elapsed, shortMemory*stretch)
	kept, weight := a.Long.add(work-burst, elapsed, longMemory*stretch)
	a.Count = a.Count*kept + count*weight
	a.Bursts, a.BurstWork = a.Bursts*kept, a.BurstWork*kept+burst*weight
}

func (a *arrivals) cost() float64 {
	if a.Count < 1 {
		return 1
	}
	return max(1, a.Long.Work/a.Count)
}
