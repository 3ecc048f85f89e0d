package adapt

import (
	"fmt"
	"math"
	"strings"
	"time"
)

const (
	// A verdict waits for enoughCalls, but no longer than maxWindow.
	enoughCalls               = 10
	shortestWindow, maxWindow = 0.5, 5
	// A backend that nobody has called for this long is taken to have recovered.
	idleAfter = 60
)

// sample is what was seen over some time.
type sample struct {
	seconds float64
	// calls were answered by the backend, errors of them badly, in latency seconds altogether.
	calls, errors, latency float64
	// turns were given by the room, and work is the sum of their costs.
	turns, work float64
	// interrupted says that a breaker or a Retry-After stopped the room along the way.
	interrupted bool

	// The rest is as at the end. inFlight jobs are at the upstream, and down says that the breaker is not closed.
	inFlight float64
	down     bool
	// value is the query's, if it has been answered lately.
	value    float64
	answered bool
}

func (s *sample) add(next sample) {
	// Probes of an open breaker say nothing about a rate.
	if next.down && !next.interrupted {
		next.calls, next.errors, next.latency = 0, 0, 0
	}
	next.seconds, next.turns, next.work = next.seconds+s.seconds, next.turns+s.turns, next.work+s.work
	next.calls, next.errors, next.latency = next.calls+s.calls, next.errors+s.errors, next.latency+s.latency
	next.interrupted = next.interrupted || s.interrupted
	*s = next
}

// cost is what one call takes of the rate.
func (s *sample) cost() float64 { return max(1, s.work/max(1, s.turns)) }

type state int

const (
	pending state = iota // more samples are needed
	unknown              // a signal is missing, so the rate may not rise
	healthy
	overloaded
)

type verdict struct {
	state state
	// pressure is the latency or the query's value, whichever is worse, as a multiple of its target.
	pressure          float64
	byErrors, byQuery bool
	// suspect says that too many calls failed, though chance might explain it once.
	suspect bool
	reason  string
}

// judge says how the backend is doing. It was last called silence seconds ago, and the last verdict may have been suspect.
func (s *sample) judge(set *settings, silence float64, suspect bool) verdict {
	if s.seconds < shortestWindow {
		return verdict{state: pending}
	}
	v := s.judgeCalls(set, silence, suspect)
	if set.target == 0 || v.state == overloaded {
		return v
	}
	if !s.answered {
		v.state = min(v.state, unknown)
		return v
	}
	pressure := s.value / set.target
	if pressure > 1 {
		return verdict{state: overloaded, pressure: pressure, byQuery: true, reason: fmt.Sprintf("the query gives %.3g, over %.3g", s.value, set.target)}
	}
	if s.calls == 0 && s.inFlight == 0 && !s.down { // the query is all there is to go by
		v = verdict{state: healthy}
	}
	v.pressure = max(v.pressure, pressure)
	v.reason = strings.TrimPrefix(v.reason+fmt.Sprintf("; the query gives %.3g", s.value), "; ")
	return v
}

func (s *sample) judgeCalls(set *settings, silence float64, suspect bool) verdict {
	timeUp := s.seconds >= max(maxWindow, 2*set.latency)
	switch {
	case set.errors == 0:
		return verdict{state: unknown}
	case s.calls > 0:
	case set.latency > 0 && s.inFlight >= enoughCalls && s.seconds > 2*set.latency:
		return verdict{state: overloaded, pressure: s.seconds / set.latency, reason: fmt.Sprintf("no answer has come for %v", span(s.seconds))}
	case silence >= idleAfter:
		return verdict{state: healthy, reason: "nothing has been asked of the backend for a minute"}
	case timeUp:
		return verdict{state: unknown}
	default:
		return verdict{state: pending}
	}

	latency, failed, allowed := s.latency/s.calls, 100*s.errors/s.calls, set.errors*s.calls
	v := verdict{state: healthy, reason: fmt.Sprintf("the latency is %v and %.3g%% of calls fail", span(latency), failed)}
	if set.latency > 0 {
		v.pressure = latency / set.latency
	}
	v.suspect = timeUp && s.errors > max(allowed, 2)
	switch {
	// Among few calls, a failure or two more than allowed is chance.
	case s.errors > allowed+3*math.Sqrt(allowed) && s.errors > 2, v.suspect && suspect:
		v.state, v.byErrors, v.reason = overloaded, true, fmt.Sprintf("%.3g%% of calls fail, over %.3g%%", failed, 100*set.errors)
	case s.calls < enoughCalls && !timeUp && v.pressure < 2:
		v.state = pending
	case v.pressure > 1:
		v.state, v.reason = overloaded, fmt.Sprintf("the latency is %v, over %v", span(latency), span(set.latency))
	case s.errors > allowed && timeUp, s.down:
		v.state = unknown
	case s.errors > allowed:
		v.state = pending
	}
	return v
}

func span(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second)).Round(100 * time.Microsecond)
}
