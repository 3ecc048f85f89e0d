package bucket

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"admit/internal/store/storetest"
)

// resend sends each script twice, as the driver does when it loses a reply.
type resend struct{}

func (resend) DialHook(next redis.DialHook) redis.DialHook { return next }

func (resend) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (resend) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if cmd.Name() == "evalsha" || cmd.Name() == "eval" {
			_ = next(ctx, cmd)
		}
		return next(ctx, cmd)
	}
}

func TestLostRepliesChargeNothingTwice(t *testing.T) {
	forEachKind(t, func(t *testing.T, rule string) {
		n := newNode(t, storetest.New(t), api(rule), WithClock(newClock().now))
		n.store.Client.AddHook(resend{})
		if got := together(t, []*node{n}, 900, func(i int) Call { return nthUser(i % 100) }); got != 500 {
			t.Fatalf("%d allowed, want 500", got)
		}
		receipt := n.check(t, user("a").costing(5).refundable()).Receipt
		if refunded := n.refund(t, receipt, 2); !refunded || !slices.Equal(n.used(t, "user", "a"), []int64{3}) {
			t.Fatalf("refunded is %v, and %v is used", refunded, n.used(t, "user", "a"))
		}
		n.flushTallies(t.Context())
		if stats, err := n.Stats(t.Context(), "api"); err != nil || stats.Total != (Counts{Allowed: 501, Refused: 400}) {
			t.Fatalf("got %+v, %v", stats, err)
		}
	})
}

func TestOvertakenBatchIsDropped(t *testing.T) {
	t.Parallel()
	n := newNode(t, storetest.New(t), api("{rate: 5/h}"))
	p, _ := n.plan("api")
	r, _ := p.resolve(one)
	s := newSender(partitionPrefix(0), "test", 0)
	keys, first := s.encode([]*request{r}, time.Now(), time.Now().Add(time.Hour))
	_, second := s.encode([]*request{r}, time.Now(), time.Now().Add(time.Hour))
	for _, message := range [][]byte{first, second, first} {
		if err := n.store.Run(t.Context(), checkScript, keys, message).Err(); err != nil {
			t.Fatal(err)
		}
	}
	if got := n.used(t, "", ""); !slices.Equal(got, []int64{2}) {
		t.Fatalf("%v used, want 2", got)
	}
}

func TestBatchReadsAndWritesAHotKeyOnce(t *testing.T) {
	t.Parallel()
	n := newNode(t, storetest.New(t), api("{rate: 100/h}"), WithClock(newClock().now))
	n.used(t, "", "") // writes the clock, which is not done for each batch
	p, _ := n.plan("api")
	batch := make([]*request, 200)
	for i := range batch {
		batch[i], _ = p.resolve(one)
	}
	reads, writes := commandCalls(t, n.store, "mget"), commandCalls(t, n.store, "set")
	if err := n.partitions[0].send(t.Context(), batch); err != nil || !batch[99].decision().Allowed || batch[100].decision().Allowed {
		t.Fatalf("want the first 100 allowed; %v", err)
	}
	if r, w := commandCalls(t, n.store, "mget")-reads, commandCalls(t, n.store, "set")-writes; r != 1 || w != 2 {
		t.Fatalf("%d reads and %d writes, want one read, and a write each for the counter and the reply", r, w)
	}
}
