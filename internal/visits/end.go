package visits

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"admit/internal/queue"
)

// maxPendingEnds bounds the tickets that wait to be ended. Any beyond it run out by themselves.
const maxPendingEnds = 100_000

// Finish ends a visit: here at once, and in Redis as soon as it can be reached.
func (c *Cache) Finish(ctx context.Context, v *Visit, now time.Time) {
	c.mu.Lock()
	for next := v; next != nil; next = next.successor {
		next.end(now)
	}
	c.exits[v.Ticket] = v.endedAt
	c.mu.Unlock()
	own := queue.Use{Ticket: v.Ticket} // its network has been checked
	if c.tryRedis(ctx, func(ctx context.Context) error { return c.endTicket(ctx, own) }) != nil {
		c.EndLater(own)
	}
}

// EndLater leaves the ending of a ticket, waiting or admitted, to the next sync.
func (c *Cache) EndLater(ticket queue.Use) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.pendingEnds) < maxPendingEnds {
		c.pendingEnds[ticket] = true
	}
}

func (c *Cache) endPending(ctx context.Context) error {
	c.mu.Lock()
	pending := c.pendingEnds
	c.pendingEnds = map[queue.Use]bool{}
	c.mu.Unlock()
	var group errgroup.Group
	group.SetLimit(256) // calls that are under way together share a trip
	for ticket := range pending {
		group.Go(func() error {
			err := c.endTicket(ctx, ticket)
			if err != nil {
				c.EndLater(ticket)
			}
			return err
		})
	}
	return group.Wait()
}

func (c *Cache) endTicket(ctx context.Context, ticket queue.Use) error {
	if _, err := c.room.EndFrom(ctx, ticket); !errors.Is(err, queue.ErrNotFound) && !errors.Is(err, queue.ErrElsewhere) {
		return err
	}
	return nil
}
