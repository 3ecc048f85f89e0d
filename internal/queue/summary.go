package queue

import (
	"cmp"
	"hash/maphash"
	"strings"

	"admit/client"
	"admit/internal/estimate"
)

// summary is how a room stood after a batch, as lua/summary.lua tells it. Once complete, it never changes.
type summary struct {
	Epoch       int64              `msgpack:"epoch"`
	Stamp       int64              `msgpack:"stamp"`
	VoidBefore  millis             `msgpack:"void_before"`
	Halt        halt               `msgpack:"halt"`
	Rate        float64            `msgpack:"rate"`
	MaxActive   int                `msgpack:"max_active"`
	NextTurn    float64            `msgpack:"next_turn"`
	Quota       *estimate.Quota    `msgpack:"quota"`
	Waiting     int                `msgpack:"waiting"`
	Work        float64            `msgpack:"work"`
	Line        int                `msgpack:"line"`
	Gaps        int                `msgpack:"gaps"`
	Active      int                `msgpack:"active"`
	VirtualTime float64            `msgpack:"virtual_time"`
	Tail        float64            `msgpack:"tail"`
	Overtakes   int                `msgpack:"overtakes"`
	Lanes       map[string]float64 `msgpack:"lanes"`
	Drawn       bool               `msgpack:"drawn"`
	Subjects    int                `msgpack:"subjects"`
	Backlogs    []float64          `msgpack:"backlogs"`
	Counters    estimate.Counters  `msgpack:"counters"`
	Learnt      string             `msgpack:"learnt"`
	// SubjectRecords counts the subjects that have a backlog, a pace or trouble.
	SubjectRecords int              `msgpack:"subject_records"`
	Depths         []estimate.Depth `msgpack:"depths"`
	// ExtraSpend is how much more than Work the waiting will be charged, and Usage the share of a charge that stays.
	ExtraSpend float64 `msgpack:"extra_spend"`
	Usage      float64 `msgpack:"usage"`
	// OpensAt and Spread are set while a draw takes entries, and Presale once some lanes have opened.
	Presale bool   `msgpack:"presale"`
	OpensAt millis `msgpack:"opens_at"`
	Spread  millis `msgpack:"spread"`
	// Reserved counts those who go before every score after Last.
	Reserved struct {
		Count int     `msgpack:"count"`
		Last  float64 `msgpack:"last"`
	} `msgpack:"reserved"`
	Stock *stock `msgpack:"stock"`

	now        millis
	generation *generation
	// stored is Learnt, and room has those trends brought up to date.
	stored estimate.Trends
	room   estimate.Room
	// era changes with anything that gives a remembered place another meaning.
	era uint64
}

// halt is what stops a room, or one subject in it.
type halt struct {
	// Unknowable says why no wait can be told.
	Unknowable client.Reason `msgpack:"unknowable"`
	// Held is how much longer a hold lasts, for Reason.
	Held   float64       `msgpack:"held"`
	Reason client.Reason `msgpack:"reason"`
}

// complete fills in what Redis leaves to Go, and makes s the room's latest summary.
func (r *Room) complete(s *summary, now millis, g *generation) {
	s.now, s.generation = now, g
	if last := r.latest.Load(); last != nil && last.Learnt == s.Learnt {
		s.stored = last.stored
	} else if unpack(s.Learnt, &s.stored) != nil {
		s.stored = estimate.Trends{} // there are none yet, or they are another version's
	}
	settings := g.settings
	s.room = estimate.Room{
		Now: float64(now), Rate: s.Rate, MaxActive: s.MaxActive, NextTurn: s.NextTurn, Quota: s.quotaInWork(), SpendVaries: s.ExtraSpend != 0,
		Session: float64(toMillis(settings.Session.Std())), AbsentAfter: float64(toMillis(settings.AbsentAfter.Std())),
		Waiting: s.Waiting, Work: s.Work, Line: s.Line, Gaps: s.Gaps, Active: s.Active,
		VirtualTime: s.VirtualTime, Tail: s.Tail, Drawn: s.Drawn,
		Fair: settings.Fair != "", Subjects: s.Subjects, Backlogs: s.Backlogs,
		Trends: s.stored.Observe(float64(now), s.Counters),
	}
	if each := settings.PerSubject; each != nil {
		s.room.Fair, s.room.PerSubject = true, &estimate.PerSubject{Rate: perMilli(each.Rate), MaxActive: each.MaxActive, Depths: s.Depths}
	}
	if len(settings.Lanes) > 0 {
		s.room.Lanes = map[string]estimate.Lane{"default": {Weight: 1, Last: s.Lanes["default"]}}
		for name, weight := range settings.Lanes {
			s.room.Lanes[name] = estimate.Lane{Weight: weight, Last: s.Lanes[name]}
		}
	}
	s.era = maphash.Comparable(r.queue.places.seed, struct {
		epoch      int64
		voidBefore millis
		jobs       bool
		lanes      string
	}{s.Epoch, s.VoidBefore, settings.HoldsJobs(), strings.Join(g.lanes, " ")})
	r.latest.Store(s)
}

// quotaInWork returns the quota in units of cost, by what the waiting jobs spend for each.
func (s *summary) quotaInWork() *estimate.Quota {
	if s.Quota == nil || s.Work == 0 {
		return s.Quota
	}
	quota, each := *s.Quota, (s.Work+s.ExtraSpend)/s.Work*max(minUsage, cmp.Or(s.Usage, 1))
	quota.Remaining, quota.Limit = quota.Remaining/each, quota.Limit/each
	return &quota
}

// opening returns when a lane opens, on the room's clock. It is in the past unless a draw takes entries.
func (s *summary) opening(lane string) millis {
	settings := s.generation.settings
	return s.OpensAt - toMillis(settings.OpensAt.Sub(settings.Opening(lane)))
}

// last is the place at the end of the line.
func (s *summary) last() estimate.Place {
	return estimate.Place{Position: s.Line + s.Reserved.Count, Gaps: s.Gaps, Score: s.Tail, Held: s.Halt.Held}
}

// outlook is what a waiting ticket is told of its wait.
type outlook struct {
	estimate.Wait
	// known is false if Wait is a guess, or missing. reason then says why.
	known  bool
	reason client.Reason
}

func (v *view) halt() halt { return *cmp.Or(v.Halt, &v.summary.Halt) }

func (v *view) place() estimate.Place {
	return estimate.Place{Position: v.Position, Gaps: v.Gaps, Score: v.Score, Cost: v.Cost, Lane: v.Lane, Held: v.halt().Held, Own: v.Own}
}

// outlook estimates the wait of a waiting ticket in a room, which is its summary's or one like it.
func (v *view) outlook(room *estimate.Room) (o outlook) {
	halt := v.halt()
	if halt.Unknowable != "" {
		return outlook{reason: halt.Unknowable}
	}
	if v.NotBefore > 0 { // it may then find a line like today's
		line, _ := room.Wait(v.summary.last())
		due := max(0, halt.Held, float64(v.NotBefore)-room.Now)
		return outlook{estimate.Wait{Likely: max(due, line.Likely), Low: due, High: due + line.High}, true, client.ReasonScheduled}
	}
	o.Wait, o.known = room.Wait(v.place())
	after := func(wait float64, reason client.Reason) outlook {
		return outlook{estimate.Wait{Likely: wait, Low: wait, High: wait + o.High - o.Likely}, true, reason}
	}
	switch retry := float64(v.RetryAt) - room.Now; {
	case v.ownQuota > max(retry, o.Likely):
		return after(v.ownQuota, client.ReasonQuota)
	case retry > 0 && retry >= o.Likely:
		return after(retry, client.ReasonRetry)
	case !o.known:
		o.reason = cmp.Or(halt.Reason, client.ReasonLearning)
	case o.Quota:
		o.reason = client.ReasonQuota
	case o.Subject:
		o.reason = cmp.Or(halt.Reason, client.ReasonPerSubject)
	default:
		o.reason = halt.Reason
	}
	return o
}

// isTooLate reports whether a held request will not have its turn before it stops waiting, even if all goes well.
func (v *view) isTooLate(o outlook) bool {
	return v.WaitEnds > 0 && v.summary.now+millis(o.Low) > v.WaitEnds
}

// unsavedTrends are those that a worker has drawn from a summary, for its next tick to store.
type unsavedTrends struct {
	epoch  int64
	learnt string
}
