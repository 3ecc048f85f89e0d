package bucket

import (
	"slices"
	"testing"

	"admit/internal/store/storetest"
)

func TestOnCluster(t *testing.T) {
	t.Parallel()
	cluster, clock := storetest.StartCluster(t), newClock()
	limit := api("{key: user, rate: 3/h, algorithm: sliding_log}", "{key: user, quota: 9/day}")
	a := startNode(t, cluster.Open(t), limit, WithClock(clock.now))
	b := startNode(t, cluster.Open(t), limit, WithClock(clock.now))
	nodes := []*node{a, b}

	// Rules that share a key spread over the shards.
	if got := together(t, nodes, 1500, func(i int) Call { return nthUser(i / 5) }); got != 900 {
		t.Fatalf("%d allowed, want 900", got)
	}
	counters := map[*storetest.Server]int{}
	for partition := range clusterPartitions {
		master := cluster.Master(partitionPrefix(partition))
		counters[master] += len(master.Client.Keys(t.Context(), partitionPrefix(partition)+"api:*").Val())
	}
	for _, count := range counters {
		if len(counters) != 3 || count < 150 {
			t.Fatalf("600 counters lie as %v", counters)
		}
	}

	receipt := a.check(t, user("{x}").costing(3).refundable()).Receipt
	b.expect(t, user("{x}"), 2, 0)
	a.refund(t, receipt, 1)
	storetest.Await(t, "the other node hears of the refund", func() bool { return b.check(t, user("{x}")).Allowed })
	cluster.MoveSlot(partitionPrefix(partitionOf("{x}", clusterPartitions)))
	if got := a.used(t, "user", "{x}"); !slices.Equal(got, []int64{3, 3}) {
		t.Fatalf("%v used after the slot moved", got)
	}
	storetest.Await(t, "the calls are counted", func() bool {
		stats, err := a.Stats(t.Context(), "api")
		return err == nil && stats.Total.Allowed == 902
	})

	// A batch spreads too, and each counter sees its calls in order.
	calls := make([]Call, 600)
	for i := range calls {
		calls[i] = nthUser(1000 + i%100)
	}
	checked, err := a.CheckAll(t.Context(), "api", calls)
	for i := range calls {
		if err != nil || checked[i].Allowed != (i < 300) {
			t.Fatalf("call %d of a batch: %v", i, err)
		}
	}

	// Rules that do not share a key are still decided together.
	mixed := newNode(t, a.store, api("{key: user, rate: 3/h}", "{rate: 100/h}"), WithClock(clock.now))
	checked, _ = mixed.CheckAll(t.Context(), "api", calls[:40])
	batched := len(slices.DeleteFunc(checked, func(c Checked) bool { return !c.Allowed }))
	if got := together(t, []*node{mixed}, 300, nthUser); batched != 40 || got != 60 {
		t.Fatalf("%d allowed in a batch and %d after it, want 40 and 60", batched, got)
	}

	// One call finds out that a shard is lost, for all its partitions and no others.
	n := newNode(t, cluster.Open(t), limit, WithClock(clock.now))
	lost := cluster.Master(partitionPrefix(partitionOf("u0", clusterPartitions)))
	var want, got []bool
	for _, partition := range n.partitions {
		want = append(want, cluster.Master(partition.prefix) == lost)
	}
	lost.Freeze()
	defer lost.Thaw()
	n.timeout = defaultTimeout
	d := n.check(t, nthUser(0))
	for _, partition := range n.partitions {
		got = append(got, partition.down.Load())
	}
	if !d.Degraded || !slices.Equal(got, want) {
		t.Fatalf("got %+v, with these partitions down: %v, want %v", d, got, want)
	}
}
