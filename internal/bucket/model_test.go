package bucket

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// A model is an algorithm in its plainest form: it keeps every charge, and works each answer out afresh.
// Its times are whole milliseconds.
type model struct {
	algorithm       string
	count, capacity int64
	period          int64
	charges         []modelCharge
}

type modelCharge struct{ at, cost int64 }

// used is in units of 1/period, so that a bucket's level is a whole number.
func (m *model) used(now int64) (used int64) {
	var last, opened int64
	for i, c := range m.charges {
		switch m.algorithm {
		case "token_bucket", "leaky_bucket":
			used, last = max(0, used-(c.at-last)*m.count)+c.cost*m.period, c.at
		case "fixed_window":
			if i == 0 || c.at >= opened+m.period {
				used, opened = 0, c.at
			}
			used += c.cost * m.period
		case "sliding_window":
			for _, later := range m.charges[i:] {
				if later.at*10/m.period == c.at*10/m.period {
					c.at = later.at
				}
			}
			fallthrough
		case "sliding_log":
			if now < c.at+m.period {
				used += c.cost * m.period
			}
		}
	}
	switch {
	case m.algorithm == "token_bucket" || m.algorithm == "leaky_bucket":
		return max(0, used-(now-last)*m.count)
	case m.algorithm == "fixed_window" && now >= opened+m.period:
		return 0
	}
	return used
}

func (m *model) fits(now, cost int64) bool { return m.used(now)+cost*m.period <= m.capacity*m.period }

// firstAfter says whether a condition first holds at the millisecond in which wait ends.
func firstAfter(now int64, wait time.Duration, holds func(int64) bool) bool {
	at := now + int64(math.Ceil(float64(wait-time.Microsecond)/float64(time.Millisecond)))
	return holds(at) && (at == now || !holds(at-1))
}

func TestAlgorithmsAgreeWithTheirModels(t *testing.T) {
	t.Parallel()
	for _, algorithm := range algorithms {
		t.Run(algorithm, func(t *testing.T) {
			t.Parallel()
			n, clock := start(t, api("{rate: 1/s}"))
			for seed := range uint64(12) {
				random := rand.New(rand.NewPCG(seed, 1))
				m := &model{algorithm: algorithm, count: 1 + random.Int64N(60), period: 1000 * (1 + random.Int64N(20))}
				if m.capacity = m.count; algorithm == "token_bucket" || algorithm == "leaky_bucket" {
					m.capacity = 1 + random.Int64N(60)
				}
				n.publish(t, api(fmt.Sprintf("{key: user, rate: %d/%dms, burst: %d, algorithm: %s}", m.count, m.period, m.capacity, algorithm)))
				for step := range 150 {
					pauses := []int64{0, 1, m.period / m.count, random.Int64N(m.period / m.count), random.Int64N(m.period / 20)}
					if step%50 == 49 {
						pauses = []int64{m.period, m.period / 2, 2 * m.period}
					}
					clock.advance(time.Duration(pauses[random.IntN(len(pauses))]) * time.Millisecond)
					cost := []int64{0, 1, 1, 1, 1, 1, 2, random.Int64N(m.capacity + 2)}[random.IntN(8)]
					call := nthUser(int(seed)).costing(int(cost))
					if fault := m.judge(n.check(t, call), clock.now().UnixMilli(), cost); fault != "" {
						t.Fatalf("seed %d, step %d, cost %d: %s", seed, step, cost, fault)
					}
					n.wantExpiry(t, call, m, clock.now().UnixMilli())
				}
			}
		})
	}
}

func (m *model) judge(d Decision, now, cost int64) string {
	allowed, delay := m.fits(now, cost), time.Duration(m.used(now)*int64(time.Millisecond)/m.count)
	if allowed && cost > 0 {
		m.charges = append(m.charges, modelCharge{now, cost})
	}
	switch {
	case d.Allowed != allowed || d.Degraded || d.Limit != m.capacity:
		return fmt.Sprintf("got %+v, want allowed to be %v", d, allowed)
	case (allowed || cost == 1) && d.Remaining != (m.capacity*m.period-m.used(now))/m.period,
		d.Remaining > (m.capacity*m.period-m.used(now))/m.period: // a remembered refusal may lag
		return fmt.Sprintf("wrong Remaining in %+v", d)
	case !firstAfter(now, d.Reset, func(at int64) bool { return m.used(at) == 0 }):
		return fmt.Sprintf("wrong Reset in %+v", d)
	case cost > m.capacity && d.RetryAfter != 0,
		cost <= m.capacity && !allowed && !firstAfter(now, d.RetryAfter, func(at int64) bool { return m.fits(at, cost) }):
		return fmt.Sprintf("wrong RetryAfter in %+v", d)
	case d.Paced != (allowed && m.algorithm == "leaky_bucket"), d.Paced && (d.Delay-delay).Abs() > 2*time.Microsecond:
		return fmt.Sprintf("got %+v, want a delay of %v", d, delay)
	}
	return ""
}

// wantExpiry holds a key's life to the model's: it goes once it equals a fresh one, and no sooner.
func (n *node) wantExpiry(t *testing.T, call Call, m *model, now int64) {
	t.Helper()
	if m.used(now) == 0 {
		return
	}
	p, _ := n.plan("api")
	r, _ := p.resolve(call)
	expiry, err := n.store.Client.Do(t.Context(), "PEXPIRETIME", r.slots[0].counter).Int64()
	if err != nil || m.used(expiry) != 0 || expiry-2 > now && m.used(expiry-2) == 0 {
		t.Fatalf("at %d the key of %+v expires at %d (%v)", now, m, expiry, err)
	}
}

// The figures are from the tests of github.com/throttled/throttled.
func TestTokenBucketVector(t *testing.T) {
	t.Parallel()
	n, clock := start(t, api("{rate: 1/s, burst: 5}"))
	begin := clock.now()
	for i, step := range []struct {
		at, cost              int
		allowed               bool
		remaining             int64
		fullAfter, retryAfter int64
	}{
		{0, 6, false, 5, 0, 0},
		{0, 1, true, 4, 1000, 0},
		{0, 1, true, 3, 2000, 0},
		{0, 1, true, 2, 3000, 0},
		{0, 1, true, 1, 4000, 0},
		{0, 1, true, 0, 5000, 0},
		{0, 1, false, 0, 5000, 1000},
		{3000, 1, true, 2, 3000, 0},
		{3100, 1, true, 1, 3900, 0},
		{4000, 1, true, 1, 4000, 0},
		{8000, 1, true, 4, 1000, 0},
		{9500, 1, true, 4, 1000, 0},
		{9500, 0, true, 4, 1000, 0},
		{9500, 2, true, 2, 3000, 0},
		{9500, 5, false, 2, 3000, 3000},
		{15000, 6, false, 5, 0, 0},
	} {
		clock.set(begin.Add(time.Duration(step.at) * time.Millisecond))
		want := Decision{
			Allowed: step.allowed, Rule: "global", Limit: 5, Remaining: step.remaining, Window: 5 * time.Second,
			Reset: time.Duration(step.fullAfter) * time.Millisecond, RetryAfter: time.Duration(step.retryAfter) * time.Millisecond,
		}
		if got := n.check(t, one.costing(step.cost)); got != want {
			t.Fatalf("step %d: got %+v, want %+v", i, got, want)
		}
	}
}
