package queue

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"

	"admit/client"
	"admit/pass"
)

// Ticket is a ticket as its holder sees it, and what a front end needs beyond that.
type Ticket struct {
	client.Ticket
	UUID uuid.UUID `json:"-"`
	// Job tells a job from a visitor.
	Job bool `json:"-"`
	// Repeat says that a join found its ticket already there.
	Repeat bool `json:"-"`
	// ResultSize is how many bytes its result takes.
	ResultSize int64 `json:"-"`
	// AdmittedAt is when the ticket last had its turn.
	AdmittedAt time.Time `json:"-"`
	// Until is when an admitted visitor's slot ends unless it is renewed, or when a final ticket ended.
	Until time.Time `json:"-"`
	// VisitEnds is when an admitted visitor's slot ends, however often it is renewed.
	VisitEnds time.Time `json:"-"`
	// Shown is the position for a page. It does not rise when someone ahead comes back, but only when a newcomer passes.
	Shown int `json:"-"`
	// Overtakes counts the room's newcomers who have passed someone, so Shown less Overtakes should never rise.
	Overtakes int `json:"-"`

	joined millis
}

// PollAfter is when to read the ticket again, or zero if it is final.
func (t *Ticket) PollAfter() time.Duration {
	return time.Duration(t.PollAfterSeconds * float64(time.Second))
}

type readCall struct {
	ID      rawID   `msgpack:"id"`
	From    Address `msgpack:"from"`
	Claim   bool    `msgpack:"claim"`
	Caller  string  `msgpack:"caller"`
	Expired millis  `msgpack:"expired"`
}

// Read returns a ticket, and counts its holder as present. With claim, an admitted visitor takes up
// or renews their slot, and the ticket carries a pass.
func (r *Room) Read(ctx context.Context, id uuid.UUID, claim bool) (*Ticket, error) {
	return r.ReadFrom(ctx, Use{Ticket: id}, claim)
}

// ReadFrom is Read for a holder whose address is known. It fails with ErrElsewhere from one network too many.
func (r *Room) ReadFrom(ctx context.Context, use Use, claim bool) (*Ticket, error) {
	var v view
	if !r.recall(use, &v) {
		var err error
		if v, err = r.visit(use, func() (view, error) {
			return r.reads.Do(ctx, readCall{ID: toRaw(use.Ticket), From: use.From, Claim: claim})
		}); err != nil {
			return nil, err
		}
	}
	return r.ticket(ctx, use.Ticket, &v, claim)
}

// Revive is ReadFrom with claim, for the holder of a pass that has expired. It finds the ticket only if
// the pass would still be good without the outages since the visit began.
func (r *Room) Revive(ctx context.Context, use Use, expired time.Time) (*Ticket, error) {
	v, err := r.reads.Do(ctx, readCall{ID: toRaw(use.Ticket), From: use.From, Claim: true, Expired: fromTime(expired)})
	if err != nil {
		return nil, err
	}
	return r.ticket(ctx, use.Ticket, &v, false)
}

// End cancels a ticket that has not begun, or ends a visit. It returns the ticket as it then
// stands, which for a running job or a final ticket is as it was.
func (r *Room) End(ctx context.Context, id uuid.UUID) (*Ticket, error) {
	return r.EndFrom(ctx, Use{Ticket: id})
}

// EndFrom is to End as ReadFrom is to Read.
func (r *Room) EndFrom(ctx context.Context, use Use) (*Ticket, error) {
	v, err := r.leaves.Do(ctx, readCall{ID: toRaw(use.Ticket), From: use.From})
	if err != nil {
		return nil, err
	}
	return r.ticket(ctx, use.Ticket, &v, false)
}

// ticket completes a view with what the scripts leave out: the URL, the challenge, the result and the pass.
func (r *Room) ticket(ctx context.Context, id uuid.UUID, v *view, withPass bool) (*Ticket, error) {
	if v.State == "" {
		return nil, cmp.Or(r.refusal(v), ErrNotFound)
	}
	r.addOwnQuota(ctx, v)
	t := &Ticket{
		Ticket: r.describe(v), UUID: id, joined: v.Joined,
		Job: v.Job, Repeat: v.Repeated, ResultSize: v.Stored, AdmittedAt: v.Turn.time(), Until: v.Due.time(), VisitEnds: v.Ends.time(),
	}
	if v.Position > 0 {
		t.Shown, t.Overtakes = v.best()+v.summary.Overtakes, v.summary.Overtakes
	}
	t.ID, t.Challenge = id.String(), r.challenge(id, v, &t.Ticket)
	t.URL = "/v1/rooms/" + r.Name + "/tickets/" + t.ID
	var err error
	switch {
	case v.Stored > 0:
		if t.Result, err = r.answer(ctx, "results", CodeOf(id)); t.Result == nil {
			err = cmp.Or(err, ErrNotFound) // forgotten this very moment
		}
	case withPass && !v.Job && v.State == client.Admitted:
		t.Pass, err = r.SignPass(pass.Claims{
			Ticket: t.ID, Room: r.Name, Epoch: r.Epoch(), Admitted: t.AdmittedAt, Expires: t.Until,
		}, r.Now())
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}
