package bucket

import (
	"context"
	"math"
	"time"

	"admit/internal/config"
)

// Standing is how one rule stands for a caller.
type Standing struct {
	// Key is what the rule counts by, if anything.
	Key              string
	Limit, Remaining int64
	// Reset is the time until Remaining is back at Limit, and Window the time in which Limit is allowed.
	Reset, Window time.Duration
	// Drains says that it gets there evenly, and not all at once.
	Drains bool
}

// Standings returns how the rules stand that can refuse a call, and charges nothing. Without Redis there are none.
func (l *Limiter) Standings(ctx context.Context, limit string, call Call) (standings []Standing) {
	call.Cost = 0
	p, r, err := l.resolve(limit, call)
	if err != nil || r.blocked || l.decide(ctx, p, r, l.clock.local()).Degraded {
		return nil
	}
	for i := range r.slots {
		if s := &r.slots[i]; !s.Shadow {
			drains := !s.IsQuota() && (s.Algorithm == config.TokenBucket || s.Algorithm == config.LeakyBucket)
			standings = append(standings, Standing{s.Key, s.capacity, s.remaining(), span(s.reset), s.windowAt(fromMillis(r.at)), drains})
		}
	}
	return standings
}

// Capacity returns the highest cost that a call could ever have, and the rule that sets it. It does not ask Redis.
func (l *Limiter) Capacity(limit string, call Call) (most int64, rule string) {
	most = math.MaxInt64
	if _, r, err := l.resolve(limit, call); err == nil {
		for _, s := range r.slots {
			if !s.Shadow && s.capacity < most {
				most, rule = s.capacity, s.name
			}
		}
	}
	return most, rule
}

func (l *Limiter) resolve(limit string, call Call) (*plan, *request, error) {
	p, err := l.plan(limit)
	if err != nil {
		return nil, nil, err
	}
	r, err := p.resolve(call)
	return p, r, err
}
