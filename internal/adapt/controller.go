// Package adapt lowers the rate of a room or a limit while its backend struggles, and raises it again.
//
// The controller has no clock and does no I/O: it turns a series of samples into a series of rates.
package adapt

import (
	"fmt"
	"math"

	"admit/internal/config"
)

// Rates are per second and times are in seconds, throughout.
const (
	// headroom is the part of the backend's capacity that a cut aims at.
	headroom = 0.9
	// minShare bounds one cut: the capacity is taken to be at least this share of the flow.
	minShare = 0.2
	// minLatencyCut is the least share of the rate that is left when latency stays high and the capacity is unknown.
	minLatencyCut = 0.7
	// priorSuccesses is a number of good calls that is added to a sample cut short by the breaker.
	priorSuccesses = 3
	// Two measures of the capacity that differ by less than noise are averaged.
	noise = 0.25
	// drainTime is how soon requests that have piled up at the backend should be gone.
	drainTime = 4
	// cooldown is how long after the last sign of overload the rate may rise again.
	cooldown = 15
	// Each step up is small near the last known capacity, and larger away from it.
	// These are for steps two seconds apart.
	smallStep, largeStep, maxStep = 0.03, 0.12, 0.25
	nearBelow, nearAbove          = 0.7, 1.2
	// Pressure that has gone up by this much since the last verdict keeps the rate from rising.
	rising = 0.05
	// Pressure that is this much over its baseline also means that the capacity is near.
	nearPressure = 0.4
	// A smaller change than this is not worth telling every node.
	minChange = 0.02
)

// settings are the adaptive section, with its defaults.
type settings struct {
	min, max float64
	// The highest healthy values. Zero means that the signal is not watched.
	latency, errors, target float64
	// settle is how long a change takes to show.
	settle float64
	// jobs says that each turn is one call, so the backend's capacity can be read off its answers.
	jobs bool
}

// controller is what is remembered between samples. The zero value is ready.
type controller struct {
	window  sample // since the last verdict
	stopped bool
	// capacity is the rate at which the backend was last overloaded, or 0.
	capacity float64
	// These are the last verdict's.
	overloaded, suspect bool
	pressure            float64
	// peak is the highest pressure since the last cut, and baseline the lowest since the last overload.
	peak, baseline float64
	// failing is the share of calls that failed, over the last few seconds.
	failing float64
	// ratePerCall is the rate that went with one call a second, when the backend was last healthy.
	ratePerCall float64
	// The controller's own time, and when things last happened by it.
	now, overloadedAt, changedAt, cutAt, calledAt float64
}

// step takes the next sample and the rate in force. It returns the next rate and, if that differs, why.
func (c *controller) step(set *settings, rate float64, s sample) (next float64, reason string) {
	c.now += s.seconds
	c.window.add(s)
	if s.calls > 0 {
		c.failing += (s.errors/s.calls - c.failing) * min(1, s.seconds/maxWindow)
	}
	// A room that was stopped in the last sample was stopped for part of this one too.
	c.window.interrupted, c.stopped = c.window.interrupted || c.stopped, s.down || s.interrupted
	if s.calls > 0 || s.down || s.inFlight > 0 {
		c.calledAt = c.now
	}
	next, reason = c.want(set, rate)
	if rate < set.min && next < set.min {
		reason = "the rate was under its minimum"
	}
	next = min(max(next, set.min), set.max)
	atBound := next == set.min || next == set.max
	if change := math.Abs(next/rate - 1); change < 1e-9 || change < minChange && !atBound {
		return rate, ""
	}
	if c.changedAt = c.now; next < rate {
		c.cutAt = c.now
	}
	return next, reason
}

func (c *controller) want(set *settings, rate float64) (float64, string) {
	w := c.window
	v := w.judge(set, c.now-c.calledAt, c.suspect)
	if v.state == pending {
		return rate, ""
	}
	wasOverloaded, before := c.overloaded, c.pressure
	c.window, c.overloaded, c.suspect, c.pressure = sample{}, v.state == overloaded, v.suspect, v.pressure
	if c.baseline = min(c.baseline, v.pressure); c.overloaded {
		c.baseline = 1
	}
	if v.state == healthy && w.calls >= enoughCalls && v.pressure <= before+rising {
		c.ratePerCall = rate * w.seconds / w.calls
	}
	switch {
	case v.state == unknown:
		return rate, ""
	case v.state == overloaded:
		c.overloadedAt = c.now
		if set.jobs && !v.byQuery {
			return c.match(set, rate, &w, v, wasOverloaded)
		}
		return c.cut(set, rate, &w, v, wasOverloaded, before), v.reason
	case wasOverloaded && set.jobs && set.target == 0 && rate < headroom*c.capacity:
		return headroom * c.capacity, fmt.Sprintf("the upstream has caught up, and takes about %.3g/s", c.capacity)
	case c.now-c.overloadedAt < cooldown || c.now-c.changedAt < set.settle || v.pressure > before+rising:
		return rate, ""
	}
	return c.raise(set, rate, &w), v.reason
}

// match sets the rate from what an overloaded upstream gets done, which is its capacity.
func (c *controller) match(set *settings, rate float64, w *sample, v verdict, wasOverloaded bool) (float64, string) {
	served, cost := (w.calls-w.errors)/w.seconds, w.cost()
	queued := 0.0
	if set.latency > 0 {
		queued = max(0, w.inFlight-served*set.latency) * cost
	}
	capacity := served * cost
	if w.interrupted {
		// The room stood still for some of the time, so only the share of failures tells. Its calls
		// are few, and end in a run of failures, so they overstate that share.
		capacity = rate * (1 - w.errors/(w.calls+priorSuccesses))
		if rate < nearAbove*c.capacity {
			capacity = max(capacity, headroom*rate)
		}
	}
	if math.Abs(capacity-c.capacity) < noise*c.capacity {
		capacity = (capacity + c.capacity) / 2
	}
	// While the upstream's queue drains its answers are still slow, though it has capacity to spare.
	if draining := wasOverloaded && rate < headroom*c.capacity*(1-minChange); !draining || queued > 0 || v.byErrors {
		c.capacity = min(max(capacity, minShare*min(rate, w.work/w.seconds), set.min), set.max)
		if !draining {
			c.capacity = min(c.capacity, rate)
		}
	}
	next := headroom*c.capacity - queued/drainTime
	if next > rate {
		if v.byErrors {
			return rate, ""
		}
		return next, fmt.Sprintf("the upstream is catching up, and takes about %.3g/s", c.capacity)
	}
	return next, fmt.Sprintf("%s; the upstream takes about %.3g/s", v.reason, c.capacity)
}

// cut lowers the rate by as much as the backend seems to fall short, and then waits for that to show.
func (c *controller) cut(set *settings, rate float64, w *sample, v verdict, wasOverloaded bool, before float64) float64 {
	// A cut must take effect even if demand is well under the rate.
	flow := rate
	if w.turns >= enoughCalls {
		flow = min(rate, max(minShare*rate, w.work/w.seconds))
	}
	if !wasOverloaded {
		c.peak = 0
	}
	c.peak = max(c.peak, v.pressure)
	wait, fits := min(set.settle, ownSettle), 1.0
	switch {
	case v.byQuery:
		wait, fits = set.settle, 1/v.pressure
	case v.byErrors:
		fits = 1 - w.errors/w.calls
	case v.pressure > before && w.calls*c.ratePerCall/w.seconds < headroom*flow && c.ratePerCall > 0:
		// Fewer answers than this rate used to bring: the backend does no more than that.
		wait, fits = 0, w.calls*c.ratePerCall/w.seconds/flow
	case wasOverloaded:
		fits = max(minLatencyCut, 1/v.pressure)
	}
	if easing := v.pressure < 0.95*c.peak && !v.byErrors && !v.byQuery; easing || c.cutAt > 0 && c.now-c.cutAt < wait {
		return rate
	}
	c.capacity, c.peak = flow*max(fits, minShare), v.pressure
	return headroom * c.capacity
}

func (c *controller) raise(set *settings, rate float64, w *sample) float64 {
	step := largeStep
	near := rate > nearBelow*c.capacity && rate < nearAbove*c.capacity
	if w.calls > 0 && (near || c.pressure > c.baseline+nearPressure || c.failing > set.errors/2) {
		step = smallStep
	}
	factor := 1 + min(step*math.Sqrt(max(set.settle, 1)/2), maxStep)
	// A query shows the margin to its target, so the step can stop short of an overload.
	if w.answered && w.value > 0 {
		factor = max(1, min(factor, (1+headroom)/2*set.target/w.value))
	}
	return rate * factor
}

// The defaults of settle.
const jobSettle, ownSettle, querySettle = 2, 5, 30

func newSettings(a *config.Adaptive, setRate float64, jobs, ownSignal bool) *settings {
	set := &settings{min: min(a.Min.PerSecond(), setRate), max: setRate, target: a.Target, settle: a.Settle.Std().Seconds(), jobs: jobs}
	if ownSignal {
		set.latency, set.errors = a.Latency.Std().Seconds(), float64(a.Errors)
	}
	switch {
	case set.settle > 0:
	case a.Query != "":
		set.settle = querySettle
	case jobs:
		set.settle = jobSettle
	default:
		set.settle = ownSettle
	}
	return set
}
