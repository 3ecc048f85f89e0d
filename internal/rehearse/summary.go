package rehearse

import (
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"

	"admit/internal/queue"
)

// figure is one part of the answer, in words.
type figure struct{ Name, Value, Detail string }

func comma(n int) string { return humanize.Comma(int64(n)) }

func (p *plan) who() string {
	if p.room.HoldsJobs() {
		return "jobs"
	}
	return "visitors"
}

func (p *plan) backend() string {
	if p.room.HoldsJobs() {
		return "upstream"
	}
	return "shop"
}

func (p *plan) describe() string {
	who, way := p.who(), "the gate"
	if p.Via == "api" {
		way = "the API"
	}
	if p.Resellers > 0 {
		who += fmt.Sprintf(", and %d × %s resellers' jars,", p.Resellers, comma(p.Jars))
	}
	return fmt.Sprintf("%s A %s of %s %s comes to the room %s (%v) through %s, for up to %s; seed %d.",
		p.source(), p.Shape, comma(p.Visitors), who, p.Room, p.room.Rate, way, queue.Roughly(p.For), p.Seed)
}

func (o *observations) headline(a *answer) string {
	length := queue.Roughly(min(o.length(), o.For))
	if a.tooShort != "" {
		return fmt.Sprintf("Too short to judge: the run ended after %s, and %s.", length, a.tooShort)
	}
	text := fmt.Sprintf("%s of %s %s got in within %s", comma(a.in), comma(a.crowd), o.who(), length)
	if a.left > 0 {
		return fmt.Sprintf("%s, with %s still waiting.", text, comma(o.count(stillWaiting)))
	}
	return text + "."
}

func sayWait(wait time.Duration) string {
	if wait < time.Second {
		return "under 1 second"
	}
	return queue.Roughly(wait)
}

func (o *observations) figures(a *answer, fates string) []figure {
	projected := "projected"
	if a.tooShort != "" {
		projected += " for those who had come"
	}
	wait := func(name string, all, seen time.Duration) figure {
		switch {
		case a.left == 0 && a.in == 0, a.endless && a.in == 0:
			return figure{name, "unknown", "nobody got in"}
		case a.left == 0 || a.endless:
			return figure{name, sayWait(seen), "of those who got in"}
		case a.in == 0:
			return figure{name, "about " + queue.Roughly(all), projected + "; nobody got in"}
		}
		return figure{name, "about " + queue.Roughly(all), projected + "; " + sayWait(seen) + " among those who got in"}
	}
	clears := figure{"Line clears in", sayWait(a.clears), "from the start"}
	if o.opening() > 0 {
		clears.Detail = "from the opening"
	}
	switch {
	case a.endless:
		clears.Value, clears.Detail = "unknown", "it had stopped moving"
	case a.left > 0:
		clears.Value, clears.Detail = "about "+queue.Roughly(a.clears), projected+", "+clears.Detail
	}
	return []figure{
		{"Got in", comma(a.in) + " of " + comma(a.crowd), fates},
		wait("Typical wait", a.all.typical, a.seen.typical), wait("Longest wait", a.all.longest, a.seen.longest), clears, o.heldBack(a),
	}
}

func perMinute(perSecond float64) string { return humanize.Commaf(math.Round(600*perSecond) / 10) }

// heldBack names the setting behind a limit.
func (o *observations) heldBack(a *answer) figure {
	const name = "Held back by"
	switch room := o.room; a.limit {
	case queue.LimitRate:
		return figure{name, "rate: " + room.Rate.String(), fmt.Sprintf("at most %s were inside at once", comma(o.most(func(s sample) int { return s.Active })))}
	case queue.LimitCap:
		return figure{name, fmt.Sprint("max_active: ", room.MaxActive), fmt.Sprintf("the cap allows about %s a minute, and the rate %s",
			perMinute(float64(room.MaxActive)/o.stay().Seconds()), perMinute(room.Rate.PerSecond()))}
	case queue.LimitStock:
		return figure{name, fmt.Sprint("stock: ", *room.Stock), "it ran out, with each visit buying one"}
	case queue.LimitQuota:
		return figure{name, "spend: " + room.Spend, "the jobs waited for its quota or its rate"}
	case queue.LimitAdaptive:
		return figure{name, "adaptive", "admit lowered the rate when the " + o.backend() + " slowed down"}
	case queue.LimitPerSubject:
		return figure{name, "per_subject", "the busiest subjects waited for their own pace"}
	case queue.LimitStorage:
		return figure{name, "max_bytes", "results filled it"}
	case queue.LimitNothing:
		return figure{name, "nothing", "no line formed"}
	}
	return figure{name, string(a.limit), ""}
}
