package store_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"admit/internal/store"
	"admit/internal/store/storetest"
	"admit/internal/tasks"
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

// runTask takes a task the way that a job goes: parked, released, run and deleted.
func runTask(t *testing.T, s *store.Store) {
	t.Helper()
	q := tasks.New(s, slog.Default()).Queue("room.a", "job")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	must(t, q.Park(ctx, tasks.Task{ID: "1"}))
	_, err := q.Release(ctx, "1")
	must(t, err)
	must(t, q.Serve(ctx, tasks.Server{Concurrency: 1, Handle: func(tasks.Task) error {
		stop()
		return nil
	}}))
	if live, _, err := q.Count(t.Context()); live != 0 || err != nil {
		t.Fatalf("%d tasks are left (%v)", live, err)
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
					if add(t, s, 1) == nil {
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
