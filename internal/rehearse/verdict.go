package rehearse

import (
	"fmt"
	"slices"
	"time"

	"admit/internal/promise"
)

// outcome is what a run says of a promise.
type outcome string

const (
	kept         outcome = "kept"
	broken       outcome = "broken"
	notExercised outcome = "not exercised"
)

type verdict struct {
	Promise  string
	Outcome  outcome
	Evidence string
}

func judged(isKept bool) outcome {
	if isKept {
		return kept
	}
	return broken
}

func orNone(count int) string {
	if count == 0 {
		return "none"
	}
	return comma(count)
}

func (o *observations) verdicts() (all []verdict) {
	for _, p := range []struct {
		name  string
		judge func() (outcome, string)
	}{
		{"Never too fast", o.judgeRate}, {"Never over the cap", o.judgeCap}, {"Never idle", o.judgeDrain},
		{"In order", o.judgeOrder}, {"Nothing is lost", o.judgeNothingLost}, {"An honest estimate", o.judgeEstimate},
		{"Bounded", o.judgeBounds},
	} {
		outcome, evidence := p.judge()
		all = append(all, verdict{p.name, outcome, evidence})
	}
	if o.Resellers > 0 {
		outcome, evidence := o.judgeFairness()
		all = append(all, verdict{"A fair sale", outcome, evidence})
	}
	return all
}

func (o *observations) last() sample { return o.samples[len(o.samples)-1] }

func (o *observations) most(of func(sample) int) (most int) {
	for _, s := range o.samples {
		most = max(most, of(s))
	}
	return most
}

// judgeRate takes a job's time from the upstream, and a visitor's from their turn.
func (o *observations) judgeRate() (outcome, string) {
	var sends []promise.Send
	for _, job := range o.jobs {
		sends = append(sends, promise.Send{At: job.from, Cost: 1})
	}
	for _, p := range o.people {
		if !o.room.HoldsJobs() && !p.turn.IsZero() {
			sends = append(sends, promise.Send{At: p.turn, Cost: 1})
		}
	}
	if len(sends) <= o.room.Burst {
		return notExercised, fmt.Sprintf("Only %d got in, which the burst allows at once.", len(sends))
	}
	busiest := func() promise.Span { return promise.Busiest(sends, o.room.Rate.PerSecond(), o.room.Burst) }
	span := busiest()
	evidence := fmt.Sprintf("All %s got in at a pace that the rate and the burst allow.", comma(len(sends)))
	if span.TooFast() {
		evidence = fmt.Sprintf("%.0f got in within %v, where the rate and the burst allow %.1f.", span.Seen, span.To.Sub(span.From).Round(time.Millisecond), span.Allowed)
	}
	if span.TooFast() && o.room.HoldsJobs() {
		sends = slices.DeleteFunc(sends, func(s promise.Send) bool { return o.stalledAt(s.At) })
		if !busiest().TooFast() {
			return notExercised, evidence + " But this machine stood still just then, and the stand-in upstream with it."
		}
	}
	return judged(!span.TooFast()), evidence
}

func (o *observations) stalledAt(at time.Time) bool {
	i, _ := slices.BinarySearchFunc(o.stalls, at, func(s period, at time.Time) int { return s.to.Add(stallAfter).Compare(at) })
	return i < len(o.stalls) && !at.Before(o.stalls[i].from)
}

func (o *observations) judgeCap() (outcome, string) {
	var stays []period
	for _, job := range o.jobs {
		stays = append(stays, job.period)
	}
	for _, p := range o.people {
		stays = append(stays, p.inside)
	}
	seen, slots := maxAtOnce(stays), o.most(func(s sample) int { return s.Active })
	evidence := fmt.Sprintf("At most %d were inside at once", max(seen, slots))
	switch limit := o.room.MaxActive; {
	case limit == 0:
		return notExercised, evidence + "; the room has no max_active."
	case max(seen, slots) < limit:
		return notExercised, fmt.Sprintf("%s, short of the cap of %d.", evidence, limit)
	default:
		return judged(max(seen, slots) == limit), fmt.Sprintf("%s, with a cap of %d.", evidence, limit)
	}
}

func maxAtOnce(stays []period) (most int) {
	var starts, ends []time.Time
	for _, stay := range stays {
		if stay.to.After(stay.from) {
			starts, ends = append(starts, stay.from), append(ends, stay.to)
		}
	}
	slices.SortFunc(starts, time.Time.Compare)
	slices.SortFunc(ends, time.Time.Compare)
	ended := 0
	for i, start := range starts {
		for !ends[ended].After(start) {
			ended++
		}
		most = max(most, i+1-ended)
	}
	return most
}

// judgeDrain looks at the times between samples in which nothing but the rate can have held the line.
func (o *observations) judgeDrain() (outcome, string) {
	var given, allowed, rounding, stalled float64
	wasFree := false
	for i := 1; i < len(o.samples); i++ {
		a, b := o.samples[i-1], o.samples[i]
		turns := min(a.rate, b.rate) * b.at.Sub(a.at).Seconds()
		free := func(s sample) bool {
			return s.Reason == "" && float64(s.Waiting-s.Away-s.Backlogged) > turns && (o.room.MaxActive == 0 || float64(s.Active+1)+turns < float64(o.room.MaxActive))
		}
		if !free(a) || !free(b) {
			wasFree = false
			continue
		}
		if !wasFree {
			rounding++ // a period may end just before a turn
		}
		wasFree = true
		given, allowed = given+float64(b.Totals.Work-a.Totals.Work), allowed+turns
		stalled += a.rate * o.stalledIn(period{a.at, b.at}).Seconds()
	}
	if o.tooShort() != "" {
		return notExercised, "The run was too short to tell."
	}
	if allowed < 20*max(1, rounding) {
		return notExercised, "People seldom waited while a slot was free, so the rate had little to do."
	}
	evidence := fmt.Sprintf("While people waited and a slot was free, it gave %.0f of the %.0f turns that the rate allows (%.1f%%).", given, allowed, 100*given/allowed)
	if short := 0.99*allowed - given - rounding; short > 0 && short <= stalled {
		return notExercised, evidence + " This machine stood still for long enough to explain that."
	}
	return judged(given+rounding >= 0.99*allowed), evidence
}

func (o *observations) stalledIn(span period) (total time.Duration) {
	i, _ := slices.BinarySearchFunc(o.stalls, span.from, func(s period, at time.Time) int { return s.to.Compare(at) })
	for ; i < len(o.stalls) && o.stalls[i].from.Before(span.to); i++ {
		total += min(o.stalls[i].to.Sub(span.from), span.to.Sub(span.from)) - max(o.stalls[i].from.Sub(span.from), 0)
	}
	return total
}
