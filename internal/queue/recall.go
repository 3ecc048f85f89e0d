package queue

import (
	"math"
	"slices"

	"github.com/google/uuid"

	"admit/client"
)

// visit makes a call that shows a ticket to its holder, and remembers its place.
func (r *Room) visit(use Use, call func() (view, error)) (view, error) {
	version := r.placeEntry(CodeOf(use.Ticket)).version.Load()
	v, err := call()
	if err == nil {
		r.remember(use, version, &v)
	}
	return v, err
}

// remember keeps a ticket's place if Redis has given a lease for it. version is its entry's from before the call.
func (r *Room) remember(use Use, version uint32, v *view) {
	places, s := &r.queue.places, v.summary
	if v.Lease <= 0 || !places.live.Load() {
		return
	}
	lane := slices.Index(s.generation.lanes, v.Lane)
	if lane < 0 || v.Job != s.generation.settings.HoldsJobs() || v.Tries > 0 || v.RetryAt > 0 || v.Subject != "" || v.Callback != nil || v.Halt != nil && !v.Pooled {
		return // there is more to tell of it than a place holds
	}
	p := place{
		check: places.check(use, s.era), score: v.Score, until: uint32((s.now + v.Lease) / 1000),
		best: int32(v.best()), cost: int32(v.Cost), poll: uint16(math.Ceil(float64(v.Poll))), lane: uint8(lane), pooled: v.Pooled,
	}
	v.Best = new(int(r.placeEntry(CodeOf(use.Ticket)).put(p, version)))
}

// best returns the lowest position that the ticket has been shown, this time included, less the room's overtakes.
func (v *view) best() int {
	best := math.MaxInt32
	if v.Position > 0 {
		best = v.Position - v.summary.Overtakes
	}
	if v.Best != nil {
		best = min(best, *v.Best)
	}
	return best
}

// IsFarBack reports whether this process remembers a ticket as far back in the line.
func (r *Room) IsFarBack(id uuid.UUID) bool {
	_, known := r.placeEntry(CodeOf(id)).get()
	return known
}

// recall shows a ticket that is far back without asking Redis, or reports that it cannot.
func (r *Room) recall(use Use, v *view) bool {
	places, now := &r.queue.places, fromTime(r.Now())
	entry := r.placeEntry(CodeOf(use.Ticket))
	version := entry.version.Load()
	p, ok := entry.get()
	leaseEnds := millis(p.until) * 1000
	if !ok || now >= leaseEnds {
		return false
	}
	line, drift := r.snapshot(now)
	if line == nil {
		return false
	}
	s := line.summary
	if p.check != places.check(use, s.era) || s.SubjectRecords > 0 || s.Halt.Unknowable == client.ReasonClosed {
		return false
	}
	*v = view{
		State: client.Waiting, Score: p.score, Cost: int(p.cost), Lane: s.generation.lanes[p.lane],
		Poll: millis(p.poll), Job: s.generation.settings.HoldsJobs(), summary: s,
	}
	lastInLease := now+v.Poll >= leaseEnds
	if p.pooled || s.OpensAt > 0 && !s.Presale {
		opening := s.opening(v.Lane)
		if lastInLease && leaseEnds+1000 < opening { // a lease that reaches the opening would get no longer
			r.renewSoon(use)
		}
		if s.Presale && s.Halt.Unknowable != client.ReasonSoldOut {
			v.Halt = &halt{Unknowable: client.ReasonEarly}
		}
		return now < opening
	}
	v.Position, v.Gaps, ok = line.locate(p.score)
	if !ok || v.Position-int(drift) <= exactPlaces || float64(drift) > maxDrift*float64(v.Position) {
		return false
	}
	if v.Score > s.Reserved.Last {
		v.Position += s.Reserved.Count
	}
	// Redis has to hear of one whose turn may come before their next read but one.
	if soonest := millis(float64(v.Position) / s.Rate); s.Halt.Unknowable == "" && soonest < 2*v.Poll && millis(v.outlook(&s.room).Low) < 2*v.Poll {
		return false
	}
	v.Best = new(int(p.best))
	if best := int32(v.best()); best < p.best {
		p.best = best
		entry.put(p, version)
	}
	if lastInLease {
		r.renewSoon(use)
	}
	return true
}

// forget drops what is remembered of tickets that have changed and, with all, the room's snapshot.
func (r *Room) forget(codes []Code, all bool) {
	if !r.queue.places.live.Load() {
		return
	}
	for _, code := range codes {
		r.placeEntry(code).forget()
	}
	if all {
		r.snapshots.changes.Add(wholeRoom)
	}
}
