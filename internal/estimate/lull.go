package estimate

import "math"

const (
	// The test weighs the long average against a rate lullFactor times lower, and so finds any fall to about half or less.
	// It takes a log-likelihood ratio of lullEvidence.
	lullFactor, lullEvidence = 4, 8
	// A lull counts once it has been measured for so long. Before then it may be the gap between two batches.
	minLull = 2 * instantMemory
)

// lull notices that a flow has fallen away, as after a stampede, which the averages take minutes to forget.
// It is a CUSUM test on Poisson counts. It leaves the averages alone, so they still apply if the flow comes back.
// Its fields are narrow because the trends ride on every reply from Redis.
type lull struct {
	// Evidence stops at lullEvidence, so that a long lull ends as promptly as a short one.
	Evidence float32
	// Rate and Time are an average of the work since the lull was found.
	Rate, Time float32

	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // msgpack reads the tag
}

// observe takes the number of tickets that the long average expected, and what came.
func (l *lull) observe(expected, count, work, elapsed, memory float64) {
	if l.Evidence == lullEvidence || l.Time > 0 {
		since := average{Work: float64(l.Rate * l.Time), Time: float64(l.Time)}
		since.add(work, elapsed, memory)
		l.Rate, l.Time = float32(since.rate()), float32(since.Time)
	}
	l.Evidence = min(lullEvidence, l.Evidence+float32(expected*(1-1.0/lullFactor)-count*math.Log(lullFactor)))
	if l.Evidence <= 0 {
		*l = lull{}
	}
}

func (l *lull) found() bool { return l.Time >= minLull }
