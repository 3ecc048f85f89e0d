package rehearse

import (
	"testing"
	"time"

	"admit/internal/config"
	"admit/internal/promise"
	"admit/internal/queue"
)

// flawless is a run in which 600 people join at once, and one gets in every 100 ms to stay for a second.
func flawless() *observations {
	start := time.Unix(1e9, 0)
	at := func(tenths int) time.Time { return start.Add(time.Duration(tenths) * 100 * time.Millisecond) }
	o := &observations{start: start, tally: tally{Tickets: 600}, plan: &plan{
		Options: Options{For: time.Minute, Visit: time.Second, Slowdown: 1, Via: "api"},
		cfg:     &config.Config{},
		room:    &config.Room{Rate: config.Rate{Count: 10, Per: time.Second}, Burst: 1, MaxActive: 20, MaxWaiting: 600, MaxVisit: config.Duration(time.Hour)},
	}}
	for i := range 600 {
		asked, wait := start.Add(time.Duration(i)*time.Microsecond), float64(i-150)/10
		o.people = append(o.people, person{
			number: i, kind: reloading, fate: served, joining: period{asked, asked}, turn: at(i), inside: period{at(i), at(i + 10)},
			toldAt: at(150), wait: promise.Wait{Told: wait, Low: wait, High: wait},
		})
		active := min(i, 10)
		o.samples = append(o.samples, sample{at: at(i), rate: 10, Stats: queue.Stats{
			Waiting: 600 - i, Active: active, Totals: queue.Totals{Joined: 600, Work: int64(i), Done: int64(i - active)},
		}})
	}
	o.samples[0].Active = 20
	return o
}

func asJobs(o *observations) {
	o.room.Upstream = &config.Upstream{}
	for i, p := range o.people {
		o.jobs = append(o.jobs, job{p.inside, p.number})
		o.people[i].inside = period{}
	}
}

func drainAt(percent int64) func(*observations) {
	return func(o *observations) {
		for i := range o.samples {
			o.samples[i].Totals.Work = o.samples[i].Totals.Work * percent / 100
		}
	}
}

func TestEachFaultChangesItsOwnVerdict(t *testing.T) {
	t.Parallel()
	type spoil = func(*observations)
	bunched := func(o *observations) { o.people[5].turn = o.people[4].turn }
	stall := func(o *observations) { o.stalls = []period{{o.start, o.start.Add(5 * time.Second)}} }
	for _, c := range []struct {
		name, promise string
		want          outcome
		spoils        []spoil
	}{
		{"flawless", "", kept, nil},
		{"flawless jobs", "", kept, []spoil{asJobs}},
		{"two turns at once", "Never too fast", broken, []spoil{bunched}},
		{"two sends at once", "Never too fast", broken, []spoil{asJobs, func(o *observations) { o.jobs[5].from = o.jobs[4].from }}},
		{"two sends after a stall", "Never too fast", notExercised, []spoil{asJobs, stall, func(o *observations) { o.jobs[5].from = o.jobs[4].from }}},
		{"a slot too many", "Never over the cap", broken, []spoil{func(o *observations) { o.samples[9].Active = 21 }}},
		{"a crowd in the shop", "Never over the cap", broken, []spoil{func(o *observations) {
			for i := range 21 {
				o.people[i].inside.to = o.start.Add(time.Minute)
			}
		}}},
		{"a cap never reached", "Never over the cap", notExercised, []spoil{func(o *observations) { o.room.MaxActive = 21 }}},
		{"a slow drain", "Never idle", broken, []spoil{drainAt(98)}},
		{"a slow machine", "Never idle", notExercised, []spoil{drainAt(98), stall}},
		{"a swap", "In order", broken, []spoil{func(o *observations) { o.people[4].turn, o.people[5].turn = o.people[5].turn, o.people[4].turn }}},
		{"a ticket not in the books", "Nothing is lost", broken, []spoil{func(o *observations) { o.tally.Tickets++ }}},
		{"a ticket not found", "Nothing is lost", broken, []spoil{func(o *observations) { o.people[3].fate = lost }}},
		{"a cancelled job that ran", "Nothing is lost", broken, []spoil{asJobs, func(o *observations) { o.people[3].fate = cancelled }}},
		{"a rosy estimate", "An honest estimate", broken, []spoil{func(o *observations) {
			for i := range o.people {
				o.people[i].wait.Told *= 0.7
			}
		}}},
		{"a cold room", "An honest estimate", notExercised, []spoil{func(o *observations) { o.For = time.Hour }}},
		{"a line too long", "Bounded", broken, []spoil{func(o *observations) { o.room.MaxWaiting-- }}},
		{"a second place", "Bounded", broken, []spoil{func(o *observations) { o.tally.Tickets-- }}},
	} {
		o := flawless()
		for _, spoil := range c.spoils {
			spoil(o)
		}
		r := &report{Verdicts: o.verdicts()}
		for _, v := range r.Verdicts {
			want := kept
			if v.Promise == c.promise {
				want = c.want
			}
			if v.Outcome != want {
				t.Errorf("%s: got %+v, want it %s", c.name, v, want)
			}
		}
		if r.Broken() != (c.want == broken) {
			t.Errorf("%s: Broken() = %v", c.name, r.Broken())
		}
	}
}
