package rehearse

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"admit/internal/config"
	"admit/internal/queue"
)

// Unless a goal is given, the advice aims at half the longest wait, and at no more than this.
const maxGoal = 10 * time.Minute

// advice says what to change, with values.
func (o *observations) advice(a *answer) (advice []string) {
	if a.tooShort != "" {
		advice = append(advice, fmt.Sprintf("Let a rehearsal run to its end, with --for %v or more.",
			config.Duration(max(o.For, (3*max(shortestRun, o.Visit)).Round(time.Second)))))
	}
	switch a.limit {
	case queue.LimitStock:
		advice = append(advice, fmt.Sprintf("No rate or cap lets more in. All who stay would need stock: %.0f; or tell people in the room's message that few are left.",
			roundUp(float64(a.in+a.left+o.tally.Refusals[string(queue.SoldOut)]+1))))
	case queue.LimitAdaptive:
		floor := config.Rate{Count: min(o.room.Rate.Count, roundUp(o.room.Rate.Count*3/4)), Per: o.room.Rate.Per}
		if floor.PerSecond() <= o.room.Adaptive.Min.PerSecond() {
			floor = o.room.Rate
		}
		advice = append(advice, fmt.Sprintf("Set adaptive.min: %v, if your %s can take that while it answers more slowly than adaptive.latency. "+
			"The stand-in did, so admit lowered the rate; --visit and --slowdown say how slow it is.", floor, o.backend()))
	default:
		advice = append(advice, o.fasterLine(a)...)
	}
	if advice = append(advice, o.fewerLost()...); len(advice) == 0 {
		return []string{"Nothing: the settings are enough for this crowd."}
	}
	return advice
}

// stage is one of the things that pace a crowd, as a line of its own.
type stage struct {
	line
	// setting is where its rate and max_active are written, with %s for one of them and its value.
	setting string
}

// stages returns the room, and then what paces its busiest subject or its spending.
func (o *observations) stages() []stage {
	room := line{o.plan, o.people, o.room.Rate, o.room.Burst, o.room.MaxActive, o.idle()}
	stages := []stage{{room, "%s"}}
	if own := o.room.PerSubject; own != nil {
		stages = append(stages, stage{line{o.plan, o.busiestSubject(), cmp.Or(own.Rate, config.Rate{Count: 1e9, Per: time.Second}), own.Burst, own.MaxActive, 0}, "per_subject.%s"})
	}
	o.eachSpendRule(func(rule *config.Rule, people []person, setting string) {
		if !rule.IsQuota() {
			stages = append(stages, stage{line{o.plan, people, rule.Rate, int(cmp.Or(rule.Burst, int64(rule.Rate.Count), 1)), 0, 0}, setting})
		}
	})
	return stages
}

// eachSpendRule calls f with each rule that the room's jobs are charged to, and the most jobs that it counts together.
func (o *observations) eachSpendRule(f func(rule *config.Rule, people []person, setting string)) {
	limit := o.cfg.Limits[o.room.Spend]
	if limit == nil {
		return
	}
	for i, name := range limit.RuleNames() {
		rule, people := &limit.Rules[i], o.people
		if rule.Key == "subject" {
			people = o.busiestSubject()
		}
		if !rule.Shadow && slices.Contains([]string{"", "room", "subject"}, rule.Key) {
			f(rule, people, fmt.Sprintf("%%s in the rule %s of the limit %s", name, o.room.Spend))
		}
	}
}

func (o *observations) busiestSubject() []person {
	counts, busiest := map[string]int{}, ""
	for _, p := range o.people {
		if counts[p.tenant]++; p.tenant != "" && (busiest == "" || counts[p.tenant] > counts[busiest]) {
			busiest = p.tenant
		}
	}
	return slices.DeleteFunc(slices.Clone(o.people), func(p person) bool { return p.tenant != busiest || busiest == "" })
}

// goal is the longest wait to aim for, given the present one. It is under any bound at which people were turned away.
func (o *observations) goal(longest time.Duration) time.Duration {
	goal := cmp.Or(o.Goal, max(min(longest/2, maxGoal), negligibleWait))
	if o.tally.Refusals[string(queue.MaxWait)] > 0 {
		goal = min(goal, o.room.MaxWait.Std()*3/4)
	}
	if o.tally.Refusals[string(queue.Wait)] > 0 {
		goal = min(goal, o.entrance.Wait.Std()*3/4)
	}
	return goal
}

// fasterLine returns ways to shorten the wait, each of which works by itself.
func (o *observations) fasterLine(a *answer) (advice []string) {
	var changes []string
	o.eachSpendRule(func(rule *config.Rule, people []person, setting string) {
		if rule.IsQuota() && rule.Quota.Count < int64(len(people)) {
			changes = append(changes, fmt.Sprintf(setting, fmt.Sprintf("quota: %.0f/%s", roundUp(float64(len(people))), rule.Quota.Per)))
		}
	})
	stages, before, after := o.stages(), time.Millisecond, time.Duration(0)
	for _, s := range stages {
		before = max(before, s.longestWait())
	}
	// The model knows nothing of lanes and subjects, whose last wait longer, so the run corrects it.
	correction := 1.0
	if (len(o.lanes()) > 0 || o.bySubject()) && a.limit != queue.LimitQuota {
		correction = min(max(float64(a.all.longest)/float64(before), 1), 1.5)
	}
	corrected := func(wait time.Duration) string { return queue.Roughly(time.Duration(float64(wait) * correction)) }
	goal := time.Duration(float64(o.goal(time.Duration(float64(before)*correction))) / correction)

	if finishing := stages[0].line; finishing.idle > 0 {
		if finishing.idle = 0; finishing.longestWait() < before*9/10 && before > goal {
			advice = append(advice, fmt.Sprintf("Free each slot when its visit is over: add the route {path: /thanks, room: %s, finish: true}, with the path of your last page. "+
				"A slot now stays taken for a session of %v after it. That alone would bring the longest wait to about %s.",
				o.Room, o.room.Session, corrected(finishing.longestWait())))
		}
	}
	for _, s := range stages {
		raised := s.within(goal)
		if after = max(after, raised.longestWait()); raised.rate != s.rate {
			changes = append(changes, fmt.Sprintf(s.setting, "rate: "+raised.rate.String()))
		}
		if raised.slots != s.slots {
			changes = append(changes, fmt.Sprintf(s.setting, fmt.Sprint("max_active: ", raised.slots)))
		}
	}
	if len(changes) > 0 {
		advice = append(advice, fmt.Sprintf("Set %s, if your %s can take that: with nobody turned away, the longest wait would then be about %s.",
			english.WordSeries(changes, "and"), o.backend(), corrected(after)))
	}
	return advice
}

// fewerLost names the settings that turned people away, or ended their wait.
func (o *observations) fewerLost() (advice []string) {
	needed := func() config.Duration {
		return config.Duration(seconds(roundUp(1 + 1.5*o.stages()[0].longestWait().Seconds())))
	}
	say := func(count int, format string, args ...any) {
		advice = append(advice, comma(count)+" "+fmt.Sprintf(format, args...))
	}
	for _, cause := range slices.Sorted(maps.Keys(o.tally.Refusals)) {
		switch count := o.tally.Refusals[cause]; queue.Cause(cause) {
		case queue.MaxWaiting:
			say(count, "found the line full. To give them a place, set max_waiting: %.0f.", roundUp(float64(o.room.MaxWaiting+count)))
		case queue.MaxWait:
			say(count, "were turned away since their wait would have passed %v. To give them a place, set max_wait: %v.", o.room.MaxWait, max(needed(), 2*o.room.MaxWait))
		case queue.Wait:
			say(count, "could not be held for as long as their wait. Give the route async: true, and they get a ticket.")
		case queue.SoldOut, queue.Closed:
		default:
			say(count, "were turned away by %s. Raise that limit if they should get a place.", strings.TrimSuffix(cause, "."))
		}
	}
	switch expired := int(o.last().Totals.Expired); {
	case expired == 0:
	case o.last().Limit == queue.LimitClosed:
		say(expired, "lost their place when the room closed. At this pace it has to stay open for about %v; check closes_at.", needed()+config.Duration(o.Over.Round(time.Second)))
	case o.room.ExpireAfter.Std() < o.length():
		say(expired, "waited past expire_after. To keep their place, set expire_after: %v.", max(needed(), 2*o.room.ExpireAfter))
	}
	return advice
}
