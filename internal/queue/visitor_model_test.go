package queue

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"admit/client"
	"admit/internal/store/storetest"
)

const (
	modelHold, modelSession, modelAbsentAfter = 8 * time.Second, 6 * time.Second, 3 * time.Second
	// modelSlack covers the rounding of timers, and the poll that is added to absent_after.
	modelSlack = 50 * time.Millisecond
)

// modelVisitor keeps its times on the model's uptime, which stands still in an outage.
type modelVisitor struct {
	ticket  *Ticket
	drawn   bool
	state   client.State
	claimed bool
	// heard is their last read. turnCame is the earliest that their turn can have come, or zero.
	heard, turnCame time.Duration
	shown           int
}

// visitorModel follows a waiting room from outside.
type visitorModel struct {
	*bench
	maxActive int
	uptime    time.Duration
	visitors  []*modelVisitor
}

func (m *visitorModel) live() []*modelVisitor {
	return slices.DeleteFunc(slices.Clone(m.visitors), func(v *modelVisitor) bool { return v.state.Final() })
}

// pick returns a visitor who is still there. If none is, one joins.
func (m *visitorModel) pick(t *rapid.T) *modelVisitor {
	if len(m.live()) == 0 {
		m.join(t)
	}
	live := m.live()
	return live[rapid.IntRange(0, len(live)-1).Draw(t, "visitor")]
}

func (m *visitorModel) join(*rapid.T) {
	ticket := m.bench.join(Join{Claim: true})
	m.visitors = append(m.visitors, &modelVisitor{
		ticket: ticket, drawn: ticket.Reason == client.ReasonEarly, state: ticket.State,
		claimed: ticket.State == client.Admitted, heard: m.uptime, shown: ticket.Shown,
	})
}

func (m *visitorModel) poll(t *rapid.T) {
	v := m.pick(t)
	got := m.bench.poll(v.ticket)
	if got.State == client.Waiting && v.shown > 0 && got.Shown > v.shown {
		t.Fatalf("the page's number rose from %d to %d", v.shown, got.Shown)
	}
	if !got.State.Final() {
		v.heard, v.claimed, v.shown = m.uptime, got.State == client.Admitted, cmp.Or(got.Shown, v.shown)
	}
}

func (m *visitorModel) leave(t *rapid.T) {
	v := m.pick(t)
	v.state = m.end(v.ticket).State
}

func (m *visitorModel) wait(t *rapid.T) {
	d := time.Duration(rapid.SampledFrom([]int{10, 300, 1000, 2500}).Draw(t, "ms")) * time.Millisecond
	for end := m.uptime + d; m.uptime < end; {
		step := min(end-m.uptime, 500*time.Millisecond)
		m.run(step)
		m.uptime += step
		m.compare(t)
	}
}

func (m *visitorModel) interrupt(t *rapid.T) {
	if m.tick(); m.now().Before(m.Settings().OpensAt.Add(time.Second)) {
		return // a step of the clock would move the opening
	}
	m.advance(rapid.SampledFrom([]time.Duration{time.Minute, time.Hour, -time.Second}).Draw(t, "step"))
	m.tick()
}

// inOrder returns the live visitors in the order that the manual gives: the draw by score, then by arrival.
func (m *visitorModel) inOrder() []*modelVisitor {
	draw, err := m.Draw(ctx)
	m.check(err)
	key := func(v *modelVisitor) uint64 {
		if v.drawn {
			return drawScore(draw.Seed, v.ticket.UUID)
		}
		return 1 << 48
	}
	return slices.SortedStableFunc(slices.Values(m.live()), func(a, b *modelVisitor) int { return cmp.Compare(key(a), key(b)) })
}

// peekAll is peek for many, in one trip.
func (m *visitorModel) peekAll(visitors []*modelVisitor) (tickets []client.Ticket) {
	if len(visitors) == 0 {
		return nil
	}
	var lookups []listCall
	for _, v := range visitors {
		lookups = append(lookups, listCall{Question: "lookup", cursor: cursor{Code: string(v.ticket.UUID[:len(Code{})])}})
	}
	replies, err := recordsScript.run(ctx, m.Room, lookups)
	m.check(err)
	for _, reply := range replies {
		tickets = append(tickets, m.describe(&reply.Records[0].View))
	}
	return tickets
}

func (m *visitorModel) compare(t *rapid.T) {
	counts, position := map[client.State]int{}, 0
	live := m.inOrder()
	for i, got := range m.peekAll(live) {
		v, silence := live[i], m.uptime-live[i].heard+modelSlack
		if v.turnCame == 0 && position == 0 && got.Reason != client.ReasonEarly {
			v.turnCame = max(1, m.uptime-500*time.Millisecond) // nobody who is present is ahead
		}
		switch {
		case got.State == client.Expired && (v.turnCame == 0 || m.uptime-v.turnCame+modelSlack < modelHold || silence < modelHold):
			t.Fatalf("a place was lost at %v: its turn came at %v, and it was last read at %v", m.uptime, v.turnCame, v.heard)
		case got.State == client.Done && (!v.claimed || silence < modelSession):
			t.Fatalf("a visit ended after %v of silence", silence)
		case got.State == client.Waiting && v.claimed:
			t.Fatalf("a visitor who was inside is back in the line")
		case got.State == client.Admitted && v.state == client.Waiting && position > 0:
			t.Fatalf("a visitor passed someone who is present")
		case got.State == client.Waiting && got.Reason == "":
			if position++; got.Position != position {
				t.Fatalf("number %d is told %d", position, got.Position)
			}
		case got.Reason == client.ReasonLearning:
			position++
		}
		v.state = got.State
		counts[v.state]++
	}
	if stats := m.stats(); stats.Waiting != counts[client.Waiting] || stats.Active != counts[client.Admitted] || stats.Active > m.maxActive {
		t.Fatalf("the room counts %+v, and the model %v", stats, counts)
	}
}

func TestVisitorsKeepTheirPlacesAndTheirOrder(t *testing.T) {
	for name, settings := range map[string]string{"arrival order": "", "a draw": ", opens_at: 2040-01-01T00:00:02Z, prequeue: 1m"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			st := storetest.New(t)
			rapid.Check(t, func(t *rapid.T) {
				if err := st.Client.FlushAll(ctx).Err(); err != nil {
					t.Fatal(err)
				}
				m := &visitorModel{maxActive: rapid.IntRange(1, 3).Draw(t, "max_active")}
				m.bench = benchOn(t, st, fmt.Sprintf(
					"rate: %d/s, burst: 1, max_active: %d, hold: %v, session: %v, absent_after: %v, claim_within: 2s%s",
					rapid.SampledFrom([]int{1, 10}).Draw(t, "rate"), m.maxActive, modelHold, modelSession, modelAbsentAfter, settings))
				for range 4 {
					m.join(t)
				}
				t.Repeat(map[string]func(*rapid.T){
					"join": m.join, "poll": m.poll, "leave": m.leave, "wait": m.wait, "interrupt": m.interrupt, "": m.compare,
				})
			})
		})
	}
}
