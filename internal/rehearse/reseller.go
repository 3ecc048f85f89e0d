package rehearse

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"
)

const maxResellers, maxCopies = 10_000, 250

// jars returns the resellers' cookie jars. Each is a patient person, and shares an address with the others of its reseller.
func (p *plan) jars(random *rand.Rand) []person {
	jars := make([]person, p.Resellers*p.Jars)
	for i := range jars {
		jars[i] = person{number: p.Visitors + i, reseller: 1 + i%p.Resellers, comes: p.randomArrival(random), fate: notYetCome}
		p.randomVisit(random, &jars[i])
	}
	return jars
}

// address gives each person, reseller and copy of a pass its own. The last two also have a network to themselves.
func (p *person) address() netip.Addr {
	switch {
	case p.copy > 0:
		return netip.AddrFrom4([4]byte{172, 16, byte(p.copy), 1})
	case p.reseller > 0:
		return netip.AddrFrom4([4]byte{100, 64 + byte(p.reseller>>8), byte(p.reseller), 1})
	}
	return netip.AddrFrom4([4]byte{10, byte(p.number >> 16), byte(p.number >> 8), byte(p.number)})
}

// sharePass tries a jar's pass from other networks, and notes how many got in.
func (c *crowd) sharePass(ctx context.Context, p *person) {
	for n := 1; n <= c.SharedPasses; n++ {
		other := person{number: p.number, copy: n, cookies: slices.Clone(p.cookies), ticketed: true, pages: 2}
		if r, err := c.follow(ctx, &other, c.entrance); err == nil && r.inside {
			p.copiesIn++
		}
	}
}

// judgeFairness reports the resellers' share of the first turns, which are as many as a third of the people.
func (o *observations) judgeFairness() (outcome, string) {
	served := slices.DeleteFunc(slices.Clone(o.people), func(p person) bool { return p.turn.IsZero() })
	slices.SortFunc(served, func(a, b person) int { return a.turn.Compare(b.turn) })
	first := served[:min(len(served), max(1, o.Visitors/3))]
	if len(first) == 0 {
		return notExercised, "Nobody got in."
	}
	won, jars := 0, o.Resellers*o.Jars
	for _, p := range first {
		won += min(p.reseller, 1)
	}
	evidence := fmt.Sprintf("Resellers had %s of %s tickets (%.1f%%), and got %d of the first %s turns (%.1f%%).",
		comma(jars), comma(len(o.people)), 100*float64(jars)/float64(len(o.people)),
		won, comma(len(first)), 100*float64(won)/float64(len(first)))

	// No reseller may have more than its places ahead of someone who was in the draw and stayed present.
	var lastDrawn time.Time
	ahead, maxAhead, passes, copies, widest := map[int]int{}, 0, 0, 0, 0
	for _, p := range served {
		if p.reseller == 0 && p.drawn && !p.maybeAbsent {
			lastDrawn = p.turn
		}
	}
	for _, p := range served {
		if p.reseller > 0 {
			passes, copies, widest = passes+1, copies+p.copiesIn, max(widest, p.copiesIn)
		}
		if p.reseller > 0 && p.drawn && p.turn.Before(lastDrawn) {
			ahead[p.reseller]++
			maxAhead = max(maxAhead, ahead[p.reseller])
		}
	}
	if o.SharedPasses > 0 {
		evidence += fmt.Sprintf(" Of %d copies of their passes, %d got in.", passes*o.SharedPasses, copies)
	}
	isKept := maxAhead <= o.room.PlacesPerAddress && widest < o.room.NetworksPerVisit
	switch {
	case isKept && o.room.OpensAt.IsZero():
		return notExercised, evidence + " The room has no opens_at, and without a draw an address keeps every place that it takes."
	case isKept && lastDrawn.IsZero():
		return notExercised, evidence + " Nobody from the draw got in."
	}
	return judged(isKept), evidence
}
