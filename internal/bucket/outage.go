package bucket

import (
	"context"
	"sync"
	"time"

	"github.com/google/uuid"

	"admit/internal/config"
)

const (
	probeEvery = 200 * time.Millisecond
	// outageRetry is when a call that was refused for want of Redis should come back.
	outageRetry = time.Second
	// maxDebts bounds the quota counters that a process owes. Past it, a call that would add one is refused.
	maxDebts = 100_000
	// debtsPerRun keeps one run of adjust.lua short.
	debtsPerRun = 256
)

// decideAlone decides a call without Redis, as the limit's on_outage says.
func (l *Limiter) decideAlone(p *plan, r *request, partition *partition) Decision {
	now := l.clock.redis()
	r.at = millis(now)
	switch p.outage {
	case config.OutageLocal:
		l.local.decide(r, max(1, l.catalog.Current().Nodes), now)
	case config.OutageAllow:
		r.readAs(func(*slot) reading { return reading{} })
	case config.OutageDeny:
		r.deny()
	}
	decision := r.decision()
	if decision.Allowed && !partition.debts.add(r, now, maxDebts/len(l.partitions)) && p.outage != config.OutageAllow {
		r.deny()
		decision = r.decision()
	}
	decision.Degraded = true
	return decision
}

func (r *request) readAs(read func(*slot) reading) {
	for i := range r.slots {
		r.slots[i].reading = read(&r.slots[i])
	}
}

func (r *request) deny() {
	retry := float64(outageRetry.Milliseconds())
	r.readAs(func(s *slot) reading { return reading{used: float64(s.capacity), wait: retry, reset: retry} })
}

// debts is what quotas have allowed without Redis, and must still be charged.
type debts struct {
	mu   sync.Mutex
	owed map[string]*correction // by counter

	// Only reconcile uses these. A payment is sent under one id until it is known to have been made.
	payment   []*correction
	paymentID string
}

// add notes an allowed call, unless that would make more than most counters owe.
func (d *debts) add(r *request, now time.Time, most int) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	var charged []*slot
	for i := range r.slots {
		if s := &r.slots[i]; s.IsQuota() && s.wait == 0 && r.cost > 0 {
			if d.owed[s.counter] == nil && len(d.owed) >= most {
				return false
			}
			charged = append(charged, s)
		}
	}
	for _, s := range charged {
		debt := d.owed[s.counter]
		if debt == nil || debt.At < millis(s.edge(now, 0)) { // a period that is over is owed nothing
			if d.owed == nil {
				d.owed = map[string]*correction{}
			}
			debt = &correction{counter: s.counter, allowance: s.allowance, At: millis(now)}
			d.owed[s.counter] = debt
		}
		debt.Amount = min(debt.Amount+r.cost, maxCost)
	}
	return true
}

// next returns the payment that is due, if any.
func (d *debts) next() []*correction {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.payment) == 0 && len(d.owed) > 0 {
		d.paymentID = uuid.NewString()
		for counter, debt := range d.owed {
			delete(d.owed, counter)
			if d.payment = append(d.payment, debt); len(d.payment) == debtsPerRun {
				break
			}
		}
	}
	return d.payment
}

// reconcile pays the partition's debts, and then brings it back into use if it was down.
func (n *partition) reconcile(ctx context.Context) {
	down := n.down.Load()
	if down {
		// The probe writes, since a Redis that is full or read-only still answers.
		if _, err := n.adjust(ctx, n.id, probeEvery, 0, nil); err != nil {
			return
		}
	}
	if n.pay(ctx) && down {
		n.down.Store(false)
		n.log.Info("limits are back on Redis", "keys", n.prefix)
		n.pay(ctx)
	}
}

// pay says whether it got through what was owed. It leaves debts that are still coming in for the next time.
func (n *partition) pay(ctx context.Context) bool {
	for more := true; more; {
		payment := n.debts.next()
		if len(payment) == 0 {
			break
		}
		if _, err := n.adjust(ctx, n.debts.paymentID, time.Hour, 0, payment); err != nil {
			return false
		}
		n.debts.payment, more = nil, len(payment) == debtsPerRun
	}
	return true
}
