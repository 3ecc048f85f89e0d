package estimate

import (
	"cmp"
	"math"
	"slices"
)

// Workers keep to a subject's pace within this share.
const subjectError = 0.02

// fromIdle is the share of the light flow that comes from subjects with nothing waiting now, and so adds to their number.
var fromIdle = interval{likely: 0.35, low: 0, high: 1}

// PerSubject describes a room whose subjects take turns, each at no more than a pace of its own.
type PerSubject struct {
	// Rate and MaxActive are what a subject has without an override. Zero is no bound.
	Rate      float64
	MaxActive int
	// Depths groups the subjects that have work waiting, by how much.
	Depths []Depth
}

// Depth is a number of subjects, and all their work.
type Depth struct {
	Subjects, Work float64

	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // msgpack reads the tag
}

func (d Depth) mean() float64 { return d.Work / d.Subjects }

// Own is how a job stands with its subject.
type Own struct {
	// Work is the cost of the subject's jobs before it, and Depth what the subject counts with in PerSubject.Depths.
	Work  float64 `msgpack:"work"`
	Depth float64 `msgpack:"depth"`
	// First is the position of the subject's next job in the room's line, or zero if it has yet to come there.
	// It does not come before RetryAt.
	First   int     `msgpack:"first"`
	RetryAt float64 `msgpack:"retry_at"`
	// Rate and MaxActive are the subject's. Zero is no bound.
	Rate      float64 `msgpack:"rate"`
	MaxActive int     `msgpack:"max_active"`
	Active    int     `msgpack:"active"`
	// Credit is how much work its burst allows at once before this job. It is negative if the next job has to wait.
	Credit float64 `msgpack:"credit"`
}

// Deepest is how the last job stands of a subject that has the most waiting, and no override.
func (p *PerSubject) Deepest() *Own {
	own := &Own{Rate: p.Rate, MaxActive: p.MaxActive}
	for _, d := range p.Depths {
		own.Depth = max(own.Depth, d.mean())
	}
	own.Work = max(0, own.Depth-1)
	return own
}

// others returns the depths without the job's own subject.
func (p *PerSubject) others(own *Own) []Depth {
	depths := slices.Clone(p.Depths)
	if own.Depth > 0 && len(depths) > 0 {
		nearest := 0
		for i, d := range depths {
			if math.Abs(d.mean()-own.Depth) < math.Abs(depths[nearest].mean()-own.Depth) {
				nearest = i
			}
		}
		depths[nearest].Subjects, depths[nearest].Work = depths[nearest].Subjects-1, depths[nearest].Work-own.Depth
	}
	return slices.DeleteFunc(depths, func(d Depth) bool { return d.Subjects <= 0 || d.Work <= 0 })
}

// speed is the work that a rate and a cap allow in a unit of time, if a job of this cost takes so long.
func speed(rate float64, maxActive int, cost, length float64) float64 {
	speed := cmp.Or(rate, math.Inf(1))
	if maxActive > 0 && length > 0 {
		speed = min(speed, float64(maxActive)*cost/length)
	}
	return speed
}

// SubjectsBind reports whether the subjects that have work waiting are together slower than the room, under PerSubject.
func (r *Room) SubjectsBind() bool {
	var subjects float64
	for _, d := range r.PerSubject.Depths {
		subjects += d.Subjects
	}
	pace := r.pace(Place{Own: &Own{}})
	each := speed(r.PerSubject.Rate, r.PerSubject.MaxActive, pace.cost, r.Trends.Visits.length(0).mean)
	return subjects*each < 1/pace.unit()
}

// group is subjects that each have so much work waiting, and get more at this rate.
type group struct{ subjects, depth, inflow float64 }

// groups shares a flow out among the subjects that it belongs to: the light ones, or else the heavy ones. A deeper
// backlog is taken to get more, but less than in proportion. It also returns what is left for want of such subjects.
func groups(depths []Depth, own, flow float64, belongs func(depth float64) bool) (groups []group, left float64) {
	var weights float64
	for _, d := range depths {
		if belongs(d.mean()) {
			groups, weights = append(groups, group{d.Subjects, d.mean(), math.Sqrt(d.mean())}), weights+d.Subjects*math.Sqrt(d.mean())
		}
	}
	if len(groups) == 0 {
		return nil, flow
	} else if belongs(own) {
		weights += math.Sqrt(own)
	}
	for i := range groups {
		groups[i].inflow *= flow / weights
	}
	return groups, 0
}

// sharing is a fluid model of subjects that share a room equally, as far as their own speeds allow.
type sharing struct {
	// room is the room's speed, and capacity that less what goes to subjects without a backlog. each is another subject's.
	room, capacity, each float64
	others               []group
	// time has passed, and so much work has been done in it.
	time, work float64
}

// run goes on until a subject with this speed has done so much work, or until a time.
func (s *sharing) run(own, work, until float64) {
	for work > 1e-9 && s.time < until {
		var subjects float64
		for _, g := range s.others {
			subjects += g.subjects
		}
		mine := min(own, max(s.capacity/(subjects+1), s.capacity-subjects*min(s.each, s.capacity)))
		theirs := min(s.each, (s.capacity-mine)/max(1, subjects))
		span, first := min(work/mine, until-s.time), -1
		for i, g := range s.others {
			if net := theirs - g.inflow; net > 0 && g.depth < net*span {
				span, first = max(0, g.depth/net), i
			}
		}
		for i := range s.others {
			s.others[i].depth -= (theirs - s.others[i].inflow) * span
		}
		work, s.time, s.work = work-mine*span, s.time+span, s.work+(mine+theirs*subjects+s.room-s.capacity)*span
		if first >= 0 { // from now on they are served as they come
			s.capacity -= s.others[first].subjects * s.others[first].inflow
			s.others = slices.Delete(s.others, first, first+1)
		}
	}
}

// byRounds estimates the wait of a job under PerSubject, and the turns before it. bound says that its own subject's
// pace sets the wait.
func (r *Room) byRounds(p Place, pace *pace) (wait, turns interval, bound bool) {
	own, depths, visit, room := p.Own, r.PerSubject.others(p.Own), r.Trends.Visits.length(0), 1/pace.unit()
	var subjects float64
	for _, d := range depths {
		subjects += d.Subjects
	}
	isLight := func(depth float64) bool { return depth <= lightTickets*pace.cost }

	// model takes the length of a job, and how fast work arrives for subjects without and with a backlog.
	model := func(length, light, heavy, fromIdle float64) sharing {
		lights, left := groups(depths, own.Depth, light*(1-fromIdle), isLight)
		heavies, _ := groups(depths, own.Depth, heavy, func(depth float64) bool { return !isLight(depth) })
		s := sharing{
			room: room, capacity: max(room-left-light*fromIdle, room/(1+maxLightWork.likely)), others: append(lights, heavies...),
			each: speed(r.PerSubject.Rate, r.PerSubject.MaxActive, pace.cost, length),
		}
		start, credit := max(p.Held, own.RetryAt-r.Now, 0), math.Inf(1)
		if own.Rate > 0 {
			start, credit = max(start, -own.Credit/own.Rate), max(0, own.Credit)
		}
		if free := float64(own.MaxActive - own.Active); own.MaxActive > 0 && length > 0 {
			start, credit = max(start, (0.5-free)*length/float64(own.MaxActive)), min(credit, max(0, free-1)*p.cost())
		}
		line := float64(cmp.Or(own.First, r.Line+1) - 1)
		if own.First == 0 && start > 0 { // by then, the line has only the subjects that the room cannot keep up with
			line = max(0, subjects-room/s.each)
		}
		s.run(0, 1, max(start, r.NextTurn)+line*pace.cost/room)
		s.run(math.Inf(1), min(own.Work, credit), math.Inf(1))
		s.run(speed(own.Rate, own.MaxActive, p.cost(), length), own.Work-credit, math.Inf(1))
		return s
	}

	span := max(1, model(visit.mean, 0, 0, 0).time)
	light, heavy := findFlow(r.Trends.Arrivals, "light").forecast(span, r.Trends.Growth), findFlow(r.Trends.Arrivals, "heavy").forecast(span, r.Trends.Growth)
	length := around(visit.mean, visit.variance(max(1, own.Work/p.cost()), float64(max(1, own.MaxActive))))
	likely := model(length.likely, light.likely, heavy.likely, fromIdle.likely)
	low, high := model(length.low, light.low, heavy.low, fromIdle.low), model(length.high, light.high, heavy.high, fromIdle.high)
	wait = interval{likely.time, min(low.time, likely.time), max(high.time, likely.time)}.product(around(1, square(subjectError)))
	turns = interval{likely.work, min(low.work, likely.work), max(high.work, likely.work)}.times(1 / pace.cost)
	return wait, turns, likely.time > p.Held+r.NextTurn+likely.work*pace.unit()*(1+subjectError)+jitter
}
