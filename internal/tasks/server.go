package tasks

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hibiken/asynq"
)

// Task is a unit of work in a queue.
type Task struct {
	ID      string
	Payload []byte
	// Failures counts its earlier runs that ended in a Retry with a Failure.
	Failures int
}

// Retry is the error that has a task run again after a pause.
type Retry struct {
	After time.Duration
	// Failure says what went wrong. It is empty if nothing was tried.
	Failure string
}

func (r Retry) Error() string { return r.Failure }

// ErrPark is the error that keeps a task until it is released again.
var ErrPark error = Retry{After: never}

// GiveUp is the error that moves a task to the archive.
type GiveUp string

func (g GiveUp) Error() string { return string(g) }
func (GiveUp) Unwrap() error   { return asynq.SkipRetry }

// Server is how a process runs a queue's tasks.
type Server struct {
	// Handle runs a task, which is deleted if it returns nil. Any task may be run twice.
	Handle      func(Task) error
	Concurrency int
	// Poll is how often to look for tasks of which no notice has come, such as those of a process
	// that has stopped. Zero means never.
	Poll time.Duration
}

// Serve runs tasks on an asynq server until ctx ends, and then waits for those that have begun.
// Without Poll, a queue in which nothing is released costs no command and no server.
func (q *Queue) Serve(ctx context.Context, s Server) error {
	q.client.served.Store(q.name, q)
	unlist := func() { q.client.served.CompareAndDelete(q.name, q) }
	defer unlist()
	if s.Poll == 0 {
		select {
		case <-q.notice:
		case <-ctx.Done():
			return nil
		}
	}
	stopped := make(chan struct{})
	f := q.newFetcher(ctx, s.Poll, sync.OnceFunc(func() { close(stopped) }))
	conn := &serverConn{conn: q.client.conn, fetcher: f, acknowledging: make(chan struct{}, maxAcknowledging)}
	server := asynq.NewServerFromRedisClient(conn, q.serverConfig(s.Concurrency))
	var handlers sync.WaitGroup
	err := server.Start(asynq.HandlerFunc(func(ctx context.Context, task *asynq.Task) error {
		id, _ := asynq.GetTaskID(ctx)
		failures, _ := asynq.GetRetryCount(ctx)
		handlers.Add(1)
		defer handlers.Done()
		defer f.finished(id)
		return s.Handle(Task{id, task.Payload(), failures})
	}))
	if err != nil {
		return err
	}
	<-ctx.Done()
	unlist()
	<-stopped
	server.Shutdown()
	handlers.Wait() // for any that outlast its timeout
	return nil
}

func (q *Queue) serverConfig(concurrency int) asynq.Config {
	return asynq.Config{
		Queues:            map[string]int{q.name: 1},
		Concurrency:       concurrency,
		TaskCheckInterval: time.Millisecond, // a dequeue comes back empty only to be repeated, or while the server stops
		ShutdownTimeout:   10 * time.Minute, // a stopped server stays in memory for this long
		// The fetcher releases retries, and no finished task is kept.
		DelayedTaskCheckInterval: never,
		JanitorInterval:          never,
		IsFailure: func(err error) bool {
			retry, _ := errors.AsType[Retry](err)
			return retry.Failure != ""
		},
		RetryDelayFunc: func(_ int, err error, _ *asynq.Task) time.Duration {
			retry, _ := errors.AsType[Retry](err)
			return retry.After + time.Second // asynq rounds down to the second
		},
		Logger:   q.client.log,
		LogLevel: asynq.WarnLevel,
	}
}
