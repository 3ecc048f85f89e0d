package tasks

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hibiken/asynq"
)

// Count returns how many tasks are yet to end, and how many are in the archive. Unlike asynq's own
// count, it needs no MEMORY command, which hosted servers may lack.
func (q *Queue) Count(ctx context.Context) (live, archived int, err error) {
	pipe := q.client.store.Client.Pipeline()
	pending, active := pipe.LLen(ctx, q.keys.pending), pipe.LLen(ctx, q.keys.active)
	scheduled, retry, archive := pipe.ZCard(ctx, q.keys.scheduled), pipe.ZCard(ctx, q.keys.retry), pipe.ZCard(ctx, q.keys.archived)
	if _, err := pipe.Exec(ctx); err != nil {
		return 0, 0, fmt.Errorf("counting the tasks of %s: %w", q.name, err)
	}
	return int(pending.Val() + active.Val() + scheduled.Val() + retry.Val()), int(archive.Val()), nil
}

// Payload returns that of a task in any state, or nil if there is none.
func (q *Queue) Payload(id string) ([]byte, error) {
	info, err := q.client.inspector.GetTaskInfo(q.name, id)
	if errors.Is(err, asynq.ErrTaskNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return info.Payload, nil
}

// Cursor is a place in a walk through a queue's tasks. The zero value is both its start and its end.
type Cursor struct {
	part int
	at   uint64
}

// Scan returns the ids of a few hundred tasks, of any state, and moves the cursor past them. A walk
// can miss a task that is pending or active, or changes state meanwhile.
func (q *Queue) Scan(ctx context.Context, cursor *Cursor) (ids []string, err error) {
	const page = 256
	redis, sets, lists := q.client.store.Client, []string{q.keys.scheduled, q.keys.retry, q.keys.archived}, []string{q.keys.pending, q.keys.active}
	var next uint64
	if cursor.part < len(sets) {
		var scored []string
		scored, next, err = redis.ZScan(ctx, sets[cursor.part], cursor.at, "", page).Result()
		for i := 0; i < len(scored); i += 2 {
			ids = append(ids, scored[i])
		}
	} else if ids, err = redis.LRange(ctx, lists[cursor.part-len(sets)], int64(cursor.at), int64(cursor.at)+page-1).Result(); len(ids) == page {
		next = cursor.at + page
	}
	if err != nil {
		return nil, fmt.Errorf("listing the tasks of %s: %w", q.name, err)
	}
	if cursor.at = next; next == 0 {
		cursor.part = (cursor.part + 1) % (len(sets) + len(lists))
	}
	return ids, nil
}

// Archived is a task that was given up. asynq keeps the last 10,000.
type Archived struct {
	Task
	Error string
	At    time.Time
}

func archivedOf(info *asynq.TaskInfo) Archived {
	return Archived{Task{info.ID, info.Payload, info.Retried}, info.LastErr, info.LastFailedAt}
}

// Archive returns a page of the archive, oldest first. The first page is 1.
func (q *Queue) Archive(page, size int) ([]Archived, error) {
	infos, err := q.client.inspector.ListArchivedTasks(q.name, asynq.Page(page), asynq.PageSize(size))
	archived := make([]Archived, len(infos))
	for i, info := range infos {
		archived[i] = archivedOf(info)
	}
	return archived, err
}

// FindArchived returns nil if the archive has no task with the id.
func (q *Queue) FindArchived(id string) (*Archived, error) {
	switch info, err := q.client.inspector.GetTaskInfo(q.name, id); {
	case err == nil && info.State == asynq.TaskStateArchived:
		return new(archivedOf(info)), nil
	case errors.Is(err, asynq.ErrTaskNotFound):
		return nil, nil
	default:
		return nil, err
	}
}
