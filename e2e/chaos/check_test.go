package chaos

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"admit/client"
)

const ms = time.Millisecond

// flawless is 40 jobs and 40 visitors who join in the first 80 ms, and enter 100 ms apart.
func flawless() (h *History, jobs, visitors *Room) {
	jobs = &Room{Name: "jobs", Rate: 10, Burst: 1, MaxActive: 2, MaxResult: 100, Jobs: true, Paced: true}
	visitors = &Room{Name: "visitors", Rate: 10, Burst: 1, MaxActive: 2}
	for i := range 40 {
		id, join, turn := fmt.Sprint(i), Span{Time(2*i) * ms, Time(2*i+1) * ms}, Time(100*i+100)*ms
		waiting := Sight{Span: join, State: client.Waiting, Wait: &Span{turn - join.To, turn - join.From}}
		done, event := Sight{Span: Span{turn + 50*ms, turn + 51*ms}, State: client.Done}, Callback{"done" + id, client.Done, turn}
		jobs.Tickets = append(jobs.Tickets, &Ticket{
			ID: id, Join: join, Sights: []Sight{waiting, done}, WantsCallback: true, Callbacks: []Callback{event, event},
		})
		jobs.Requests = append(jobs.Requests, Request{Span: Span{turn, turn + 10*ms}, Ticket: id, Answered: true})
		visitors.Tickets = append(visitors.Tickets, &Ticket{
			ID: id, Join: join, Sights: []Sight{waiting, {Span: Span{turn, turn + ms}, State: client.Admitted}, done},
			Visit: Span{turn + ms, done.From}, WantsCallback: true, Callbacks: []Callback{{"in" + id, client.Admitted, turn}, event},
		})
	}
	return &History{Rooms: []*Room{jobs, visitors}, Calm: Span{0, 5 * time.Second}}, jobs, visitors
}

// arrive moves a request to another time.
func arrive(r *Room, i int, at Time) { r.Requests[i].Span = Span{at, at + ms} }

// again adds a repeat of the last request.
func again(r *Room) {
	r.Requests = append(r.Requests, r.Requests[39])
	arrive(r, 40, 6*time.Second)
}

// ordered adds a room behind the gate, with one order that came in the given requests.
func ordered(h *History, o Order, keys ...string) {
	room := &Room{Name: "gate", Rate: 10, Burst: 5, MaxActive: 5, Jobs: true, Gate: true, Orders: []*Order{&o}}
	for _, key := range keys {
		room.Requests = append(room.Requests, Request{Ticket: key, Order: o.Key, Answered: true})
	}
	h.Rooms = append(h.Rooms, room)
}

func TestTheCheckerFindsEachBrokenPromise(t *testing.T) {
	const kept = 0
	late := func(r *Room) { arrive(r, 5, 680*ms) }
	for name, c := range map[string]struct {
		promise int
		spoil   func(h *History, jobs, visitors *Room)
	}{
		"nothing wrong":             {kept, func(*History, *Room, *Room) {}},
		"a subject within its rate": {kept, func(_ *History, j, _ *Room) { j.SubjectRate = 10 }},
		"a subject over its rate":   {1, func(_ *History, j, _ *Room) { j.SubjectRate = 5 }},
		"a subject's jobs swapped": {3, func(_ *History, j, _ *Room) {
			j.SubjectRate, j.Paced, j.Requests[3].Ticket, j.Requests[4].Ticket = 10, false, "4", "3"
		}},
		"a job before its time":          {3, func(_ *History, j, _ *Room) { j.SubjectRate, j.Tickets[0].NotBefore = 10, time.Second }},
		"two requests too close":         {1, func(_ *History, j, _ *Room) { late(j) }},
		"a request that noise held up":   {kept, func(h *History, j, _ *Room) { late(j); h.Noise = Noise{{690 * ms, 80 * ms}} }},
		"too little noise to explain it": {1, func(h *History, j, _ *Room) { late(j); h.Noise = Noise{{690 * ms, 20 * ms}} }},
		"noise at another time":          {1, func(h *History, j, _ *Room) { late(j); h.Noise = Noise{{800 * ms, 0}, {900 * ms, 80 * ms}} }},
		"a send that a freeze held up":   {kept, func(h *History, j, _ *Room) { late(j); h.Thaws = []Time{679 * ms} }},
		"one early after a clock's step": {kept, func(h *History, j, _ *Room) { late(j); h.Steps = []Time{679 * ms} }},
		"a step at another time":         {1, func(h *History, j, _ *Room) { late(j); h.Steps = []Time{250 * ms} }},
		"a burst after a freeze": {1, func(h *History, j, _ *Room) {
			h.Thaws, h.Calm = []Time{679 * ms}, Span{}
			for i := range 3 {
				arrive(j, 3+i, Time(680+i)*ms)
			}
		}},
		"2% too fast for a long time": {1, func(h *History, j, _ *Room) { j.Rate, h.Calm = 9.8, Span{} }},
		"visitors too close":          {1, func(_ *History, _, v *Room) { v.Tickets[5].Callbacks[0].Timestamp += 80 * ms }},
		"too many jobs at once":       {1, func(_ *History, j, _ *Room) { j.Requests[0].To, j.Requests[1].To = time.Second, time.Second }},
		"too many visitors at once":   {1, func(_ *History, _, v *Room) { v.Tickets[0].Visit.To, v.Tickets[1].Visit.To = time.Second, time.Second }},

		"too slow": {2, func(_ *History, j, _ *Room) { j.Rate = 12 }},
		"slow, with the machine to itself": {2, func(h *History, j, _ *Room) {
			j.Rate, h.Noise, h.Alone = 12, Noise{{time.Second, 600 * ms}}, true
		}},
		"slow on a machine that stalled": {kept, func(h *History, j, _ *Room) {
			j.Rate, h.Noise = 12, Noise{{time.Second, 600 * ms}}
		}},

		"a job passes one beside it": {kept, func(h *History, j, _ *Room) {
			j.Requests[5].Ticket, j.Requests[6].Ticket, h.Calm = "6", "5", Span{}
		}},
		"a job passes two": {3, func(h *History, j, _ *Room) { j.Requests[5].Ticket, j.Requests[7].Ticket, h.Calm = "7", "5", Span{} }},
		"a visitor is passed": {3, func(_ *History, _, v *Room) {
			v.Tickets[5].Sights[1] = Sight{Span: Span{time.Second, time.Second}, State: client.Waiting, Reason: client.ReasonPaused}
			v.Tickets[5].Sights[2].Span = Span{2 * time.Second, 2 * time.Second}
		}},

		"a 404":            {4, func(_ *History, j, _ *Room) { j.Tickets[5].Vanished = time.Second }},
		"no final state":   {4, func(_ *History, _, v *Room) { v.Tickets[5].Sights = v.Tickets[5].Sights[:2] }},
		"two final states": {4, func(_ *History, _, v *Room) { v.Tickets[5].Sights[1].State = client.Cancelled }},
		"alive after its end": {4, func(_ *History, j, _ *Room) {
			t := j.Tickets[5]
			t.Sights = append(t.Sights, Sight{Span: Span{time.Second, time.Second}, State: client.Running}, t.last())
		}},
		"a callback of another end": {4, func(_ *History, j, _ *Room) { j.Tickets[5].Callbacks[1].State = client.Failed }},
		"no callback":               {4, func(_ *History, j, _ *Room) { j.Tickets[5].Callbacks = nil }},
		"no callback of the turn":   {4, func(_ *History, _, v *Room) { v.Tickets[5].Callbacks = v.Tickets[5].Callbacks[1:] }},
		"an event under two ids":    {4, func(_ *History, j, _ *Room) { j.Tickets[5].Callbacks[1].EventID = "other" }},
		"an order placed twice":     {4, func(_ *History, j, _ *Room) { again(j) }},
		"an idempotent repeat":      {kept, func(_ *History, j, _ *Room) { again(j); j.Idempotent = true }},
		"a repeat after a 503":      {kept, func(_ *History, j, _ *Room) { again(j); j.Requests[39].Declined = true }},
		"a request of nobody's":     {4, func(_ *History, j, _ *Room) { again(j); j.Requests[40].Ticket = "stray" }},
		"done without an answer":    {4, func(_ *History, j, _ *Room) { j.Requests[5].Answered = false }},
		"a failure that hides a send": {4, func(_ *History, j, _ *Room) {
			j.Tickets[5].Sights[1].State, j.Tickets[5].WantsCallback, j.Tickets[5].Callbacks = client.Failed, false, nil
		}},

		"a caller's repeat under one key": {kept, func(h *History, _, _ *Room) { ordered(h, Order{"a", 2, true, false}, "a", "a") }},
		"a caller's repeat under another": {4, func(h *History, _, _ *Room) { ordered(h, Order{"a", 2, true, true}, "a", "b") }},
		"a repeat that no caller made":    {4, func(h *History, _, _ *Room) { ordered(h, Order{"a", 1, true, false}, "a", "a") }},
		"an order confirmed and not sent": {4, func(h *History, _, _ *Room) { ordered(h, Order{"a", 1, true, false}) }},
		"an order without an answer":      {4, func(h *History, _, _ *Room) { ordered(h, Order{"a", 1, false, false}) }},

		"no wait and no reason": {5, func(_ *History, _, v *Room) { v.Tickets[5].Sights[0].Wait = nil }},
		"too short an estimate": {5, func(_ *History, j, _ *Room) { j.Tickets[30].Sights[0].Wait = &Span{0, 2 * time.Second} }},
		"too long an estimate":  {5, func(_ *History, j, _ *Room) { j.Tickets[5].Sights[0].Wait = &Span{time.Second, time.Minute} }},
		"a result over its cap": {6, func(_ *History, j, _ *Room) { j.Tickets[5].Sights[1].ResultBytes = 101 }},
		"a task left over":      {6, func(h *History, _, _ *Room) { h.Leftovers = []string{"asynq:{room.jobs}:scheduled"} }},
	} {
		h, jobs, visitors := flawless()
		c.spoil(h, jobs, visitors)
		found := Check(h).Violations
		if (len(found) == 0) != (c.promise == kept) || slices.ContainsFunc(found, func(v Violation) bool { return v.Promise != c.promise }) {
			t.Errorf("%s: want promise %d broken and no other, and got %v", name, c.promise, found)
		}
	}
}
