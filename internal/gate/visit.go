package gate

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"admit/client"
	"admit/internal/queue"
	"admit/pass"
)

// visit is a verified pass, and what this process knows of its slot. Times are Unix nanoseconds.
type visit struct {
	pass.Claims
	token  string
	ticket uuid.UUID
	// began is Admitted, or the exact time once Redis has told it.
	began atomic.Int64
	// until is how long the slot is known to be held.
	until atomic.Int64
	// ended is zero while the visit is not known to be over.
	ended atomic.Int64
	// seen is the last request, and told the last that Redis knows of.
	seen, told atomic.Int64
	// successor is the pass that has replaced this one, kept for a client that goes on sending the old.
	successor atomic.Pointer[visit]
}

func newVisit(token string, claims pass.Claims, ticket uuid.UUID) *visit {
	v := &visit{Claims: claims, token: token, ticket: ticket}
	v.began.Store(claims.Admitted.UnixNano())
	return v
}

// visitOf returns the visit of a genuine pass for this room and epoch, expired or not. Otherwise it returns nil.
func (room *room) visitOf(token string, now time.Time) *visit {
	v, known := room.visits.Load(token)
	if !known {
		claims, err := room.gate.Queue.Passes().Verify(token, room.Name, now)
		ticket, notID := uuid.Parse(claims.Ticket)
		if errors.Is(err, pass.ErrInvalid) || notID != nil {
			return nil
		}
		token = string([]byte(token)) // or it would keep the whole Cookie header alive
		v, _ = room.visits.LoadOrStore(token, newVisit(token, claims, ticket))
	}
	if v.Epoch != room.Epoch() {
		return nil
	}
	return v
}

// isOn reports whether a visit goes on, and counts the request as activity.
func (room *room) isOn(ctx context.Context, v *visit, now time.Time) bool {
	if v.ended.Load() != 0 || !now.Before(v.Expires) {
		return false
	}
	// Near the slot's end, the next sync could come too late to renew it.
	margin := min(room.Settings().Session.Std()/2, 4*syncEvery)
	if now.Add(margin).UnixNano() >= v.until.Load() && !room.confirm(ctx, v, now) {
		return false
	}
	v.seen.Store(now.UnixNano())
	return true
}

// confirm asks Redis about a visit, which also claims its turn. Without an answer the signature has to do.
func (room *room) confirm(ctx context.Context, v *visit, now time.Time) bool {
	var ticket *queue.Ticket
	err := room.ask(ctx, func(ctx context.Context) (err error) {
		ticket, err = room.Read(ctx, v.ticket, true)
		return err
	})
	switch {
	case err == nil && ticket.State == client.Admitted && ticket.AdmittedAt.Unix() == v.Admitted.Unix():
		v.hold(ticket, now)
	case err == nil && ticket.State == client.Done:
		v.ended.Store(ticket.Until.UnixNano())
	case err == nil || errors.Is(err, queue.ErrNotFound): // the turn was not claimed in time
		v.ended.Store(min(now.UnixNano(), v.Admitted.Add(room.Settings().ClaimWithin.Std()).UnixNano()))
	case !room.revoke(v):
		v.until.Store(now.Add(room.Settings().Session.Std()).UnixNano())
	}
	return v.ended.Load() == 0
}

// hold notes that Redis has just renewed the visit.
func (v *visit) hold(ticket *queue.Ticket, now time.Time) {
	v.began.Store(ticket.AdmittedAt.UnixNano())
	v.until.Store(ticket.Until.UnixNano())
	v.told.Store(now.UnixNano())
}

// begin signs the pass of an admitted ticket. One that is not claimed is not remembered, so its return claims it.
func (room *room) begin(ticket *queue.Ticket, claimed bool, now time.Time) (*visit, error) {
	v, err := room.sign(ticket.UUID, ticket.AdmittedAt, now)
	if err == nil && claimed {
		v.hold(ticket, now)
		room.visits.Store(v.token, v)
	}
	return v, err
}

func (room *room) sign(ticket uuid.UUID, began, now time.Time) (*visit, error) {
	claims := pass.Claims{Ticket: ticket.String(), Room: room.Name, Epoch: room.Epoch(), Admitted: began, Expires: room.expiry(began, now)}
	token, err := room.gate.Queue.Passes().Sign(claims, now)
	return newVisit(token, claims, ticket), err
}

// expiry is when a pass that is signed now expires, rounded as the token rounds it.
func (room *room) expiry(began, now time.Time) time.Time {
	settings := room.Settings()
	session := min(settings.Session.Std(), pass.KeyPeriod-2*time.Minute)
	return pass.Expiry(now, began, session, settings.MaxVisit.Std()).Add(time.Second - 1).Truncate(time.Second)
}

// renewed returns the pass that a visitor should hold from now on: the same, unless it has less than need left.
func (room *room) renewed(v *visit, need time.Duration, now time.Time) *visit {
	newest := v
	if successor := v.successor.Load(); successor != nil {
		newest = successor
	}
	began := v.began.Load()
	if newest.Expires.Sub(now) >= min(need, pass.KeyPeriod/2) || !room.expiry(time.Unix(0, began), now).After(newest.Expires) {
		return newest
	}
	next, err := room.sign(v.ticket, time.Unix(0, began), now)
	if err != nil {
		return newest
	}
	next.until.Store(v.until.Load())
	next.told.Store(v.told.Load())
	next, _ = room.visits.LoadOrStore(next.token, next)
	v.successor.Store(next)
	return next
}

// inGrace reports whether a visit has only just ended. One that was ended on purpose has grace for its finish route alone.
func (room *room) inGrace(ctx context.Context, v *visit, finish bool, now time.Time) bool {
	grace := room.gate.site.Load().Grace.Std()
	recent := func() bool {
		ended := v.Expires
		if at := v.ended.Load(); at != 0 && at < ended.UnixNano() {
			ended = time.Unix(0, at)
		}
		return now.Before(ended.Add(grace))
	}
	if !recent() {
		return false
	}
	_ = room.ask(ctx, room.hearExits) // without news, what was heard before has to do
	return !room.revoke(v) || finish && recent()
}
