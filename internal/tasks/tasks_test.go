package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"admit/internal/store"
	"admit/internal/store/storetest"
)

func TestAReleaseReachesAnotherProcessWhichDoesNotPoll(t *testing.T) {
	front, server := start(t)
	ctx, started := t.Context(), newProcess(t, server.Open(t)).serve(0)
	ids := make([]string, 300)
	for i := range ids {
		ids[i] = fmt.Sprint(i)
		check(front.Park(ctx, Task{ID: ids[i]}))
	}
	storetest.Await(t, "the worker to listen", func() bool { return server.Client.PubSubNumSub(ctx, noticeChannel).Val()[noticeChannel] == 1 })
	if missing := must(front.Release(ctx, append(ids, "lost")...)); !slices.Equal(missing, []string{"lost"}) {
		t.Errorf("%v are missing", missing)
	}
	for range ids {
		started.next(t).end <- nil
	}
	front.awaitCount(0, 0)
	commands(t, server)
	time.Sleep(time.Second)
	// The one look that may come is at the end of the leases.
	if calls := commands(t, server)["cmdstat_lrange"]; calls != "" && !strings.HasPrefix(calls, "calls=1,") {
		t.Errorf("an empty queue was polled: %s", calls)
	}
}

func TestOnlyADeadWorkersTaskIsRecoveredEvenInAFullRedis(t *testing.T) {
	dead, server := start(t)
	ctx := t.Context()
	check(dead.Enqueue(ctx, "abandoned", nil))
	dead.abandon()
	check(dead.Enqueue(ctx, "slow", nil))
	check(server.Client.ConfigSet(ctx, "maxmemory", "1").Err())

	live, idle := newProcess(t, server.Open(t)), newProcess(t, server.Open(t))
	started := live.serve(time.Second)
	others := idle.serve(time.Second)
	time.Sleep(lease + 2*renewEvery)
	storetest.Await(t, "the recovery", func() bool { return len(started)+len(others) >= 2 })
	if runs, recovered := len(started)+len(others), live.Recovered()+idle.Recovered(); runs != 2 || recovered != 1 {
		t.Errorf("two tasks had %d runs, and %d were recovered", runs, recovered)
	}
}

func TestAnOutageIsLoggedWithoutSpinningAndCostsNoLease(t *testing.T) {
	t.Parallel()
	server := storetest.Start(t, "--appendonly", "yes", "--appendfsync", "always")
	p := newProcess(t, server.Open(t))
	started := p.serve(100 * time.Millisecond)
	check(p.Enqueue(t.Context(), "slow", nil))
	slow := started.next(t)
	server.Kill()
	time.Sleep(lease + time.Second)
	server.Restart()
	storetest.Await(t, "Redis to answer", func() bool { return p.Enqueue(t.Context(), "next", nil) == nil })
	if next := started.next(t); next.ID != "next" || p.Recovered() > 0 {
		t.Errorf("%s ran, and %d were recovered", next.ID, p.Recovered())
	}
	slow.end <- nil
	if log := p.logged(); !strings.Contains(log, "Dequeue error") || strings.Count(log, "\n") > 30 {
		t.Errorf("the log says:\n%s", log)
	}
}

func TestAHungRedisDoesNotHoldUpAStop(t *testing.T) {
	p, server := start(t)
	const count = 200 // one by one, their acknowledgements would take five minutes to time out
	ctx, stop := context.WithCancel(t.Context())
	started, stopped := make(chan struct{}, count), make(chan error, 1)
	for i := range count {
		check(p.Enqueue(ctx, fmt.Sprint(i), nil))
	}
	go func() {
		stopped <- p.Serve(ctx, Server{Concurrency: count, Handle: func(Task) error {
			started <- struct{}{}
			<-ctx.Done()
			return ErrPark
		}})
	}()
	storetest.Await(t, "all tasks to start", func() bool { return len(started) == count })
	server.Freeze()
	stop()
	select {
	case err := <-stopped:
		check(err)
	case <-time.After(30 * time.Second):
		t.Error("the server is still stopping")
	}
}

func TestAMessageWithoutAStateIsDeletedToo(t *testing.T) {
	p, server := start(t)
	check(p.fill(t.Context(), []message{{"a", []byte("its parking was lost in a failover")}}))
	check(p.Delete(t.Context(), "a"))
	if keys := server.Client.Keys(t.Context(), "asynq:*").Val(); len(keys) > 0 {
		t.Errorf("Redis has %v", keys)
	}
}

func TestTheLogHasATicketsCodeButNotItsID(t *testing.T) {
	p, _ := start(t)
	id, started := uuid.NewString(), p.serve(0)
	check(p.Enqueue(t.Context(), "1."+id, nil))
	started.next(t).end <- GiveUp("never")
	p.awaitCount(0, 1)
	if log := p.logged(); !strings.Contains(log, id[:13]) || strings.Contains(log, id[:18]) {
		t.Errorf("the log says %s", log)
	}
}

func TestOnAClusterAnEnqueueWaitsForAReplica(t *testing.T) {
	t.Parallel()
	cluster := storetest.StartCluster(t)
	p, master := newProcess(t, cluster.Open(t)), cluster.Master("{q}")
	enqueue := func() error { return p.Enqueue(t.Context(), uuid.NewString(), nil) }
	commands(t, master) // opening the store has tried WAIT
	storetest.Await(t, "a task to wait for a replica", func() bool { return enqueue() == nil && commands(t, master)["cmdstat_wait"] != "" })
	for _, node := range cluster.Nodes {
		if node.Client.InfoMap(t.Context(), "replication").Item("Replication", "master_port") == master.Port {
			node.Freeze()
		}
	}
	storetest.Await(t, "a task that no replica has to be refused", func() bool { return errors.Is(enqueue(), store.ErrNotReplicated) })
}

func TestAHungShardHoldsUpNoOtherQueue(t *testing.T) {
	t.Parallel()
	cluster := storetest.StartCluster(t)
	p, hung, name := newProcess(t, cluster.Open(t)), cluster.Master("{q}"), "0"
	for n := 1; cluster.Master("{"+name+"}") == hung; n++ {
		name = fmt.Sprint(n)
	}
	healthy := p.client.Queue(name, "test")
	check(errors.Join(p.Park(t.Context(), Task{ID: "a"}), healthy.Park(t.Context(), Task{ID: "a"})))
	hung.Freeze()
	stuck := make(chan error, 1)
	go func() { stuck <- p.Park(t.Context(), Task{ID: "b"}) }()
	for len(stuck) == 0 {
		check(healthy.Park(t.Context(), Task{ID: "b"}))
	}
}
