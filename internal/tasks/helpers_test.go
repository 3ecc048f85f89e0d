package tasks

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"admit/internal/store"
	"admit/internal/store/storetest"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// process is one process's side of the queue "q".
type process struct {
	*Queue
	t *testing.T

	mu  sync.Mutex
	log strings.Builder
}

func newProcess(t *testing.T, st *store.Store) *process {
	p := &process{t: t}
	p.Queue = New(st, slog.New(slog.NewTextHandler(p, nil))).Queue("q", "test")
	return p
}

func start(t *testing.T) (*process, *storetest.Server) {
	t.Parallel()
	server := storetest.Start(t)
	return newProcess(t, server.Open(t)), server
}

func (p *process) Write(line []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(line)
}

func (p *process) logged() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// run is a task that waits for the test to say how it ends.
type run struct {
	Task
	end chan<- error
}

type runs chan run

func (p *process) serve(poll time.Duration) runs {
	started, ended := make(runs, 1000), p.t.Context().Done()
	p.background(p.client.Listen)
	p.background(func(ctx context.Context) error {
		return p.Serve(ctx, Server{Concurrency: 1000, Poll: poll, Handle: func(task Task) error {
			end := make(chan error, 1)
			started <- run{task, end}
			select {
			case err := <-end:
				return err
			case <-ended:
				return nil
			}
		}})
	})
	return started
}

func (p *process) background(loop func(context.Context) error) {
	var running sync.WaitGroup
	running.Go(func() { check(loop(p.t.Context())) })
	p.t.Cleanup(running.Wait)
}

func (r runs) next(t *testing.T) run {
	t.Helper()
	storetest.Await(t, "a task to start", func() bool { return len(r) > 0 })
	return <-r
}

func (p *process) awaitCount(live, archived int) {
	p.t.Helper()
	storetest.Await(p.t, "the count of tasks", func() bool {
		l, a, err := p.Count(p.t.Context())
		return err == nil && l == live && a == archived
	})
}

// abandon fetches what is pending, as a worker does that then dies.
func (p *process) abandon() {
	check(p.client.store.Run(p.t.Context(), fetchScript, p.keys.forScripts(), p.keys.prefix, lease.Seconds(), false, 0, maxLuaRead).Err())
}

// commands counts the calls of each command that Redis has had since the last count.
func commands(t *testing.T, server *storetest.Server) map[string]string {
	stats := server.Client.InfoMap(t.Context(), "commandstats").Val()["Commandstats"]
	check(server.Client.ConfigResetStat(t.Context()).Err())
	return stats
}
