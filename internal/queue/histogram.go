package queue

import "context"

// Histogram counts durations since the room's last reset.
type Histogram struct {
	// BoundsMillis are the upper ends of the buckets.
	BoundsMillis []float64 `msgpack:"bounds"`
	// Counts has each bucket's own count, and then that of the durations beyond the last bound.
	Counts    []uint64 `msgpack:"counts"`
	SumMillis float64  `msgpack:"sum"`
}

// Histograms are counted over all processes.
type Histograms struct {
	// Wait is the time from a join, or a job's not_before, to the ticket's first turn.
	Wait Histogram `msgpack:"wait"`
	// Latency is how long the upstream took to begin its answer to a job.
	Latency Histogram `msgpack:"latency"`
}

// Histograms returns the room's.
func (r *Room) Histograms(ctx context.Context) (Histograms, error) {
	return histogramsScript.runOne(ctx, r, question{Question: "histograms"})
}
