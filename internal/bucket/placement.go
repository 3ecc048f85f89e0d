package bucket

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"admit/internal/config"
	"admit/internal/loop"
)

// On Cluster a limit has at most one spread key, whose value picks the partition of the counters that have it.
// All its other counters share the partition that its name picks. Redis records the choice for good,
// so that no change of rules moves a counter.

const placeEvery = time.Second

// commonKey returns the key that all of a limit's rules have, or "". It is a new limit's spread key.
func commonKey(limit *config.Limit) (key string) {
	for i, rule := range limit.Rules {
		if i > 0 && rule.Key != key {
			return ""
		}
		key = rule.Key
	}
	return key
}

// partition returns where the counters for one value of a key live.
func (p *plan) partition(key, id string) int {
	if key != "" && key == p.spreadKey {
		return partitionOf(id, p.partitions)
	}
	return partitionOf(p.name, p.partitions)
}

// agreeSpreadKey returns the limit's recorded spread key, and records the proposed one if there is none.
// With an error it returns the proposal.
func (l *Limiter) agreeSpreadKey(ctx context.Context, limit, proposed string) (string, error) {
	if len(l.partitions) == 1 {
		return proposed, nil
	}
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	recorded, err := l.store.Client.Get(ctx, placementKey(limit)).Result() // a full Redis would refuse the SET
	if errors.Is(err, redis.Nil) {
		recorded, err = l.store.Client.SetArgs(ctx, placementKey(limit), proposed, redis.SetArgs{Mode: "NX", Get: true}).Result()
	}
	switch {
	case errors.Is(err, redis.Nil):
		return proposed, nil
	case err != nil:
		return proposed, fmt.Errorf("place the limit %s: %w", limit, err)
	}
	return recorded, nil
}

// keepPlaced records each limit's spread key before its rules can change, and again if Redis loses it.
// It also corrects a plan that was made while Redis was away.
func (l *Limiter) keepPlaced(ctx context.Context) error {
	for wait := time.Duration(0); len(l.partitions) > 1 && loop.Sleep(ctx, wait); wait = placeEvery {
		for name := range l.catalog.Current().Limits {
			if l.place(ctx, name) != nil {
				break // the next round tries again
			}
		}
	}
	return nil
}

func (l *Limiter) place(ctx context.Context, name string) error {
	p, err := l.plan(name)
	if err != nil {
		return err
	}
	key, err := l.agreeSpreadKey(ctx, name, p.spreadKey)
	if key != p.spreadKey {
		corrected := compile(name, p.source, p.partitions, key)
		corrected.inherit(p)
		l.plans.CompareAndSwap(name, p, corrected)
	}
	return err
}
