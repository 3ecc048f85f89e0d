package bucket

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"
)

// split divides a request whose counters lie in two partitions. The caller's own part comes first,
// since a charge that is then undone there delays nobody else; but shadow rules alone come last.
func (r *request) split(p *plan) (first, second *request) {
	first, second = &request{cost: r.cost}, &request{cost: r.cost}
	for _, s := range r.slots {
		part := second
		if s.Key == p.spreadKey {
			part = first
		}
		part.partition, part.slots = p.partition(s.Key, s.id), append(part.slots, s)
	}
	if first.onlyShadows() {
		return second, first
	}
	return first, second
}

func (r *request) onlyShadows() bool {
	return !slices.ContainsFunc(r.slots, func(s slot) bool { return !s.Shadow })
}

// decideSplit decides a call in one partition and then in the other, and undoes the first charge if the second is refused.
func (l *Limiter) decideSplit(ctx context.Context, p *plan, r *request, now time.Time) Decision {
	first, second := r.split(p)
	var degraded bool
	if !l.recall(second, now) {
		d := l.decide(ctx, p, first, now)
		if degraded = d.Degraded; d.Allowed {
			d = l.decide(ctx, p, second, now)
			if degraded = degraded || d.Degraded && !second.onlyShadows(); !d.Allowed {
				l.undo(ctx, p, first)
			}
		}
	}
	r.parts, r.slots = []*request{first, second}, slices.Concat(first.slots, second.slots)
	r.answered, r.at = first.answered && second.answered, max(first.at, second.at)
	decision := r.decision()
	decision.Degraded = degraded
	return decision
}

// undo takes back what Redis charged for a request. If it fails the charge stands, which errs towards refusing.
func (l *Limiter) undo(ctx context.Context, p *plan, r *request) {
	for _, b := range r.bills() {
		_, _ = l.partitions[b.Partition].adjust(context.WithoutCancel(ctx), uuid.NewString(), 2*l.timeout, 0, b.corrections(p, r.cost))
	}
}
