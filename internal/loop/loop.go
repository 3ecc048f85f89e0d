// Package loop holds what background loops all do: sleep, wake one another, back off, and start things again.
package loop

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Sleep waits for d or until ctx ends, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// Nudge signals on a channel with room for one, unless a signal is there already.
func Nudge(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// Backoff is a pause that starts at First and doubles with each failure, up to Max.
type Backoff struct{ First, Max time.Duration }

// Pause returns the pause after a failure that followed so many others. The caller counts them,
// since the count may be in Redis.
func (b Backoff) Pause(earlierFailures int) time.Duration {
	pauses := backoff.ExponentialBackOff{InitialInterval: b.First, Multiplier: 2, MaxInterval: b.Max}
	for range earlierFailures {
		pauses.NextBackOff()
	}
	return pauses.NextBackOff()
}

// stableAfter is how long a process has to run to be started again at once.
const stableAfter = 30 * time.Second

// Restarts paces the starts of a process that keeps ending.
type Restarts struct {
	failures int
	started  time.Time
}

// NewRestarts returns the pace of a process that starts now.
func NewRestarts() *Restarts { return &Restarts{started: time.Now()} }

// Sleep is [Sleep] until the next start.
func (r *Restarts) Sleep(ctx context.Context) bool {
	if time.Since(r.started) > stableAfter {
		r.failures = 0
	}
	defer func() { r.failures, r.started = r.failures+1, time.Now() }()
	return Sleep(ctx, Backoff{First: 50 * time.Millisecond, Max: 5 * time.Second}.Pause(r.failures))
}
