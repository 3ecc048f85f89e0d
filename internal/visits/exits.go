package visits

import (
	"context"
	"maps"
	"time"

	"github.com/google/uuid"
)

// readExits learns of the visits that were ended on purpose, on any node.
func (c *Cache) readExits(ctx context.Context) error {
	c.mu.Lock()
	since := c.exitsCursor
	c.mu.Unlock()
	news, err := c.room.Exits(ctx, since)
	if err != nil {
		return err
	}
	inChunks(&c.mu, maps.All(news.Ended), func(ticket uuid.UUID, at time.Time) { c.exits[ticket] = at })
	c.mu.Lock()
	defer c.mu.Unlock()
	c.exitsCursor, c.voidBefore = news.Next, news.VoidBefore
	return nil
}

// revoke ends a visit here if it was ended on purpose, and reports whether it was. It needs the lock.
func (c *Cache) revoke(v *Visit) bool {
	at := c.exits[v.Ticket]
	if !at.After(v.began) { // an earlier visit of the same ticket, if any
		at = c.voidBefore
	}
	if !at.After(v.began) {
		return false
	}
	v.end(at)
	return true
}

// forgetExits drops the exits whose passes have all expired, and had their grace.
func (c *Cache) forgetExits(now time.Time) {
	oldest := now.Add(-c.room.Settings().Session.Std() - 2*time.Minute - c.grace())
	inChunks(&c.mu, maps.All(c.exits), func(ticket uuid.UUID, at time.Time) {
		if at.Before(oldest) {
			delete(c.exits, ticket)
		}
	})
}
