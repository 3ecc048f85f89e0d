package queue

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
)

const taskType = "admit:job"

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

func (r *Room) parkingTime() int64 {
	for {
		last, next := lastParked.Load(), r.Now().UnixMicro()
		if next <= last && last-next < time.Second.Microseconds() {
			next = last + 1
		}
		if lastParked.CompareAndSwap(last, next) {
			return next
		}
	}
}

// promote hands the tasks whose turn has come to a worker. If that fails, their turns are offered again.
func (r *Room) promote(ctx context.Context, turns ...taskRef) {
	missing, err := r.tasks.Release(ctx, taskNames(turns)...)
	for _, name := range missing {
		task, _ := parseTaskRef(name)
		_, failed := r.attempts.Do(ctx, attemptCall{Step: "lose", ID: task.ID, Task: task.Task})
		err = errors.Join(err, failed)
	}
	if err != nil {
		r.queue.log.Warn("jobs could not take their turns", "room", r.Name, "error", err)
	}
}

// discard deletes tasks that no ticket needs. Whatever it misses, the sweep finds.
func (r *Room) discard(tasks ...taskRef) {
	_ = r.tasks.Delete(context.Background(), taskNames(tasks)...)
}

func taskNames(tasks []taskRef) (names []string) {
	for _, task := range tasks {
		names = append(names, task.String())
	}
	return names
}
