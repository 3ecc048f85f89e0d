package estimate

import "math"

const (
	// The range reaches this many times a change of rate further in its direction, and once that change back.
	maxFurther = 5
	// A burst is expected to last as long again as it has, plus burstOffset. It may last maxFurther times that.
	burstOffset = 2000
)

// growth is the relative change of the rate of all flows together, since a small flow's own change is mostly noise.
func growth(flows []arrivals) float64 {
	var change, variance, long float64
	for i := range flows {
		a := &flows[i]
		change, variance, long = change+a.Short.rate()-a.Long.rate(), variance+a.changeVariance(), long+a.Long.rate()
	}
	if long == 0 {
		return 0
	}
	return shrink(change, variance) / long
}

// shrink moves a measured change towards zero, by the factor 1 − 1/z². A change of under one standard deviation becomes zero.
func shrink(change, variance float64) float64 {
	if square(change) <= variance {
		return 0
	}
	return change - variance/change
}

// noise is the variance of the work in a unit of time, if arrivals are Poisson.
func (a *arrivals) noise() float64 { return max(a.Short.rate(), a.Long.rate()) * a.cost() }

// changeVariance is the sampling variance of the short average minus the long one, which share many samples.
func (a *arrivals) changeVariance() float64 {
	return a.noise() / max(1, 2*a.Short.Time) * square(1-a.Short.Time/max(1, a.Long.Time))
}

// forecast is the mean rate of work over the coming span.
func (a *arrivals) forecast(span, growth float64) interval {
	if a == nil || a.Long.Time < minWatched && !a.Lull.found() {
		return interval{}
	}
	long := a.Long.rate()
	change := long * growth
	change += shrink(a.Short.rate()-long-change, 3*a.changeVariance())
	if a.Lull.found() {
		change = float64(a.Lull.Rate) - long
	}
	// Bursts count towards the rate, except the first.
	bursts := a.BurstWork / a.Long.Time
	repeated := bursts * max(0, 1-1/max(1, a.Bursts))
	var excess float64
	if a.BurstAge > 0 {
		excess = max(0, a.Instant.rate()-long-change)
	}
	lasts := (a.BurstAge + burstOffset) / span
	underWay := excess * min(1, lasts/2)

	likely := max(0, long+change) + repeated + underWay
	variance := square(zScore) * a.noise() * (1/span + 1/a.Long.Time)
	down, up := change, maxFurther*change
	if change < 0 {
		down, up = up, down
	}
	return interval{
		likely: likely,
		low:    max(0, likely-underWay-math.Sqrt(variance+square(down)+square(bursts/2))),
		high:   likely - underWay + excess*min(1, maxFurther*lasts) + math.Sqrt(variance+square(up)+square(bursts/2)),
	}
}
