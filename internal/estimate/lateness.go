package estimate

import "math"

const (
	latenessMemory = 20_000
	// maxDelay is the most that Counters.Late counts for one tick.
	maxDelay = 400
	// maxLateness keeps a wait finite when workers are hardly ever on time.
	maxLateness = 0.99
)

// lateness has decayed sums of the counters of the same names.
type lateness struct {
	Paced, Late float64

	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // msgpack reads the tag
}

func (l *lateness) observe(sample Counters) {
	kept := math.Exp(-sample.Paced / latenessMemory)
	l.Paced, l.Late = l.Paced*kept+sample.Paced, l.Late*kept+sample.Late
}

// share is the part of the rate that late workers lose. One tick's delay is discounted, as a one-off.
func (l *lateness) share() float64 {
	if l.Late <= maxDelay {
		return 0
	}
	return min(maxLateness, (l.Late-maxDelay)/l.Paced)
}
