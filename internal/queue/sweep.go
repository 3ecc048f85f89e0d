package queue

import (
	"context"
	"errors"
	"time"

	"github.com/hibiken/asynq"
)

const (
	// orphanAge is how long a parked task may be without a ticket. A join is refused at half of it.
	orphanAge = 20 * time.Second
	// sweepBytes bounds the requests that one sweep reads, since asynq lists tasks whole.
	sweepBytes    = 8 << 20
	sweepPageSize = 50
)

// Sweeper deletes a room's tasks that no ticket needs, since they may hold credentials. They come
// of a crash between two steps, or of a reset. A Sweeper is for one goroutine.
type Sweeper struct {
	Room *Room
	// pages is how far the last sweep got in each of asynq's sets.
	pages [3]int
	// clearAt is the revision at which the room took no jobs, and had no task left.
	clearAt int64
}

// Sweep does a bounded piece of the work. It reports whether asynq holds tasks that only a running
// server can let go of.
func (s *Sweeper) Sweep(ctx context.Context) (needsServer bool, err error) {
	r, inspector := s.Room, s.Room.queue.inspector
	current := r.current.Load()
	if s.clearAt == current.revision {
		return false, nil
	}
	info, err := inspector.GetQueueInfo(r.tag)
	if err != nil {
		return false, err
	}
	if info.Size == 0 && !current.settings.HoldsJobs() {
		s.clearAt = current.revision
	}
	needsServer = info.Active+info.Pending > 0
	stats, err := r.Stats(ctx)
	if err != nil || info.Size <= stats.Jobs {
		return needsServer, err
	}
	for i, list := range []lister{inspector.ListScheduledTasks, inspector.ListRetryTasks, inspector.ListArchivedTasks} {
		err = errors.Join(err, s.sweepSet(ctx, list, &s.pages[i]))
	}
	return needsServer, err
}

type lister func(queue string, opts ...asynq.ListOption) ([]*asynq.TaskInfo, error)

func (s *Sweeper) sweepSet(ctx context.Context, list lister, page *int) error {
	r := s.Room
	for budget := sweepBytes; budget > 0 && ctx.Err() == nil; {
		found, err := list(r.tag, asynq.Page(*page+1), asynq.PageSize(sweepPageSize))
		if err != nil {
			return err
		}
		var calls []attemptCall
		for _, info := range found {
			budget -= len(info.Payload) + 256
			if task, err := parseTaskRef(info.ID); err == nil && r.queue.Now().Sub(task.parkedAt()) > orphanAge {
				calls = append(calls, attemptCall{Step: "ask", ID: task.ID, Task: task.Task})
			}
		}
		orphans, err := r.unneeded(ctx, calls)
		if err != nil {
			return err
		}
		r.discard(orphans...)
		if len(found) < sweepPageSize {
			*page = 0
			return nil
		}
		if len(orphans) == 0 { // otherwise later tasks have moved up into this page
			*page++
		}
	}
	return nil
}

func (r *Room) unneeded(ctx context.Context, calls []attemptCall) (orphans []taskRef, err error) {
	if len(calls) == 0 {
		return nil, nil
	}
	replies, err := runBatch[attemptCall, attemptReply](ctx, r, attemptScript, calls)
	for i, reply := range replies {
		if !reply.Needed {
			orphans = append(orphans, taskRef{calls[i].ID, calls[i].Task})
		}
	}
	return orphans, err
}
