package store

import (
	"context"
	"time"
)

const (
	// linger spares a trickle of tasks a new server for each.
	linger = 10 * time.Second
	// RatePerServer is what one can be counted on for each second. It takes one task for each round
	// trip, and on a busy machine that can last 20 ms.
	RatePerServer = 50
	mostServers   = 64
)

// Servers runs as many asynq servers for a queue as its rate needs. They poll, so an idle queue has
// none. It is for one goroutine.
type Servers struct {
	// Start runs a server, in the background, until its context ends.
	Start func(ctx context.Context)

	stops []context.CancelFunc
	// needed is when all that run were last needed.
	needed time.Time
}

// Adjust starts servers at once, and stops those that have been spare for a while.
func (s *Servers) Adjust(ctx context.Context, perSecond float64, now time.Time) {
	count := 0
	for count < mostServers && float64(count*RatePerServer) < perSecond {
		count = max(1, 2*count)
	}
	if count < len(s.stops) && now.Sub(s.needed) < linger {
		return
	}
	for len(s.stops) < count {
		ctx, stop := context.WithCancel(ctx)
		s.Start(ctx)
		s.stops = append(s.stops, stop)
	}
	for _, stop := range s.stops[count:] {
		stop() // it finishes the tasks that it has
	}
	s.stops, s.needed = s.stops[:count], now
}
