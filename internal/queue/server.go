package queue

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/hibiken/asynq"
	"github.com/vmihailenco/msgpack/v5"
)

// errKeep makes asynq keep a task, in its retry set, until the ticket's next turn promotes it.
var errKeep = errors.New("waiting for another turn")

// Sender makes one attempt at a job.
type Sender func(*Attempt) Outcome

// Repeatable reports whether a job may be sent again although the upstream may have received it.
func (r *Room) Repeatable(job *Job) bool {
	switch job.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	upstream := r.Settings().Upstream
	return upstream != nil && upstream.Idempotent
}

// Serve runs the room's jobs as their turns come, on an asynq server. When ctx ends it takes no more,
// and waits up to ten minutes for those in hand, which only ending abort cuts short.
func (r *Room) Serve(ctx, abort context.Context, send Sender) error {
	server := asynq.NewServerFromRedisClient(r.queue.store.Asynq(), asynq.Config{
		Queues:                   map[string]int{r.tag: 1},
		Concurrency:              10_000,
		TaskCheckInterval:        10 * time.Millisecond,
		ShutdownTimeout:          10 * time.Minute, // a stopped server stays in memory for this long
		DelayedTaskCheckInterval: time.Hour,
		JanitorInterval:          time.Hour,
		RetryDelayFunc:           func(int, error, *asynq.Task) time.Duration { return never },
		IsFailure:                func(error) bool { return false },
		// asynq's messages hold task ids, and so ticket ids. What matters of them is logged here.
		LogLevel: asynq.FatalLevel,
	})
	err := server.Start(asynq.HandlerFunc(func(ctx context.Context, task *asynq.Task) error {
		name, _ := asynq.GetTaskID(ctx)
		if r.run(abort, name, task.Payload(), send) {
			return errKeep
		}
		return nil
	}))
	if err != nil {
		return err
	}
	<-ctx.Done()
	server.Shutdown()
	return nil
}

// unpackJob holds a stored request to the rules of a join. Even with an error it returns a job.
func unpackJob(payload []byte) (*Job, error) {
	var job Job
	if err := msgpack.Unmarshal(payload, &job); err != nil {
		return &job, err
	}
	return &job, job.check()
}

// run makes an attempt if the task has a turn. It reports whether the task may still be needed.
func (r *Room) run(ctx context.Context, name string, payload []byte, send Sender) (needed bool) {
	task, err := parseTaskRef(name)
	if err != nil {
		return false
	}
	job, unreadable := unpackJob(payload)
	call := attemptCall{Step: "start", ID: task.ID, Task: task.Task, Nonce: newNonce(), Repeatable: r.Repeatable(job)}
	reply, err := r.insist(ctx, call)
	if err == nil && reply.OK {
		attempt, outcome := r.newAttempt(ctx, call, reply, job), Outcome{Error: "the stored request is unreadable"}
		if unreadable == nil {
			outcome = send(attempt)
		}
		// Even an attempt that was cut short gets a moment to say so.
		finishing, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, cancel) })()
		reply, err = attempt.finish(finishing, outcome)
	}
	if err != nil {
		r.queue.log.Warn("an attempt could not be recorded", "room", r.Name, "ticket", CodeOf(task.ID.uuid()), "error", err)
	}
	return err != nil || reply.Needed
}
