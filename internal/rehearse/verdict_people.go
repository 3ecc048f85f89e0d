package rehearse

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"admit/internal/promise"
	"admit/internal/queue"
)

const (
	// estimateGoal is the loosest of the estimate's goals, since a rehearsal mixes all their cases.
	estimateGoal = 0.2
	// Shorter waits are not judged, nor are fewer.
	shortestWait, fewestWaits = 10, 30
)

// judgeOrder looks for anyone who was passed by somebody of their flow who certainly came later.
func (o *observations) judgeOrder() (outcome, string) {
	flows, compared, passed := map[string][]person{}, 0, 0
	for _, p := range o.people {
		if p.drawn {
			p.joining = period{o.start, o.start.Add(o.opening())} // the draw orders them, ahead of all others
		}
		ownFlow := o.bySubject() && p.tenant == ""
		if !p.turn.IsZero() && !p.maybeAbsent && !ownFlow {
			flows[p.lane+p.tenant] = append(flows[p.lane+p.tenant], p)
		}
	}
	waited := false
	for _, flow := range flows {
		byReply := slices.SortedFunc(slices.Values(flow), func(a, b person) int { return a.joining.to.Compare(b.joining.to) })
		slices.SortFunc(flow, func(a, b person) int { return a.joining.from.Compare(b.joining.from) })
		var latest time.Time // of the turns of all who had their ticket before this person asked
		for _, p := range flow {
			for ; len(byReply) > 0 && byReply[0].joining.to.Before(p.joining.from); byReply = byReply[1:] {
				if byReply[0].turn.After(latest) {
					latest = byReply[0].turn
				}
			}
			waited = waited || latest.After(p.joining.from)
			compared++
			if p.turn.Before(latest) {
				passed++
			}
		}
	}
	evidence := fmt.Sprintf("Of the %d who stayed present and got in, %s went ahead of someone who had come earlier to the same lane or subject.", compared, orNone(passed))
	switch last := o.last(); {
	case !waited:
		return notExercised, "Nobody who got in had come while another waited."
	case passed > 0 && o.room.HoldsJobs() && int(last.Totals.Admitted) > len(o.jobs)+last.Active+int(last.Totals.Cancelled):
		return notExercised, evidence + " But some jobs had to step aside and take a second turn."
	}
	return judged(passed == 0), evidence
}

// judgeNothingLost compares the room's totals with the tickets that the crowd was given, and jobs with what the upstream saw.
func (o *observations) judgeNothingLost() (outcome, string) {
	if o.tally.Tickets == 0 && o.last().Totals.Joined == 0 {
		return notExercised, "Nobody was given a ticket."
	}
	last, runs := o.last(), map[int]int{}
	ended := int(last.Totals.Done + last.Totals.Failed + last.Totals.Cancelled + last.Totals.Expired)
	missing := max(o.tally.Tickets, int(last.Totals.Joined)) - ended - last.Waiting - last.Active
	for _, job := range o.jobs {
		runs[job.person]++
	}
	wrong := 0
	for _, p := range o.people {
		if p.fate == lost {
			missing++
		}
		ran := runs[p.number]
		if o.room.HoldsJobs() && (ran > 1 && !o.room.Upstream.Idempotent || p.fate == served && ran == 0 || p.fate == cancelled && ran > 0) {
			wrong++
		}
	}
	evidence := fmt.Sprintf("Of %d tickets, %s went missing: %d ended, and %d were still waiting or inside.",
		max(o.tally.Tickets, int(last.Totals.Joined)), orNone(missing), ended, last.Waiting+last.Active)
	if o.room.HoldsJobs() {
		evidence += fmt.Sprintf(" Of the jobs, %s ran twice or otherwise than its ticket says.", orNone(wrong))
	}
	return judged(missing == 0 && wrong == 0), evidence
}

// waits returns what people were told beside what they got. Fair ones are those that the room
// could be held to: long enough, told when it was warm, and not upset by the shop's slowing.
func (o *observations) waits() (fair, others []promise.Wait) {
	capped := o.room.MaxActive > 0 || o.room.PerSubject != nil && o.room.PerSubject.MaxActive > 0
	slowingMatters := o.Slowdown > 1 && (capped || o.room.Adaptive != nil)
	for _, p := range o.people {
		if p.turn.IsZero() || p.toldAt.IsZero() || p.maybeAbsent {
			continue
		}
		p.wait.Real = max(0, p.turn.Sub(p.toldAt).Seconds())
		if p.wait.Real > shortestWait && p.toldAt.Sub(o.start) >= o.warm() && (!slowingMatters || p.turn.Sub(o.start) < o.slowing()) {
			fair = append(fair, p.wait)
		} else {
			others = append(others, p.wait)
		}
	}
	return fair, others
}

func (o *observations) judgeEstimate() (outcome, string) {
	fair, _ := o.waits()
	if len(fair) < fewestWaits {
		return notExercised, fmt.Sprintf("It takes %d waits of over %d seconds, between the warm-up and the slowdown, to judge the estimates; this run had %s.",
			fewestWaits, shortestWait, orNone(len(fair)))
	}
	score := promise.Score(fair, 0.05)
	evidence := fmt.Sprintf(
		"Nine in ten of %d waits were within %.1f%% of what people were told, where %.0f%% is allowed; position ÷ rate would have been %.1f%% out. %.0f%% fell in the range that was shown.",
		score.Count, 100*score.Error, 100*estimateGoal, 100*score.PlainError, 100*score.Held)
	if run := (period{o.start, o.last().at}); score.Error > estimateGoal && o.stalledIn(run) > run.to.Sub(run.from)/10 {
		return notExercised, evidence + " But this machine stood still for over a tenth of the run."
	}
	return judged(score.Error <= estimateGoal), evidence
}

// judgeBounds checks that the line kept to its limit, and that nobody got a place that they should not have.
func (o *observations) judgeBounds() (outcome, string) {
	longest := o.most(func(s sample) int { return s.Waiting })
	extra, tried := max(0, int(o.last().Totals.Joined)-o.tally.Tickets-o.tally.Unsure), 0
	for _, p := range o.people {
		if p.kind == cookieless && p.url != "" {
			extra++
		}
		if p.fate == placeless || p.kind == reloading && !p.toldAt.IsZero() {
			tried++
		}
	}
	evidence := fmt.Sprintf("The line reached %s, of the %s allowed, and Redis used %s.", comma(longest), comma(o.room.MaxWaiting), humanize.Bytes(o.memory))
	if tried+extra > 0 {
		evidence += fmt.Sprintf(" Of the %d who reloaded or kept no cookies, %s took an extra place.", tried, orNone(extra))
	}
	isKept := longest <= o.room.MaxWaiting && extra == 0
	if isKept && tried == 0 && o.tally.Refusals[string(queue.MaxWaiting)] == 0 {
		return notExercised, evidence
	}
	return judged(isKept), evidence
}
