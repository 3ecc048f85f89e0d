package tasks

// Each test here holds asynq to one thing that this package assumes of its insides. After an upgrade
// of asynq, they are what has to pass.

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"admit/internal/store/storetest"
)

// layout describes a queue's keys, leaving out times and the encoded message.
func layout(t *testing.T, client redis.UniversalClient) map[string]any {
	ctx, found := t.Context(), map[string]any{}
	for _, key := range client.Keys(ctx, "asynq:{q}:*").Val() {
		switch client.Type(ctx, key).Val() {
		case "list":
			found[key] = client.LRange(ctx, key, 0, -1).Val()
		case "zset":
			found[key] = client.ZRange(ctx, key, 0, -1).Val()
		case "hash":
			task := client.HGetAll(ctx, key).Val()
			found[key] = []any{task["state"], task["msg"] != ""}
		}
	}
	return found
}

// plainServer is asynq as it comes. It holds each task until the test ends.
func plainServer(t *testing.T, client redis.UniversalClient, concurrency int) <-chan string {
	started := make(chan string, 10)
	server := asynq.NewServerFromRedisClient(client, asynq.Config{
		Queues: map[string]int{"q": 1}, Concurrency: concurrency, TaskCheckInterval: time.Millisecond, LogLevel: asynq.FatalLevel,
	})
	check(server.Start(asynq.HandlerFunc(func(ctx context.Context, _ *asynq.Task) error {
		id, _ := asynq.GetTaskID(ctx)
		started <- id
		<-t.Context().Done()
		return nil
	})))
	t.Cleanup(server.Shutdown)
	return started
}

func TestOurScriptsLeaveRedisAsAsynqsOwnDo(t *testing.T) {
	ours, _ := start(t)
	theirs, ctx := newProcess(t, storetest.New(t)), t.Context()
	inspector := asynq.NewInspectorFromRedisClient(theirs.client.store.Client)
	enqueue := func(id string, options ...asynq.Option) {
		client := asynq.NewClientFromRedisClient(theirs.client.store.Client)
		must(client.Enqueue(asynq.NewTask("test", nil), append(options, asynq.Queue("q"), asynq.TaskID(id))...))
	}
	compare := func(step string) {
		t.Helper()
		if diff := cmp.Diff(layout(t, theirs.client.store.Client), layout(t, ours.client.store.Client)); diff != "" {
			t.Fatalf("after %s:\n%s", step, diff)
		}
	}
	check(ours.Park(ctx, Task{ID: "a"}, Task{ID: "b"}, Task{ID: "a"}, Task{ID: "c"}, Task{ID: "d"}, Task{ID: "e"}))
	for _, id := range []string{"a", "b", "c", "d", "e"} {
		enqueue(id, asynq.ProcessIn(never))
	}
	compare("parking")

	must(ours.Release(ctx, "c", "a", "c", "b"))
	check(errors.Join(inspector.RunTask("q", "c"), inspector.RunTask("q", "a"), inspector.RunTask("q", "b")))
	compare("a release")

	check(ours.Delete(ctx, "b", "d"))
	check(errors.Join(inspector.DeleteTask("q", "b"), inspector.DeleteTask("q", "d")))
	compare("a deletion")

	ours.abandon()
	started := plainServer(t, theirs.client.store.Client, 2)
	<-started
	<-started
	compare("a dequeue")

	check(ours.Enqueue(ctx, "f", nil))
	enqueue("f")
	compare("an enqueue")
}

func TestALargeTaskIsStoredAsASmallOneIs(t *testing.T) {
	p, server := start(t)
	payload := []byte(strings.Repeat("x", 2*maxLuaRead))
	check(errors.Join(p.Park(t.Context(), Task{ID: "a", Payload: payload}), p.Park(t.Context(), Task{ID: "a", Payload: payload})))
	if task := must(asynq.NewInspectorFromRedisClient(server.Client).GetTaskInfo("q", "a")); !slices.Equal(task.Payload, payload) {
		t.Errorf("asynq finds %d bytes", len(task.Payload))
	}
	started := p.serve(0)
	must(p.Release(t.Context(), "a"))
	if task := started.next(t); !slices.Equal(task.Payload, payload) {
		t.Errorf("it runs with %d bytes", len(task.Payload))
	}
}

func TestOurCountsAndKeysAreAsynqs(t *testing.T) {
	p, server := start(t)
	ctx, started := t.Context(), p.serve(0)
	for id, end := range map[string]error{"done": nil, "retry": Retry{After: time.Hour, Failure: "no"}, "archived": GiveUp("never")} {
		check(p.Enqueue(ctx, id, nil))
		started.next(t).end <- end
	}
	check(errors.Join(p.Park(ctx, Task{ID: "scheduled"}), p.Enqueue(ctx, "active", nil)))
	active := started.next(t)
	inspector := asynq.NewInspectorFromRedisClient(server.Client)
	must(asynq.NewClientFromRedisClient(server.Client).Enqueue(asynq.NewTask("test", nil), asynq.Queue("q"), asynq.TaskID("pending")))
	storetest.Await(t, "one task in each state", func() bool {
		info := must(inspector.GetQueueInfo("q"))
		return info.Size == 5 && info.Retry == 1 && info.Archived == 1
	})
	p.awaitCount(4, 1)
	var cursor Cursor
	ids := must(p.Scan(ctx, &cursor))
	for cursor != (Cursor{}) {
		ids = append(ids, must(p.Scan(ctx, &cursor))...)
	}
	if slices.Sort(ids); !slices.Equal(ids, []string{"active", "archived", "pending", "retry", "scheduled"}) {
		t.Errorf("a scan found %v", ids)
	}

	check(p.Delete(ctx, ids...))
	active.end <- nil
	check(p.Forget(ctx))
	for _, key := range server.Client.Keys(ctx, "asynq*").Val() {
		if server.Client.TTL(ctx, key).Val() < 0 {
			t.Errorf("%s stays for ever", key)
		}
	}
}

// spy notes the scripts that asynq sends: their keys, and whether their context had ended.
type spy struct {
	redis.UniversalClient
	mu      sync.Mutex
	scripts map[string]error
	fail    func(keys []string) bool
}

func (s *spy) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scripts[strings.Join(keys, " ")] = ctx.Err()
	if s.fail != nil && s.fail(keys) {
		return redis.NewCmdResult(nil, errors.New("the link is down"))
	}
	return s.UniversalClient.EvalSha(ctx, sha, keys, args...)
}

func TestAServersScriptsCanBeToldApartByTheirKeys(t *testing.T) {
	p, server := start(t)
	ends := map[string]error{"done": nil, "retry": ErrPark, "archived": GiveUp("never")}
	for id := range ends {
		check(p.Enqueue(t.Context(), id, nil))
	}
	client := &spy{UniversalClient: server.Client, scripts: map[string]error{}}
	plain := asynq.NewServerFromRedisClient(client, p.serverConfig(1))
	check(plain.Start(asynq.HandlerFunc(func(ctx context.Context, _ *asynq.Task) error {
		id, _ := asynq.GetTaskID(ctx)
		return ends[id]
	})))
	p.awaitCount(1, 1)
	plain.Shutdown()

	kinds := map[string]int{}
	for script := range client.scripts {
		switch keys := strings.Fields(script); {
		case keys[0] == p.keys.pending:
			kinds["dequeue"]++
		case slices.Contains(keys, p.keys.active) && keys[2] == p.keys.task("done"):
			kinds["done"]++
		case slices.Contains(keys, p.keys.active) && !strings.HasPrefix(keys[2], p.keys.task("")):
			kinds["other acknowledgement"]++
		case strings.HasPrefix(keys[0], "asynq:servers:"), keys[0] == p.keys.lease, keys[0] == p.keys.prefix+"aggregation_sets":
			kinds["heartbeat or recovery"]++
		default:
			t.Errorf("a server would lose its script on %v", keys)
		}
	}
	if want := map[string]int{"dequeue": 1, "done": 1, "other acknowledgement": 2, "heartbeat or recovery": 3}; !maps.Equal(kinds, want) {
		t.Errorf("got %v, want %v", kinds, want)
	}
}

func TestAHeartbeatSendsNothingAndEndsNoTask(t *testing.T) {
	p, server := start(t)
	started := p.serve(0)
	check(p.Enqueue(t.Context(), "large", make([]byte, 900<<10)))
	large := started.next(t)
	commands(t, server)
	time.Sleep(lease + time.Second) // asynq beats every 5 s
	seen := commands(t, server)
	for _, command := range []string{"hset", "setex", "zrem"} {
		if calls, sent := seen["cmdstat_"+command]; sent {
			t.Errorf("%s: %s", command, calls)
		}
	}
	if keys := server.Client.Keys(t.Context(), "asynq:[sw]*").Val(); len(keys) > 0 || len(started) > 0 || p.logged() != "" {
		t.Errorf("Redis has %v, %d tasks began again, and the log says %q", keys, len(started), p.logged())
	}
	if channels := server.Client.PubSubChannels(t.Context(), "asynq*").Val(); len(channels) > 0 {
		t.Errorf("the server listens on %v", channels)
	}
	large.end <- nil
	p.awaitCount(0, 0)
}

func TestAFailedAcknowledgementIsRepeatedWithACancelledContext(t *testing.T) {
	p, _ := start(t)
	check(p.Enqueue(t.Context(), "a", nil))
	failures := 0
	client := &spy{UniversalClient: p.client.conn, scripts: map[string]error{}, fail: func(keys []string) bool {
		if keys[0] == p.keys.active {
			failures++
		}
		return keys[0] == p.keys.active && failures == 1
	}}
	config := p.serverConfig(1)
	config.LogLevel = asynq.FatalLevel
	plain := asynq.NewServerFromRedisClient(client, config)
	check(plain.Start(asynq.HandlerFunc(func(context.Context, *asynq.Task) error { return nil })))
	p.awaitCount(0, 0)
	plain.Shutdown()
	if !slices.Contains(slices.Collect(maps.Values(client.scripts)), context.Canceled) {
		t.Error("asynq now repeats with a live context, so conn need not ignore it")
	}
}

func TestALateAcknowledgementFindsItsTaskGone(t *testing.T) {
	p, _ := start(t)
	t.Cleanup(func() { // once the server has stopped
		if p.logged() != "" {
			t.Errorf("the log says %s", p.logged())
		}
	})
	started := p.serve(0)
	check(p.Enqueue(t.Context(), "a", nil))
	first := started.next(t)
	must(p.Release(t.Context(), "a"))
	started.next(t).end <- ErrPark
	storetest.Await(t, "the task to be parked", func() bool { return p.client.store.Client.Exists(t.Context(), p.keys.retry).Val() == 1 })
	first.end <- nil
	p.awaitCount(0, 0)
}

func TestATakenIDChangesNothingAndOnlyNewWorkIsRefusedInAFullRedis(t *testing.T) {
	p, server := start(t)
	ctx := t.Context()
	check(errors.Join(p.Park(ctx, Task{ID: "a"}), p.Park(ctx, Task{ID: "a"}), p.Enqueue(ctx, "a", nil)))
	check(server.Client.ConfigSet(ctx, "maxmemory", "1").Err())
	if err := p.Park(ctx, Task{ID: "b"}); !redis.IsOOMError(err) {
		t.Errorf("new work in a full Redis gave %v", err)
	}
	check(p.Enqueue(ctx, "c", nil))
	p.awaitCount(2, 0)
}

func TestOnlyAFailureCountsAndNoRetryComesEarly(t *testing.T) {
	p, _ := start(t)
	started := p.serve(0)
	check(p.Enqueue(t.Context(), "a", []byte("payload")))
	started.next(t).end <- Retry{}
	second := started.next(t)
	failed := time.Now()
	second.end <- Retry{After: time.Second, Failure: "no"}
	third := started.next(t)
	if pause := time.Since(failed); second.Failures != 0 || third.Failures != 1 || pause < time.Second {
		t.Errorf("the failures were %d and %d, and the pause %v", second.Failures, third.Failures, pause)
	}
	third.end <- GiveUp("never")
	p.awaitCount(0, 1)
	check(p.client.store.Client.Del(t.Context(), queuesKey).Err())
	listed, found := must(p.Archive(1, 10)), must(p.FindArchived("a"))
	if len(listed) != 1 || !cmp.Equal(&listed[0], found) || found.Error != "never" || string(found.Payload) != "payload" || must(p.FindArchived("b")) != nil {
		t.Errorf("the archive has %+v and %+v", listed, found)
	}
}

// A dequeue may wait for hours. asynq dates its lease before that, and drops the acknowledgement of a task whose lease has ended.
func TestATaskIsNotGivenToADequeueWhoseLeaseIsRunningOut(t *testing.T) {
	p, server := start(t)
	asked := make(chan time.Duration, 1)
	plain := asynq.NewServerFromRedisClient(&dequeueSpy{server.Client, p.keys.pending, asked}, p.serverConfig(1))
	check(plain.Start(asynq.NotFoundHandler()))
	if ownLease := <-asked; ownLease <= minOwnLease || ownLease > time.Minute {
		t.Errorf("a dequeue's first argument is %v ahead", ownLease)
	}
	plain.Shutdown()

	check(p.Enqueue(t.Context(), "late", nil))
	f := p.newFetcher(t.Context(), 0, func() {})
	if message, err := f.next(time.Now().Add(minOwnLease / 2)); !errors.Is(err, redis.Nil) {
		t.Fatalf("an old dequeue got %q, %v", message, err)
	}
	must(f.next(time.Now().Add(2 * minOwnLease)))
	f.finished("late")
}

// dequeueSpy tells how far ahead a dequeue dates its lease.
type dequeueSpy struct {
	redis.UniversalClient
	pending string
	asked   chan<- time.Duration
}

func (s *dequeueSpy) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	if keys[0] == s.pending && len(s.asked) == 0 {
		s.asked <- time.Until(time.Unix(args[0].(int64), 0))
	}
	return s.UniversalClient.EvalSha(ctx, sha, keys, args...)
}
