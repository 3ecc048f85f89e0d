package queue

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"admit/client"
	"admit/internal/store/storetest"
)

// mixed is a room with stored and held requests of several subjects, and an upstream that does anything.
type mixed struct {
	*bench
	stored  []*Ticket
	held    []*Proxied
	running []*Attempt
}

var anyOutcome = rapid.SampledFrom([]Outcome{
	{}, declined(time.Second), declined(time.Hour), unreachable,
	{Error: "502", Retry: true, Outage: true, Unknown: true, Pause: time.Second},
	{Error: "stopped", Abandoned: true, Retry: true, Pause: time.Second},
	{Pause: time.Second}, {HoldFor: time.Second, Hold: client.ReasonQuota}, {HoldFor: time.Second, Hold: client.ReasonQuota, Own: true},
	{Error: "401", Rejected: true},
})

func (m *mixed) started(a *Attempt, err error) (waits bool) {
	if errors.Is(err, ErrNotFound) || refusalOf(err).Cause != "" {
		return false
	}
	if m.check(err); a != nil {
		a.cancel(nil) // it renews no lease
		m.running = append(m.running, a)
	}
	return true
}

// work starts all that has a turn, and returns how long the room then sleeps.
func (m *mixed) work() time.Duration {
	for range 100 {
		reply := m.tick()
		for _, turn := range reply.Turns {
			call := attemptCall{Step: "start", ID: turn.ID, Task: turn.Task, Nonce: newNonce()}
			m.started(m.newAttempt(ctx, call, attemptReply{}, nil), nil)
			_, err := m.attempts.Do(ctx, call)
			m.check(err)
		}
		if reply.Sleep > 0 {
			m.held = slices.DeleteFunc(m.held, func(p *Proxied) bool { return !m.started(p.Claim(ctx, false)) })
			return reply.Sleep.duration() + time.Microsecond
		}
		m.advance(time.Microsecond) // a turn can be due in less time than the clock can tell
	}
	m.t.Fatalf("the room spins: %+v", m.stats())
	return 0
}

func (m *mixed) finishAll(outcome func() Outcome) {
	for _, a := range m.running {
		o := outcome()
		o.Latency = time.Millisecond
		m.check(a.Finish(ctx, o))
	}
	m.running = nil
}

func (m *mixed) isIdle() bool {
	stats := m.stats()
	return stats.Waiting+stats.Active+stats.Uncounted.Scheduled == 0
}

func TestEveryJobEndsWhateverItsUpstreamDoes(t *testing.T) {
	t.Parallel()
	st, subjects := storetest.New(t), rapid.SampledFrom([]string{"a", "a", "b", "c", ""})
	rapid.Check(t, func(t *rapid.T) {
		if err := st.Client.FlushAll(ctx).Err(); err != nil {
			t.Fatal(err)
		}
		settings := fmt.Sprintf("rate: 10/s, keep: 1m, expire_after: 2h, max_active: %d%s", rapid.IntRange(1, 4).Draw(t, "max_active"), upstream)
		fair := rapid.SampledFrom([]string{
			", fair: subject", "", ", per_subject: {rate: 2/s, max_active: 1}", ", per_subject: {rate: 5/s, burst: 3}, lanes: {vip: 2}",
		})
		m := &mixed{bench: benchOn(t, st, settings+fair.Draw(t, "fair"))}
		step := func(t *rapid.T) {
			m.advance(min(m.work(), 2*time.Second))
			m.finishAll(func() Outcome { return anyOutcome.Draw(t, "outcome") })
		}
		t.Repeat(map[string]func(*rapid.T){
			"store": func(t *rapid.T) {
				m.stored = append(m.stored, m.crowd(3, Join{Subject: subjects.Draw(t, "subject")})...)
			},
			"schedule": func(t *rapid.T) {
				at := m.now().Add(time.Duration(rapid.IntRange(0, 5).Draw(t, "seconds")) * time.Second)
				m.stored = append(m.stored, m.join(Join{Subject: subjects.Draw(t, "subject"), NotBefore: at, Deadline: at.Add(3 * time.Second)}))
			},
			"replay": func(*rapid.T) {
				_, err := m.ReplayAll(ctx, Filter{}, true, false)
				m.check(err)
			},
			"hold": func(t *rapid.T) {
				if p, a, err := m.proxy(Join{Subject: subjects.Draw(t, "subject")}, time.Minute); m.started(a, err) {
					m.held = append(m.held, p)
				}
			},
			"cancel": func(t *rapid.T) {
				if len(m.stored) > 0 {
					_, _ = m.End(ctx, m.stored[rapid.IntRange(0, len(m.stored)-1).Draw(t, "job")].UUID) // it may be forgotten
				}
			},
			"step": step, "steps": func(t *rapid.T) { step(t); step(t); step(t) },
			"front end dies": func(*rapid.T) { m.held = nil },
			"worker dies":    func(*rapid.T) { m.work(); m.running = nil },
			"operate": func(t *rapid.T) {
				m.set(settings + fair.Draw(t, "fair"))
				_, err := m.Lift(ctx)
				m.check(err)
			},
		})
		_, err := m.Lift(ctx)
		m.check(err)
		for end := m.now().Add(90 * time.Minute); !m.isIdle(); {
			sleep := m.work()
			if m.finishAll(func() Outcome { return Outcome{} }); m.now().After(end) {
				t.Fatalf("jobs are stuck: %+v", m.stats())
			}
			m.advance(sleep)
		}
		for range 3 {
			m.advance(time.Hour)
			m.work()
		}
		if keys := m.leftovers("admit:{room.r}:*"); len(keys) > 0 || m.stats().Bytes != 0 {
			t.Fatalf("the room keeps %v, and is %+v", keys, m.stats())
		}
	})
}
