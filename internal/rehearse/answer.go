package rehearse

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"admit/internal/queue"
)

const (
	// A run that is cut off sooner, or before one visit is over, has not seen the room at work.
	shortestRun = 10 * time.Second
	// Nobody minds a wait under this.
	negligibleWait = 2 * time.Second
)

// answer is what a planner wants to know of a run.
type answer struct {
	crowd, in int
	// left counts those who would have gone on waiting when the run ended.
	left int
	// seen is over those who got in, and all adds those who were left, with their waits projected.
	seen, all waitSummary
	// clears is how long after the opening the line is gone. It and all mean nothing if endless is set.
	clears  time.Duration
	endless bool
	limit   queue.Limit
	// tooShort says why the run cannot be judged, or is empty.
	tooShort string
}

type waitSummary struct{ typical, longest time.Duration }

func summarise(waits []time.Duration) waitSummary {
	if len(waits) == 0 {
		return waitSummary{}
	}
	slices.Sort(waits)
	return waitSummary{waits[len(waits)/2], waits[len(waits)-1]}
}

func (o *observations) length() time.Duration { return o.last().at.Sub(o.start) }

func (o *observations) answer() *answer {
	a := &answer{crowd: len(o.people), limit: o.limit(), tooShort: o.tooShort()}
	opens, sent := o.start.Add(o.opening()), map[int]time.Time{}
	for _, job := range o.jobs {
		sent[job.person] = job.from
	}
	var waits, ages []time.Duration
	for _, p := range o.people {
		since := func(t time.Time) time.Duration { return max(0, min(t.Sub(p.joining.from), t.Sub(opens))) }
		switch turn := cmp.Or(p.turn, sent[p.number], p.inside.from); {
		case p.fate == served:
			if a.in++; p.kind != sleeping || !p.maybeAbsent { // a sleeper's wait is their own doing
				waits = append(waits, since(turn))
			}
		case p.fate == stillWaiting && p.stays():
			ages = append(ages, since(o.last().at))
		}
	}
	a.seen, a.left = summarise(waits), len(ages)
	if a.left == 0 {
		a.all, a.clears = a.seen, max(0, o.cleared().Sub(opens))
		return a
	}
	rest, known := o.rest(a)
	stopped := min(rest, seconds(o.last().HeldMillis/1000)) // until a quota renews, nobody moves
	for i, age := range ages {
		waits = append(waits, age+stopped+time.Duration(float64(rest-stopped)*float64(i+1)/float64(a.left)))
	}
	a.all, a.clears, a.endless = summarise(waits), max(0, o.length()-o.opening())+rest, !known
	return a
}

// limit returns what ended the line's progress, or else what held people back for the longest in all.
func (o *observations) limit() queue.Limit {
	if last := o.last().Limit; last == queue.LimitStock || last == queue.LimitQuota {
		return last
	}
	waited := map[queue.Limit]int{queue.LimitNothing: 0}
	for _, s := range o.samples {
		if s.Limit != queue.LimitOpening && s.Limit != queue.LimitNoWorker && s.Waiting > s.Away {
			waited[s.Limit] += s.Waiting - s.Away
		}
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(waited)), func(a, b queue.Limit) int { return cmp.Compare(waited[a], waited[b]) })
}

// cleared returns when the line was next empty after it had been longest.
func (o *observations) cleared() time.Time {
	present := func(s sample) int { return s.Waiting - s.Away }
	peak := o.most(present)
	for _, s := range o.samples[slices.IndexFunc(o.samples, func(s sample) bool { return present(s) >= peak }):] {
		if present(s) <= 0 {
			return s.at
		}
	}
	return o.last().at
}

// rest projects how much longer those who were left would have taken to get in.
func (o *observations) rest(a *answer) (_ time.Duration, known bool) {
	last, pace := o.last(), o.pace()
	switch a.limit {
	case queue.LimitStock:
		return 0, false
	case queue.LimitQuota:
		if last.ClearSeconds == nil || last.Limit != queue.LimitQuota {
			return 0, false
		}
		return seconds(*last.ClearSeconds), true
	case queue.LimitAdaptive, queue.LimitPerSubject: // no one setting gives their pace
		earlier := o.samples[len(o.samples)*3/4]
		pace = float64(last.Totals.Admitted-earlier.Totals.Admitted) / last.at.Sub(earlier.at).Seconds()
	}
	return seconds(min(float64(a.left)/pace, 1e9)), pace > 0
}

func (o *observations) count(how fate) (count int) {
	for i := range o.people {
		if o.people[i].fate == how {
			count++
		}
	}
	return count
}

func (o *observations) tooShort() string {
	absent := o.count(notYetCome)
	switch open := o.length() - o.opening(); {
	case o.finished:
	case absent > len(o.people)/10:
		return fmt.Sprintf("%s of the %s had yet to come", comma(absent), o.who())
	case open < max(shortestRun, o.Visit):
		return fmt.Sprintf("the room has to be open for at least %s to show its pace", queue.Roughly(max(shortestRun, o.Visit)))
	}
	return ""
}
