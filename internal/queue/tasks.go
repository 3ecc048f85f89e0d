package queue

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/hibiken/asynq"
)

const (
	taskType = "admit:job"
	// never is how long asynq is told to leave a task alone. Only a turn, or its ticket's end, moves it.
	never = 10 * 365 * 24 * time.Hour
)

// taskRef names a task: its ticket, and the microsecond at which it was parked. The time tells
// the tasks of a repeated join apart, and tells the sweep how old an orphan is.
type taskRef struct {
	ID   rawID `msgpack:"id"`
	Task int64 `msgpack:"task"`
}

// String puts the time first, so that a new task goes to the end of asynq's sorted set, which is cheapest.
func (t taskRef) String() string { return strconv.FormatInt(t.Task, 10) + "." + t.ID.uuid().String() }

func (t taskRef) parkedAt() time.Time { return time.UnixMicro(t.Task) }

func parseTaskRef(name string) (taskRef, error) {
	parked, ticket, _ := strings.Cut(name, ".")
	id, badID := uuid.Parse(ticket)
	task, badTime := strconv.ParseInt(parked, 10, 64)
	return taskRef{toRaw(id), task}, errors.Join(badID, badTime)
}

// lastParked keeps the names that one process gives out distinct.
var lastParked atomic.Int64

func (q *Queue) parkingTime() int64 {
	for {
		last, next := lastParked.Load(), q.Now().UnixMicro()
		if next <= last && last-next < time.Second.Microseconds() {
			next = last + 1
		}
		if lastParked.CompareAndSwap(last, next) {
			return next
		}
	}
}

// park stores a request as a scheduled task.
func (r *Room) park(ctx context.Context, id rawID, payload []byte) (taskRef, error) {
	task := taskRef{id, r.queue.parkingTime()}
	_, err := r.queue.tasks.EnqueueContext(ctx, asynq.NewTask(taskType, payload),
		asynq.Queue(r.tag), asynq.TaskID(task.String()), asynq.ProcessIn(never), asynq.Timeout(never))
	// A conflict is this very call, sent again after a lost reply.
	if err != nil && !errors.Is(err, asynq.ErrTaskIDConflict) {
		return task, fmt.Errorf("room %s: storing a request: %s", r.Name, task.redact(err))
	}
	return task, nil
}

// redact returns the text of an asynq error without the ticket's id, which is a credential.
func (t taskRef) redact(err error) string {
	return strings.ReplaceAll(err.Error(), t.ID.uuid().String(), CodeOf(t.ID.uuid()).String())
}

// promote hands a task whose turn has come to asynq's servers. If that fails the turn lapses,
// and the ticket is given another.
func (r *Room) promote(ctx context.Context, task taskRef) {
	err := r.queue.inspector.RunTask(r.tag, task.String())
	if err != nil {
		err = r.rescue(ctx, task)
	}
	if err != nil {
		r.queue.log.Warn("a job could not take its turn",
			"room", r.Name, "ticket", CodeOf(task.ID.uuid()), "error", task.redact(err))
	}
}

// rescue deals with a task that asynq would not promote.
func (r *Room) rescue(ctx context.Context, task taskRef) error {
	inspector := r.queue.inspector
	info, err := inspector.GetTaskInfo(r.tag, task.String())
	switch {
	case errors.Is(err, asynq.ErrTaskNotFound):
		_, err = r.attempts.Do(ctx, attemptCall{Step: "lose", ID: task.ID, Task: task.Task})
		return err
	case err != nil, info.State == asynq.TaskStatePending:
		return err
	case info.State != asynq.TaskStateActive:
		return inspector.RunTask(r.tag, task.String())
	}
	// A worker has it, and is probably dead. asynq would take minutes to notice, so use a copy.
	fresh, err := r.park(ctx, task.ID, info.Payload)
	if err != nil {
		return err
	}
	moved, err := r.attempts.Do(ctx, attemptCall{Step: "move", ID: task.ID, Task: task.Task, Copy: fresh.Task})
	if err != nil {
		return err
	}
	if !moved.OK {
		r.discard(fresh)
		return nil
	}
	r.discard(task)
	return inspector.RunTask(r.tag, fresh.String())
}

// discard deletes tasks that no ticket needs. Whatever it misses, the sweep finds.
func (r *Room) discard(tasks ...taskRef) {
	eachTask(tasks, func(task taskRef) { _ = r.queue.inspector.DeleteTask(r.tag, task.String()) })
}

// eachTask acts on all tasks at once, so that their commands share a pipeline.
func eachTask(tasks []taskRef, act func(taskRef)) {
	if len(tasks) == 0 {
		return
	}
	var group sync.WaitGroup
	for _, task := range tasks[1:] {
		group.Go(func() { act(task) })
	}
	act(tasks[0])
	group.Wait()
}
