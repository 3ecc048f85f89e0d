package worker

import (
	"context"
	"time"
)

const (
	// linger spares a room with a trickle of jobs a new server for each.
	linger = 10 * time.Second
	// An asynq server takes one task for each round trip, so a fast room needs several.
	ratePerServer, mostServers = 400, 16
)

// servers keeps a room's asynq servers running while it has jobs. They poll, so an idle room has none.
type servers struct {
	// start runs a server, in the background, until its context ends.
	start func(ctx context.Context, interval time.Duration)

	plan     plan
	stop     context.CancelFunc
	lastBusy time.Time
}

// plan is how many servers run, and how often each looks for a task.
type plan struct {
	count    int
	interval time.Duration
}

// planFor looks often enough that a job's start is late by little of the gap between turns.
// It moves in steps, so that a rate that drifts seldom replaces the servers.
func planFor(perSecond float64) plan {
	switch {
	case perSecond < 10:
		return plan{1, 10 * time.Millisecond}
	case perSecond < 100:
		return plan{1, 5 * time.Millisecond}
	}
	p := plan{1, 2 * time.Millisecond}
	for p.count < mostServers && float64(p.count*ratePerServer) < perSecond {
		p.count, p.interval = p.count*2, p.interval*5/4
	}
	return p
}

func (s *servers) adjust(ctx context.Context, busy bool, perSecond float64) {
	if busy {
		s.lastBusy = time.Now()
	}
	var next plan
	if time.Since(s.lastBusy) < linger {
		next = planFor(perSecond)
	}
	if next == s.plan {
		return
	}
	if s.stop != nil {
		s.stop() // the old servers finish the jobs that they have
	}
	ctx, s.stop = context.WithCancel(ctx)
	for range next.count {
		s.start(ctx, next.interval)
	}
	s.plan = next
}
