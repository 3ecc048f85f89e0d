package metrics

import (
	"iter"
	"math"
	"time"
)

// Sample is a stretch of a subject's history. Divide a count by Seconds to get a rate.
type Sample struct {
	Time    time.Time `json:"time"`
	Seconds float64   `json:"seconds"`
	// Waiting, Active and Rate (in force, per second) are as at the stretch's end.
	Waiting int     `json:"waiting"`
	Active  int     `json:"active"`
	Rate    float64 `json:"rate"`
	// PeakWaiting and PeakActive are the most that were seen in it, at one look a second.
	PeakWaiting int `json:"peak_waiting"`
	PeakActive  int `json:"peak_active"`

	// Refused counts a room's joins or a limit's calls. Allowed is a limit's, and the rest are a room's.
	Allowed   int64 `json:"allowed"`
	Refused   int64 `json:"refused"`
	Joined    int64 `json:"joined"`
	Admitted  int64 `json:"admitted"`
	Done      int64 `json:"done"`
	Failed    int64 `json:"failed"`
	Cancelled int64 `json:"cancelled"`
	Expired   int64 `json:"expired"`
	Calls     int64 `json:"calls"`
	Errors    int64 `json:"errors"`

	// These are means: over those who were admitted after a wait, and over Calls. Without any, they are nil.
	PromisedSeconds *float64 `json:"promised_seconds"`
	WaitedSeconds   *float64 `json:"waited_seconds"`
	LatencySeconds  *float64 `json:"latency_seconds"`

	idle bool
}

// stretch is the time between two readings.
type stretch struct {
	Span
	end  *reading
	peak peak
}

func newSample(at time.Time, s stretch) Sample {
	count := func(c Counter) int64 { return int64(math.Round(s.Counts[c])) }
	mean := func(sum, n Counter) *float64 {
		if s.Counts[n] == 0 {
			return nil
		}
		return new(s.Counts[sum] / s.Counts[n])
	}
	return Sample{
		Time: at.UTC(), Seconds: s.Seconds, Waiting: s.end.Waiting, Active: s.end.Active, Rate: s.end.Rate,
		PeakWaiting: s.peak.waiting, PeakActive: s.peak.active,
		Allowed: count(Allowed), Refused: count(Refused), Joined: count(Joined), Admitted: count(Admitted),
		Done: count(Done), Failed: count(Failed), Cancelled: count(Cancelled), Expired: count(Expired),
		Calls: count(Calls), Errors: count(Errors), LatencySeconds: mean(LatencySeconds, Calls),
		PromisedSeconds: mean(PromisedSeconds, Promises), WaitedSeconds: mean(WaitedSeconds, Promises),
		idle: s.peak == peak{} && s.Counts == Counts{},
	}
}

// stretches yields what happened between readings, with the time at which each stretch ends, from
// the given time on. A long quiet one comes in pieces, one for each step of the clock.
func stretches(readings []reading, from time.Time, step time.Duration) iter.Seq2[time.Time, stretch] {
	return func(yield func(time.Time, stretch) bool) {
		for i := 1; i < len(readings); i++ {
			earlier, later := &readings[i-1], &readings[i]
			span := later.since(earlier)
			if later.quietSince(earlier) && span.Seconds > 2*interval.Seconds() {
				at := time.UnixMilli(max(earlier.Millis, from.UnixMilli()-1))
				for {
					end := at.Add(time.Millisecond + step).Truncate(step).Add(-time.Millisecond)
					if !end.Before(later.time()) {
						break
					}
					if !yield(end, stretch{Span{Seconds: end.Sub(at).Seconds()}, earlier, earlier.level()}) {
						return
					}
					at = end
				}
				span = Span{Seconds: later.time().Sub(at).Seconds()}
			}
			if !later.time().Before(from) && !yield(later.time(), stretch{span, later, later.level().with(later.replaced)}) {
				return
			}
		}
	}
}
