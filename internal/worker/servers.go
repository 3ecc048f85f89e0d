package worker

import (
	"context"
	"time"
)

const (
	// linger spares a room with a trickle of jobs a new server for each.
	linger = 10 * time.Second
	// An asynq server takes one task for each round trip, and on a busy machine that can last 20 ms.
	ratePerServer, mostServers = 50, 64
)

// servers keeps a room's asynq servers running while it has jobs. They poll, so an idle room has none.
type servers struct {
	// start runs a server, in the background, until its context ends.
	start func(ctx context.Context)

	stops    []context.CancelFunc
	lastBusy time.Time
}

// serversFor moves in steps, so that a rate that drifts seldom changes it.
func serversFor(perSecond float64) int {
	count := 1
	for count < mostServers && float64(count*ratePerServer) < perSecond {
		count *= 2
	}
	return count
}

func (s *servers) adjust(ctx context.Context, busy bool, perSecond float64) {
	if busy {
		s.lastBusy = time.Now()
	}
	count := 0
	if time.Since(s.lastBusy) < linger {
		count = serversFor(perSecond)
	}
	for len(s.stops) < count {
		ctx, stop := context.WithCancel(ctx)
		s.start(ctx)
		s.stops = append(s.stops, stop)
	}
	for _, stop := range s.stops[count:] {
		stop() // it finishes the jobs that it has
	}
	s.stops = s.stops[:count]
}
