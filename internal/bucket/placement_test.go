package bucket

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"admit/internal/store/storetest"
)

func userAt(i int, addr string) Call {
	call := nthUser(i)
	call.Keys["ip"] = addr
	return call
}

func TestPlacementOnCluster(t *testing.T) {
	t.Parallel()
	const quota, users = "{key: user, quota: 50/day}", 20
	cluster, clock := storetest.StartCluster(t), newClock()
	s := cluster.Open(t)
	fresh := func(t *testing.T, rules ...string) *node {
		t.Helper()
		for _, key := range []string{placementKey("api"), "admit:{meta}:catalog"} {
			s.Client.Del(t.Context(), key)
		}
		clock.advance(48 * time.Hour)
		return newNode(t, s, api(rules...), WithClock(clock.now))
	}

	t.Run("no change of rules moves a counter", func(t *testing.T) {
		others := []string{"{key: ip, rate: 900/h, shadow: true}", "{key: ip, rate: 900/h}", "{rate: 900/h}"}
		for _, first := range [][]string{{quota}, {quota, others[0]}, {quota, others[2]}} {
			n := fresh(t, first...)
			for round, rules := range [][]string{first, {quota, others[0]}, {others[1], quota}, {quota}, {quota, others[2]}, {quota}} {
				n.publish(t, api(rules...))
				nodes := []*node{n, newNode(t, s, api(rules...), WithClock(clock.now))}
				for i := range users {
					if d := nodes[i%2].check(t, userAt(i, "192.0.2.1")); d.Remaining != int64(49-round) || d.Degraded {
						t.Fatalf("%v after %v: got %+v, want %d left", rules, first, d, 49-round)
					}
				}
			}
		}
	})

	t.Run("counters with no record are found", func(t *testing.T) {
		for key, rules := range map[string][]string{
			"admit:{l207}:api:day:user:u0": {quota},
			"admit:{l421}:api:day:user:u0": {quota, "{key: ip, rate: 900/h, shadow: true}"},
		} {
			n := fresh(t, rules...)
			now := millis(clock.now())
			released, _ := binary.Append(nil, binary.LittleEndian, []float64{7, now, now + 1000})
			s.Client.Set(t.Context(), key, released, 0)
			if got := n.used(t, "user", "u0"); !slices.Equal(got, []int64{7}) {
				t.Errorf("%s: %v used, want 7", key, got)
			}
		}
	})

	t.Run("a call in two partitions is all or nothing", func(t *testing.T) {
		n := fresh(t, quota)
		n.expect(t, nthUser(0).costing(50), 1, 1)
		n.publish(t, api(quota, "{rate: 30/h}", "{key: ip, rate: 900/h, shadow: true}"))
		n.expect(t, userAt(0, "192.0.2.1"), 3, 0)
		receipt := n.check(t, userAt(users, "192.0.2.1").costing(5).refundable()).Receipt
		if !n.refund(t, receipt, 5) || n.refund(t, receipt, 5) {
			t.Fatal("want only the first refund to count")
		}
		allowed := together(t, []*node{n}, 100, func(i int) Call { return userAt(1+i%users, "192.0.2.1") })
		var charged int64
		for i := range users {
			charged += n.used(t, "user", nthUser(1 + i).Keys["user"])[0]
		}
		if shadow := n.used(t, "ip", "192.0.2.1")[0]; allowed != 30 || charged != 30 || shadow != 30 {
			t.Fatalf("%d allowed, %d charged to users and %d to the shadow rule; want 30 of each", allowed, charged, shadow)
		}
	})

	t.Run("a shadow rule's outage refuses nothing", func(t *testing.T) {
		n := fresh(t, quota)
		n.check(t, nthUser(0))
		n.publish(t, api(quota, "{key: ip, rate: 1/h, shadow: true}"))
		n.partitions[partitionOf("api", clusterPartitions)].down.Store(true)
		if d := n.expect(t, userAt(0, "192.0.2.1"), 3, 3); d.Degraded || d.Remaining != 46 {
			t.Fatalf("got %+v", d)
		}
	})

	t.Run("a running node restores and follows the record", func(t *testing.T) {
		fresh(t, quota)
		n := startNode(t, s, api(quota), WithClock(clock.now))
		for range 2 {
			storetest.Await(t, "the spread key is recorded", func() bool { return s.Client.GetDel(t.Context(), placementKey("api")).Val() == "user" })
		}
		s.Client.Set(t.Context(), placementKey("api"), "", 0)
		storetest.Await(t, "the node follows the record", func() bool {
			p, err := n.plan("api")
			return err == nil && p.spreadKey == ""
		})
	})
}
