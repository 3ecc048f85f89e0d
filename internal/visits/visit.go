package visits

import (
	"fmt"
	"time"

	"github.com/google/uuid"

	"admit/internal/queue"
	"admit/pass"
)

// state is how a visit stands. It only moves down this list.
type state uint8

const (
	unconfirmed state = iota // its pass is genuine, and has let nobody in here yet
	active                   // Redis has confirmed it, or could not be asked
	ended                    // it is known to be over, whatever its pass says
)

// Visit is a genuine pass, and what this process knows of its slot. Do not change its fields.
type Visit struct {
	Token    string
	Ticket   uuid.UUID
	Admitted time.Time // as the pass gives it
	Expires  time.Time

	epoch int64

	// The cache's lock guards the rest.
	slot
	lastRequest time.Time
	networks    networks
	// successor is the pass that has replaced this one, kept for a client that goes on sending the old.
	successor *Visit
}

// slot is the part of a visit that a renewed pass inherits.
//
// Its times have no monotonic reading, which would not follow corrections to the room's clock.
type slot struct {
	state state
	// began is Admitted, or the exact time once Redis has told it.
	began time.Time
	// extension is the time by which outages have put off the visit's latest end.
	extension time.Duration
	// validUntil is when the slot is assumed to end.
	validUntil time.Time
	// reported is when Redis last heard of the visit from here. It is zero if it never has.
	reported time.Time
	endedAt  time.Time
}

func newVisit(token string, ticket uuid.UUID, claims pass.Claims, s slot) *Visit {
	return &Visit{Token: token, Ticket: ticket, Expires: claims.Expires, epoch: claims.Epoch, Admitted: claims.Admitted, slot: s}
}

// Name is the same for all the passes of one turn, and for no other. It grants nothing.
func (v *Visit) Name() string { return fmt.Sprintf("%v@%d", queue.CodeOf(v.Ticket), v.Admitted.Unix()) }

// expired reports whether the pass has expired by the given time.
func (v *Visit) expired(at time.Time) bool { return !at.Before(v.Expires) }

// current reports whether a visit goes on, for all that is known here.
func (v *Visit) current(now time.Time) bool { return v.state != ended && !v.expired(now) }

// latestEnd is when a visit ends, however busy it is.
func (c *Cache) latestEnd(s *slot) time.Time {
	return s.began.Add(c.room.Settings().MaxVisit.Std() + s.extension)
}

// slotOf returns the slot of an admitted ticket.
func (c *Cache) slotOf(ticket *queue.Ticket) slot {
	s := slot{began: ticket.AdmittedAt}
	s.extension = max(0, ticket.VisitEnds.Sub(c.latestEnd(&s))).Round(time.Millisecond)
	return s
}

// assumeUntil assumes that the slot lasts until the given time. It does not bring back a visit that has ended.
func (s *slot) assumeUntil(until time.Time) {
	s.state, s.validUntil = max(s.state, active), until.Round(0)
}

// extend notes that Redis has just renewed the slot.
func (s *slot) extend(until, now time.Time) {
	s.assumeUntil(until)
	s.reported = now.Round(0)
}

func (s *slot) end(at time.Time) { s.state, s.endedAt = ended, at.Round(0) }

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
