package bucket

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"admit/internal/store/storetest"
)

// stepRedis moves Redis's clock, and not the node's.
func (n *node) stepRedis(by time.Duration) { n.clock.step.Add(int64(by)) }

func TestPaceGoesOnAfterAStepBack(t *testing.T) {
	forEachKind(t, func(t *testing.T, rule string) {
		n, clock := start(t, api(rule))
		n.expect(t, user("a"), 3, 3)
		remembered := n.expect(t, user("b"), 6, 5)
		n.stepRedis(-3 * time.Hour)
		for _, allowed := range []int{2, 5} {
			d := n.expect(t, user("a"), 6, allowed)
			if allowed == 2 {
				d = n.expect(t, user("b"), 1, 0)
			}
			if d.RetryAfter != remembered.RetryAfter || d.Reset != time.Hour {
				t.Fatalf("got %+v, want what it was before the step: %+v", d, remembered)
			}
			clock.advance(d.RetryAfter - time.Millisecond)
			n.expect(t, user("a"), 1, 0)
			clock.advance(time.Millisecond)
			if usage, _ := n.Usage(t.Context(), "api", "user", "a"); usage[0].Remaining == 0 {
				t.Fatalf("nothing is left after the wait: %+v", usage)
			}
			clock.advance(time.Hour - d.RetryAfter)
		}
	})
}

func TestKeysExpireByRedissClockAfterAStepBack(t *testing.T) {
	forEachKind(t, func(t *testing.T, rule string) {
		n, clock := start(t, api(rule))
		n.expect(t, user("a"), 3, 3)
		n.stepRedis(-time.Hour)
		n.expect(t, user("a"), 2, 2)
		expiry := n.store.Client.PExpireTime(t.Context(), n.rule(t, 0).prefixes[0]+"a").Val()
		if want := clock.now().UnixMilli() + 1; expiry.Milliseconds() != want {
			t.Fatalf("the key expires at %d, want %d", expiry.Milliseconds(), want)
		}
	})
}

func TestStepBackGivesADayNoSecondQuota(t *testing.T) {
	t.Parallel()
	for _, sinceMidnight := range []time.Duration{30 * time.Minute, 12 * time.Hour} {
		n, clock := start(t, api("{quota: 5/day}"))
		clock.set(clock.now().Truncate(24 * time.Hour).Add(sinceMidnight))
		n.expect(t, one, 5, 5)
		n.stepRedis(-time.Hour)
		d := n.expect(t, one, 1, 0)
		if d.RetryAfter != 25*time.Hour-sinceMidnight {
			t.Fatalf("got %+v, want a wait until midnight", d)
		}
		clock.advance(d.RetryAfter - time.Millisecond)
		n.expect(t, one, 1, 0)
		clock.advance(time.Millisecond)
		n.expect(t, one, 6, 5)
	}
}

func TestRefundsAcrossAStepBack(t *testing.T) {
	forEachKind(t, func(t *testing.T, rule string) {
		n, clock := start(t, api(rule))
		cleared := n.check(t, user("b").refundable()).Receipt
		before := n.check(t, user("a").costing(3).refundable()).Receipt
		n.stepRedis(-time.Hour)
		after := n.check(t, user("a").costing(2).refundable()).Receipt
		n.refund(t, after, 1)
		n.refund(t, before, 2)
		n.expect(t, user("a"), 5, 3)

		clock.advance(time.Second)
		if err := n.Clear(t.Context(), "api", "user", "b"); err != nil {
			t.Fatal(err)
		}
		n.expect(t, user("b"), 5, 5)
		n.refund(t, cleared, 1)
		n.expect(t, user("b"), 1, 0)

		// The marker of a used receipt is gone by now, so the receipt must stay too old.
		clock.advance(markerLife)
		n.used(t, "user", "a")
		n.stepRedis(-time.Hour)
		_, err := n.Refund(t.Context(), "api", before, nil)
		if fault, ok := errors.AsType[*CallError](err); !ok || !strings.Contains(fault.Detail, "over an hour old") {
			t.Fatalf("got %v", err)
		}
	})
}

func TestOutageShareGoesOnAfterAStepBack(t *testing.T) {
	t.Parallel()
	for _, algorithm := range algorithms {
		clock := newClock()
		n := newNode(t, storetest.New(t), api("{rate: 10/s, algorithm: "+algorithm+"}"), WithClock(clock.now))
		partition := n.partitions[0]
		partition.down.Store(true)
		n.expect(t, one, 11, 10)
		n.stepRedis(-time.Hour)
		partition.reconcile(t.Context())
		partition.down.Store(true)
		if d := n.expect(t, one, 1, 0); d.RetryAfter > time.Second {
			t.Fatalf("%s: got %+v", algorithm, d)
		}
		clock.advance(time.Second)
		n.expect(t, one, 11, 10)
	}
}

func TestOutageIsChargedAfterAStepBack(t *testing.T) {
	t.Parallel()
	n := newNode(t, storetest.New(t), "api: {on_outage: allow, rules: [{quota: 10/hour}]}", WithClock(newClock().now))
	n.expect(t, one, 1, 1)
	n.stepRedis(-time.Hour)
	n.expect(t, one, 1, 1)
	n.partitions[0].down.Store(true)
	n.expect(t, one, 3, 3)
	n.partitions[0].reconcile(t.Context())
	if got := n.used(t, "", ""); !slices.Equal(got, []int64{5}) {
		t.Fatalf("%v used, want 5", got)
	}
}
