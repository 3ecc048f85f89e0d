package bucket

import (
	"slices"
	"testing"
	"time"

	"admit/internal/store/storetest"
)

func (n *node) waitForRedis(t *testing.T) {
	t.Helper()
	storetest.Await(t, "the node is back on Redis", func() bool { return !n.check(t, user("probe").costing(0)).Degraded })
}

func TestOutageChoices(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		limit   string
		allowed int
	}{
		"a bucket's share":        {api("{key: user, rate: 10/h}"), 5},
		"a window's share":        {api("{key: user, rate: 10/h, algorithm: sliding_log}"), 5},
		"a share is at least one": {api("{key: user, rate: 1/h}"), 1},
		"all rules must allow":    {api("{key: user, rate: 100/h}", "{rate: 6/h}"), 3},
		"a quota denies":          {api("{key: user, rate: 10/h}", "{quota: 10/day}"), 0},
		"a shadow quota does not": {api("{key: user, rate: 10/h}", "{quota: 2/day, shadow: true}"), 5},
		"allow":                   {"api: {on_outage: allow, rules: [{rate: 1/h}]}", 20},
		"deny":                    {"api: {on_outage: deny, rules: [{rate: 100/h}]}", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, clock := storetest.Start(t), newClock()
			s := server.Open(t)
			newNode(t, s, c.limit)
			n := newNode(t, s, c.limit, WithClock(clock.now))
			if nodes := n.catalog.Current().Nodes; nodes != 2 {
				t.Fatalf("%d nodes", nodes)
			}
			server.Kill()
			for range 2 {
				if d := n.expect(t, user("a"), 20, c.allowed); !d.Degraded || !d.Allowed && d.RetryAfter == 0 {
					t.Fatalf("got %+v", d)
				}
				clock.advance(2 * time.Hour)
			}
			checked, err := n.CheckAll(t.Context(), "api", slices.Repeat([]Call{user("a")}, 20))
			if allowed := slices.DeleteFunc(checked, func(c Checked) bool { return !c.Allowed }); err != nil || len(allowed) != c.allowed {
				t.Fatalf("%d of a batch allowed: %v", len(allowed), err)
			}
		})
	}
}

func TestHungRedisIsLeftAndTakenUpAgain(t *testing.T) {
	t.Parallel()
	server := storetest.Start(t)
	n := startNode(t, server.Open(t), api("{key: user, rate: 5/h}"), WithTimeout(defaultTimeout))
	n.waitForRedis(t)
	server.Freeze()
	if d := n.expect(t, user("a"), 1, 1); !d.Degraded {
		t.Fatalf("got %+v", d)
	}
	// If each of these waited for Redis, the test would not end.
	n.expect(t, user("a"), 10_000, 4)
	server.Thaw()
	storetest.Await(t, "the scripts are flushed", func() bool { return n.store.Client.ScriptFlush(t.Context()).Err() == nil })
	n.waitForRedis(t)
	var usage []Usage
	storetest.Await(t, "the usage is read", func() bool {
		usage, _ = n.Usage(t.Context(), "api", "user", "a")
		return usage != nil
	})
	if usage[0].Used != 0 {
		t.Fatalf("the batch that was stuck in Redis was applied after its callers had gone: %+v", usage)
	}
}

func TestQuotaIsChargedForAnOutage(t *testing.T) {
	t.Parallel()
	for outage, allowed := range map[string]int{"local": 6, "allow": 8} {
		t.Run(outage, func(t *testing.T) {
			t.Parallel()
			server, clock := storetest.Start(t, "--appendonly", "yes", "--appendfsync", "always"), newClock()
			n := startNode(t, server.Open(t), "api: {on_outage: "+outage+", rules: [{quota: 10/day}, {quota: 100/hour}]}", WithClock(clock.now))
			n.expect(t, one, 4, 4)
			server.Kill()
			n.expect(t, one, 8, allowed)
			clock.advance(time.Hour)
			server.Restart()
			n.waitForRedis(t)
			if got := n.used(t, "", ""); !slices.Equal(got, []int64{int64(4 + allowed), 0}) {
				t.Fatalf("%v used, want the day charged and the new hour not", got)
			}
			n.expect(t, one, 1, 0)
		})
	}
}

func TestAQuotasShareIsWhatWasLastLeft(t *testing.T) {
	t.Parallel()
	limit := func(rate string) string {
		return "api: {on_outage: local, rules: [{quota: 10/day}, {rate: " + rate + "}]}"
	}
	n := newNode(t, storetest.New(t), limit("100/s"), WithClock(newClock().now))
	partition := n.partitions[0]
	partition.down.Store(true)
	n.expect(t, one, 4, 4)
	partition.reconcile(t.Context())
	n.expect(t, one, 1, 1)
	n.publish(t, limit("200/s"))
	partition.down.Store(true)
	n.expect(t, one, 9, 5)
}

func TestManyDebtsAreAllPaid(t *testing.T) {
	t.Parallel()
	n := newNode(t, storetest.New(t), "api: {on_outage: local, rules: [{key: user, quota: 10/day}]}", WithClock(newClock().now))
	partition := n.partitions[0]
	partition.down.Store(true)
	for i := range 1000 {
		n.expect(t, nthUser(i), 2, 2)
	}
	partition.reconcile(t.Context())
	if got := together(t, []*node{n}, 2000, func(i int) Call { return nthUser(i / 2).costing(9 - i%2) }); got != 1000 {
		t.Fatalf("%d allowed, want each user to have exactly 8 left", got)
	}
}

func TestFullRedisCountsAsAnOutage(t *testing.T) {
	t.Parallel()
	n, _ := start(t, api("{key: user, rate: 5/h}"))
	n.store.Client.ConfigSet(t.Context(), "maxmemory", "1")
	if d := n.expect(t, user("a"), 9, 5); !d.Degraded {
		t.Fatalf("got %+v", d)
	}
	n.store.Client.ConfigSet(t.Context(), "maxmemory", "0")
	n.waitForRedis(t)
}

func TestLocalMemoryIsBounded(t *testing.T) {
	t.Parallel()
	n := newNode(t, storetest.New(t), "api: {on_outage: local, rules: [{key: user, quota: 10/day}]}", WithClock(newClock().now))
	n.partitions[0].down.Store(true)
	for i := range maxDebts {
		n.expect(t, nthUser(i), 1, 1)
	}
	n.expect(t, user("one too many"), 1, 0)
	if shares, debts := n.local.shares.Len(), len(n.partitions[0].debts.owed); shares > maxShares || debts > maxDebts {
		t.Fatalf("%d shares and %d debts", shares, debts)
	}
}
