package bucket

import (
	"errors"
	"slices"
	"testing"
	"time"
)

func (n *node) refund(t *testing.T, receipt string, amount int) bool {
	t.Helper()
	refunded, err := n.Refund(t.Context(), "api", receipt, &amount)
	if err != nil {
		t.Fatal(err)
	}
	return refunded
}

func TestRefundGivesBackOnce(t *testing.T) {
	forEachKind(t, func(t *testing.T, rule string) {
		n, _ := start(t, api(rule))
		receipt := n.check(t, user("a").costing(4).refundable()).Receipt
		n.expect(t, user("a"), 3, 1)
		if !n.refund(t, receipt, 3) || n.refund(t, receipt, 1) {
			t.Fatal("want only the first refund to count")
		}
		n.expect(t, user("a"), 5, 3)
	})
}

func TestRefundDoesNotReachLaterCharges(t *testing.T) {
	t.Parallel()
	n, clock := start(t, api("{rate: 1/s}"))
	rules := []string{"quota: 5/hour"}
	for _, algorithm := range algorithms {
		rules = append(rules, "rate: 5/m, algorithm: "+algorithm)
	}
	for i, rule := range rules {
		n.publish(t, api("{key: user, "+rule+"}"))
		clock.set(clock.now().Truncate(time.Hour).Add(time.Hour + 59*time.Minute))
		call := nthUser(i)
		expired := n.check(t, call.costing(3).refundable()).Receipt
		clock.advance(time.Minute)
		cleared := n.check(t, call.costing(5).refundable()).Receipt
		n.refund(t, expired, 3)
		n.expect(t, call, 1, 0)

		clock.advance(time.Millisecond)
		if err := n.Clear(t.Context(), "api", "user", call.Keys["user"]); err != nil {
			t.Fatal(err)
		}
		n.expect(t, call, 5, 5)
		n.refund(t, cleared, 5)
		n.expect(t, call, 1, 0)
	}
}

func TestRefundLeavesOutWhatHasComeBackAlready(t *testing.T) {
	t.Parallel()
	for _, algorithm := range []string{"token_bucket", "sliding_log", "sliding_window"} {
		n, clock := start(t, api("{rate: 10/10s, algorithm: "+algorithm+"}"))
		receipt := n.check(t, one.costing(4).refundable()).Receipt
		clock.advance(3 * time.Second)
		n.expect(t, one.costing(6), 1, 1)
		if algorithm != "token_bucket" {
			clock.advance(7 * time.Second)
		}
		n.refund(t, receipt, 4)
		if got := n.used(t, "", ""); !slices.Equal(got, []int64{6}) {
			t.Errorf("%s: %v used, want the later 6", algorithm, got)
		}
	}
}

func TestRefundOutlastsOlderCharges(t *testing.T) {
	t.Parallel()
	for _, algorithm := range []string{"sliding_log", "sliding_window"} {
		for _, lag := range []int{0, 3, 9} {
			n, clock := start(t, api("{rate: 200/10s, algorithm: "+algorithm+"}"))
			var receipts []string
			for second := range 40 {
				clock.advance(time.Second)
				receipts = append(receipts, n.expect(t, one.costing(10).refundable(), 1, 1).Receipt)
				if second >= lag {
					n.refund(t, receipts[second-lag], 8)
				}
				want := int64(2*min(second+1, 10) + 8*min(second+1, lag))
				if got := n.used(t, "", ""); got[0] != want {
					t.Fatalf("%s, refunds %d s late: %d used after %d s, want %d", algorithm, lag, got[0], second, want)
				}
			}
		}
	}
}

func TestRefundFarBackInALog(t *testing.T) {
	t.Parallel()
	for _, later := range []int64{255, 256} {
		n, clock := start(t, api("{rate: 1000/m, algorithm: sliding_log}"))
		begin := clock.now()
		receipt := n.check(t, one.costing(9).refundable()).Receipt
		for range later {
			clock.advance(time.Millisecond)
			n.expect(t, one, 1, 1)
		}
		n.refund(t, receipt, 7)
		for _, step := range []struct {
			after time.Duration
			want  int64
		}{{time.Second, later + 2}, {time.Minute, later}, {time.Minute + 5*time.Millisecond, later - 5}} {
			clock.set(begin.Add(step.after))
			if got := n.used(t, "", ""); got[0] != step.want {
				t.Errorf("%d later calls: %d used after %v, want %d", later, got[0], step.after, step.want)
			}
		}
	}
}

func TestBadRefunds(t *testing.T) {
	t.Parallel()
	n, clock := start(t, api("{rate: 5/d}")+", other: {rules: [{rate: 5/d}]}")
	receipt := n.check(t, one.costing(2).refundable()).Receipt
	wantFault := func(limit, receipt string, amount int, field string) {
		t.Helper()
		_, err := n.Refund(t.Context(), limit, receipt, &amount)
		if fault, ok := errors.AsType[*CallError](err); !ok || fault.Field != field {
			t.Errorf("got %v, want a fault in %s", err, field)
		}
	}
	wantFault("api", receipt, 3, "amount")
	wantFault("api", receipt, -1, "amount")
	wantFault("api", "", 1, "receipt")
	wantFault("api", receipt[:len(receipt)-4], 1, "receipt")
	wantFault("other", receipt, 1, "receipt")
	clock.advance(receiptLife + time.Second)
	wantFault("api", receipt, 1, "receipt")
	for _, call := range []Call{one.costing(0), one.costing(9)} {
		if d := n.check(t, call.refundable()); d.Receipt != "" {
			t.Errorf("a call that was charged nothing got a receipt: %+v", d)
		}
	}
}
