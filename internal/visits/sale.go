package visits

import (
	"context"
	"maps"
)

// Sell takes a visit's purchase off the room's stock: once, and as soon as Redis can be reached.
func (c *Cache) Sell(ctx context.Context, v *Visit, units int) {
	name := v.Name()
	if c.tryRedis(ctx, func(ctx context.Context) error { return c.room.Sell(ctx, name, units) }) == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pendingSales[name] = units
}

func (c *Cache) sellPending(ctx context.Context) error {
	c.mu.Lock()
	pending := maps.Clone(c.pendingSales)
	c.mu.Unlock()
	for name, units := range pending {
		if err := c.room.Sell(ctx, name, units); err != nil {
			return err
		}
		c.mu.Lock()
		delete(c.pendingSales, name)
		c.mu.Unlock()
	}
	return nil
}
