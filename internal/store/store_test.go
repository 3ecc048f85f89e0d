package store_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"admit/internal/store"
	"admit/internal/store/storetest"
)

var scripts = luaFiles(map[string]string{
	"add":  `return redis.call("SADD", KEYS[1], ARGV[1])`,
	"tell": `return redis.call("PUBLISH", ARGV[1], ARGV[2])`,
})

var addScript, tellScript = store.NewScript("add", scripts), store.NewScript("tell", scripts)

const set = "admit:{room.a}:set"

func add(t *testing.T, s *store.Store, member any) error {
	return s.RunDurably(t.Context(), addScript, []string{set}, member).Err()
}

func awaitWrites(t *testing.T, s *store.Store) {
	t.Helper()
	storetest.Await(t, "a write to succeed", func() bool { return add(t, s, "probe") == nil })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("error = %v, want one with %q", err, text)
	}
}

// subscribe returns a function that fails the test unless a message gets through.
func subscribe(t *testing.T, s *store.Store) (expectMessage func(), resumed chan struct{}) {
	const channel = "admit:{room.a}:events"
	var heard sync.Map
	resumed = make(chan struct{}, 1000)
	done := make(chan error)
	go func() {
		done <- s.Subscribe(t.Context(), channel, func(text string) { heard.Store(text, true) }, func() { resumed <- struct{}{} })
	}()
	t.Cleanup(func() { must(t, <-done) })
	return func() {
		t.Helper()
		text := time.Now().String()
		storetest.Await(t, "a message", func() bool {
			s.Run(t.Context(), tellScript, []string{set}, channel, text)
			_, ok := heard.Load(text)
			return ok
		})
	}, resumed
}

// runTasks takes tasks through asynq the way a job goes: parked, promoted, run.
func runTasks(t *testing.T, s *store.Store) {
	t.Helper()
	const tasks, queue = 20, "room.a"
	ran := make(chan string, 2*tasks)
	server := asynq.NewServerFromRedisClient(s.Asynq(), asynq.Config{
		Queues: map[string]int{queue: 1}, TaskCheckInterval: 10 * time.Millisecond, LogLevel: asynq.FatalLevel,
	})
	must(t, server.Start(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error {
		ran <- task.Type()
		return nil
	})))
	defer server.Shutdown()
	client, inspector := asynq.NewClientFromRedisClient(s.Asynq()), asynq.NewInspectorFromRedisClient(s.Asynq())
	errs := make(chan error)
	for n := range tasks {
		go func() {
			task, err := client.Enqueue(asynq.NewTask(fmt.Sprint(n), nil), asynq.Queue(queue), asynq.ProcessIn(time.Hour))
			if err == nil {
				err = inspector.RunTask(queue, task.ID)
			}
			errs <- err
		}()
	}
	for range tasks {
		must(t, <-errs)
	}
	storetest.Await(t, "every task to be acknowledged", func() bool {
		state, err := inspector.GetQueueInfo(queue)
		return err == nil && state.ProcessedTotal == tasks && state.Size == 0
	})
	if len(ran) != tasks {
		t.Fatalf("%d runs of %d tasks", len(ran), tasks)
	}
}

func TestCallsFailInAnOutageAndRecover(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]struct{ begin, end func(*storetest.Server) }{
		"down": {(*storetest.Server).Kill, (*storetest.Server).Restart},
		"hung": {(*storetest.Server).Freeze, (*storetest.Server).Thaw},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := storetest.Start(t)
			s := server.Open(t)
			expectMessage, resumed := subscribe(t, s)
			<-resumed
			outage.begin(server)
			var calls sync.WaitGroup
			for range 200 {
				calls.Go(func() {
					if add(t, s, 1) == nil || s.Asynq().EvalSha(t.Context(), "0", nil).Err() == nil {
						t.Error("a call succeeded")
					}
				})
			}
			calls.Wait()
			outage.end(server)
			awaitWrites(t, s)
			expectMessage()
		})
	}
}

func TestSubscribeSaysWhenItResumes(t *testing.T) {
	t.Parallel()
	server := storetest.Start(t)
	expectMessage, resumed := subscribe(t, server.Open(t))
	<-resumed
	server.Restart()
	expectMessage()
	if len(resumed) == 0 {
		t.Fatal("onResume was not called again")
	}
}

func TestAsynqRunsTasks(t *testing.T) {
	t.Parallel()
	runTasks(t, storetest.New(t))
}

func TestAsynqScriptsIgnoreACancelledContext(t *testing.T) {
	t.Parallel()
	s := storetest.New(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	const script = `return redis.call("INCR", "n")`
	must(t, s.Asynq().Eval(ctx, script, nil).Err())
	if n, err := s.Asynq().EvalSha(ctx, s.Client.ScriptLoad(t.Context(), script).Val(), nil).Int(); n != 2 {
		t.Fatalf("got %d, %v", n, err)
	}
}

func TestAsynqPausesAfterAnError(t *testing.T) {
	t.Parallel()
	server := storetest.Start(t)
	s := server.Open(t)
	server.Kill()
	start := time.Now()
	if err := redis.NewScript("return 1").Run(t.Context(), s.Asynq(), nil).Err(); err == nil || time.Since(start) < 100*time.Millisecond {
		t.Fatalf("%v after %v", err, time.Since(start))
	}
}

func TestLeadIsForOneAtATime(t *testing.T) {
	t.Parallel()
	server := storetest.Start(t)
	a, b := server.Open(t), server.Open(t)
	leads := func(s *store.Store, name string, ttl time.Duration) bool {
		leading, err := s.Lead(t.Context(), name, ttl)
		must(t, err)
		return leading
	}
	if !leads(a, "x", time.Hour) || leads(b, "x", time.Hour) || !leads(b, "y", time.Hour) || !leads(a, "x", time.Millisecond) {
		t.Fatal("want a to hold and renew x, and b to get only y")
	}
	storetest.Await(t, "the lease to lapse", func() bool { return leads(b, "x", time.Hour) })
}

// awaitDurable waits until s has seen that the master has a replica.
func awaitDurable(t *testing.T, s *store.Store, master *storetest.Server) {
	t.Helper()
	must(t, master.Client.ConfigResetStat(t.Context()).Err())
	storetest.Await(t, "a write to wait for a replica", func() bool {
		return add(t, s, "probe") == nil && strings.Contains(master.Client.Info(t.Context(), "commandstats").Val(), "cmdstat_wait:")
	})
}

func TestRunDurablyWaitsForAReplicaButNotForEver(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*storetest.Server){"down": (*storetest.Server).Kill, "hung": (*storetest.Server).Freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			master := storetest.Start(t)
			replica := storetest.Start(t, "--replicaof", "127.0.0.1", master.Port)
			s := master.Open(t)
			awaitDurable(t, s, master)
			for n := range 50 {
				if must(t, add(t, s, n)); !replica.Client.SIsMember(t.Context(), set, n).Val() {
					t.Fatalf("the replica lacks write %d", n)
				}
			}
			fault(replica)
			must(t, s.Run(t.Context(), addScript, []string{set}, "unconfirmed").Err())
			if err := add(t, s, "unconfirmed"); !errors.Is(err, store.ErrNotReplicated) {
				t.Fatalf("a repeat of a write that no replica has: %v", err)
			}
			awaitWrites(t, s)
			replica.Restart()
			awaitDurable(t, s, master)
		})
	}
}
