package visits

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/google/uuid"

	"admit/client"
	"admit/internal/queue"
	"admit/pass"
)

// Lookup returns the visit of a genuine pass for this room and epoch, expired or not. Otherwise it returns nil.
func (c *Cache) Lookup(token string, now time.Time) *Visit {
	c.mu.Lock()
	v := c.visits[token]
	c.mu.Unlock()
	if v == nil {
		v = c.verify(token, now)
	}
	if v == nil || v.epoch != c.room.Epoch() {
		return nil
	}
	return v
}

func (c *Cache) verify(token string, now time.Time) *Visit {
	claims, err := c.room.VerifyPass(token, now)
	ticket, notID := uuid.Parse(claims.Ticket)
	if errors.Is(err, pass.ErrInvalid) || notID != nil {
		return nil
	}
	token = strings.Clone(token) // or it would keep the whole Cookie header alive
	v := newVisit(token, ticket, claims, slot{began: claims.Admitted})
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.add(v)
}

// add caches a visit, or returns the one that another request has cached first. It needs the lock.
func (c *Cache) add(v *Visit) *Visit {
	if first := c.visits[v.Token]; first != nil {
		return first
	}
	c.visits[v.Token] = v
	return v
}

// Current reports whether a visit goes on, without asking Redis or counting as activity.
func (c *Cache) Current(v *Visit, now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return v.current(now)
}

// Access is what a pass gets a request.
type Access int

// The kinds of access.
const (
	Over      Access = iota // its visit has ended
	Allowed                 // its visit goes on
	Elsewhere               // it is in use from too many other networks
)

// Allow judges a request that shows a visit's pass, and counts it as activity if it is allowed.
func (c *Cache) Allow(ctx context.Context, v *Visit, from queue.Address, now time.Time) Access {
	// Near the slot's end, the next sync could come too late to renew it.
	margin := min(c.room.Settings().Session.Std()/2, 4*SyncEvery)
	c.mu.Lock()
	over := v.state == ended
	cached := v.current(now) && now.Add(margin).Before(v.validUntil) && v.networks.use(from, now)
	if cached {
		v.lastRequest = now
	}
	c.mu.Unlock()
	switch {
	case cached:
		return Allowed
	case over:
		return Over
	}
	return c.confirm(ctx, v, from, now)
}

// confirm asks Redis about a visit, which also claims its turn. Without an answer, a valid signature is enough.
// An expired pass is still good if outages have extended its visit, which only Redis knows.
func (c *Cache) confirm(ctx context.Context, v *Visit, from queue.Address, now time.Time) Access {
	var ticket *queue.Ticket
	use := queue.Use{Ticket: v.Ticket, From: from}
	err := c.tryRedis(ctx, func(ctx context.Context) (err error) {
		if v.expired(now) {
			ticket, err = c.room.Revive(ctx, use, v.Expires)
		} else {
			ticket, err = c.room.ReadFrom(ctx, use, true)
		}
		return err
	})
	settings := c.room.Settings()
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case errors.Is(err, queue.ErrElsewhere):
		v.networks.drop(from)
		return Elsewhere
	case err == nil && ticket.State == client.Admitted && ticket.AdmittedAt.Unix() == v.Admitted.Unix():
		told := c.slotOf(ticket)
		v.began, v.extension = told.began, told.extension
		v.extend(ticket.Until, now)
	case err == nil && ticket.State == client.Done:
		v.end(ticket.Until)
	case v.expired(now):
		if err == nil || errors.Is(err, queue.ErrNotFound) {
			v.end(v.Expires)
		}
		return Over
	case err == nil || errors.Is(err, queue.ErrNotFound): // the turn was not claimed in time
		v.end(earlier(now, v.Admitted.Add(settings.ClaimWithin.Std())))
	case c.revoke(v):
	case !v.networks.hasSpace(from, settings.NetworksPerVisit, now):
		return Elsewhere
	default:
		v.assumeUntil(now.Add(settings.Session.Std()))
	}
	if v.state == ended {
		return Over
	}
	v.lastRequest = now
	v.networks.allow(from, now)
	v.networks.use(from, now)
	return Allowed
}

// InGrace reports whether a visit has only just ended. One that was ended on purpose has grace
// for its finish route alone, unless a draw ended it, and finish says that the request is for that route.
func (c *Cache) InGrace(ctx context.Context, v *Visit, from queue.Address, finish bool, now time.Time) bool {
	since := now.Add(-c.grace())
	recent := func() bool { return !v.expired(since) && (v.state != ended || v.endedAt.After(since)) }
	c.mu.Lock()
	possible := recent()
	c.mu.Unlock()
	if !possible {
		return false
	}
	// If Redis does not answer, the exits that were read before decide.
	var ticket *queue.Ticket
	err := c.tryRedis(ctx, func(ctx context.Context) (err error) {
		ticket, err = c.room.ReadFrom(ctx, queue.Use{Ticket: v.Ticket, From: from}, false)
		return errors.Join(err, c.readExits(ctx))
	})
	if errors.Is(err, queue.ErrElsewhere) || ticket != nil && ticket.Reason == client.ReasonBlocked {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	revoked := c.revoke(v)
	byDraw := v.began.Before(c.voidBefore) && !v.endedAt.Before(c.voidBefore)
	return !revoked || (finish || byDraw) && recent()
}
