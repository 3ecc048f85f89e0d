package visits

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"admit/internal/queue"
)

const (
	// SyncEvery is how often Redis must be told who is active, and asked who has left.
	SyncEvery = 250 * time.Millisecond
	// forgetAfter is the silence after which a pass is verified afresh.
	forgetAfter = 5 * time.Minute
)

// Sync reports activity, sales and ends to Redis, and reads the visits that have ended elsewhere.
// A room that nobody is in costs no call, unless Redis was down.
func (c *Cache) Sync(ctx context.Context, now time.Time) (err error) {
	c.mu.Lock()
	empty := len(c.visits) == 0
	c.mu.Unlock()
	if !empty || c.down() {
		err = c.readExits(ctx)
	}
	unreported := c.review(now)
	c.forgetExits(now)
	if err != nil {
		return err
	}
	return errors.Join(c.report(ctx, unreported, now), c.sellPending(ctx), c.endPending(ctx))
}

// review revokes and forgets visits, and returns those whose activity Redis should hear of.
func (c *Cache) review(now time.Time) (unreported []*Visit) {
	// Activity is reported at most this often. A longer period saves work, but lengthens an idle visit by as much.
	reportBefore := now.Add(-min(c.room.Settings().Session.Std()/8, 10*time.Second))
	graceBegan, idle := now.Add(-c.grace()), now.Add(-forgetAfter)
	inChunks(&c.mu, maps.All(c.visits), func(token string, v *Visit) {
		// An unconfirmed visit's start is rounded down, so the ticket's previous exit could pass for its own.
		on := v.state == active && v.epoch == c.room.Epoch() && !c.revoke(v)
		switch {
		case on && v.lastRequest.After(v.reported) && slices.ContainsFunc(v.networks, func(n network) bool { return n.used }):
			if !v.reported.After(reportBefore) {
				unreported = append(unreported, v)
			}
		case v.expired(graceBegan), on && !v.reported.IsZero() && v.reported.Before(idle):
			delete(c.visits, token)
		}
	})
	return unreported
}

// report renews the slots of visits in Redis, from each network that has been used, and ends the visits that have none any more.
func (c *Cache) report(ctx context.Context, visits []*Visit, now time.Time) error {
	var uses []queue.Use
	var owners []*Visit
	inChunks(&c.mu, slices.All(visits), func(_ int, v *Visit) {
		for _, n := range v.networks {
			if n.used {
				uses, owners = append(uses, queue.Use{Ticket: v.Ticket, From: n.from}), append(owners, v)
			}
		}
	})
	until := now.Add(c.room.Settings().Session.Std())
	refused, err := c.room.Touch(ctx, uses)
	if err != nil {
		return err
	}
	inChunks(&c.mu, slices.All(owners), func(i int, v *Visit) {
		if errors.Is(refused[uses[i]], queue.ErrElsewhere) {
			v.networks.drop(uses[i].From)
			return
		}
		v.extend(earlier(until, c.latestEnd(&v.slot)), now)
		if n := v.networks.find(uses[i].From); n != nil {
			n.checked, n.used = now.Round(0), v.lastRequest.After(now)
		}
		if refused[uses[i]] != nil {
			v.end(now)
		}
	})
	return nil
}
