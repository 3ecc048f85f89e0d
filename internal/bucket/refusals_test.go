package bucket

import (
	"testing"
	"time"

	"admit/internal/store/storetest"
)

func TestFloodOfRefusalsStaysAwayFromRedis(t *testing.T) {
	forEachKind(t, func(t *testing.T, rule string) {
		n, clock := start(t, api(rule))
		first := n.expect(t, user("a"), 6, 5)
		before := commandCalls(t, n.store, "mget")
		clock.advance(time.Second)
		last := n.expect(t, user("a"), 1000, 0)
		if runs := commandCalls(t, n.store, "mget") - before; runs != 0 || last.RetryAfter != first.RetryAfter-time.Second {
			t.Fatalf("%d script runs, and %+v after %+v", runs, last, first)
		}
	})
}

func TestRememberedRefusalHoldsOnlyForItsOwnCall(t *testing.T) {
	t.Parallel()
	n, _ := start(t, api("{rate: 5/h, tiers: {vip: {burst: 7}}}"))
	n.expect(t, one.costing(3), 3, 1)
	n.expect(t, one, 4, 2)
	n.expect(t, one.costing(0), 1, 1)
	n.expect(t, one.as("vip"), 4, 2)
}

// The clock stands still, so only a notice can end a remembered refusal.
func TestOtherNodesHearThatACounterWasFreed(t *testing.T) {
	t.Parallel()
	limit := api("{key: user, rate: 2/h, tiers: {vip: {rate: 2/s}}}")
	a, clock := start(t, limit)
	b := startNode(t, a.store, limit, WithClock(clock.now))
	for name, free := range map[string]func(name, receipt string){
		"refund": func(_, receipt string) { a.refund(t, receipt, 1) },
		"clear":  func(name, _ string) { _ = a.Clear(t.Context(), "api", "user", name) },
		"tier": func(name, _ string) {
			clock.advance(time.Second)
			a.expect(t, user(name).as("vip"), 1, 1)
		},
	} {
		receipt := a.check(t, user(name).refundable()).Receipt
		b.expect(t, user(name), 3, 1)
		free(name, receipt)
		storetest.Await(t, "the other node hears of the "+name, func() bool { return b.check(t, user(name)).Allowed })
	}
	b.expect(t, user("raised"), 3, 2)
	a.publish(t, api("{key: user, rate: 3/h}"))
	storetest.Await(t, "the other node hears of the new rate", func() bool { return b.check(t, user("raised")).Allowed })
}

func TestNoticeOvertakingARefusalWins(t *testing.T) {
	t.Parallel()
	n, clock := start(t, api("{rate: 1/h}"))
	p, _ := n.plan("api")
	r, _ := p.resolve(one)
	n.refusals.recall(r, clock.now())
	r.slots[0].wait = 1000
	n.refusals.forget(r.slots[0].counter)
	n.refusals.remember(r, clock.now())
	n.expect(t, one, 1, 1)
}
