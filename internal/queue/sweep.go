package queue

import (
	"context"
	"time"

	"admit/internal/tasks"
)

const (
	// orphanAge is how long a parked task may be without a ticket. A join is refused at half of it.
	orphanAge = 20 * time.Second
	// A sweep stops once it has looked at this many tasks that it could not delete.
	sweepBudget = 20_000
)

// Sweeper deletes a room's tasks that no ticket needs, since they may hold credentials. They come
// of a crash between two steps, or of a reset. A Sweeper is for one goroutine.
type Sweeper struct {
	Room   *Room
	cursor tasks.Cursor
	// clearAt is the revision at which the room took no jobs, and had no task left.
	clearAt int64
}

// Sweep does a piece of the work.
func (s *Sweeper) Sweep(ctx context.Context) error {
	r := s.Room
	current := r.current.Load()
	if s.clearAt == current.revision {
		return nil
	}
	stored, err := r.Stored(ctx)
	if err != nil || stored == 0 {
		if err == nil && !current.settings.HoldsJobs() {
			s.clearAt = current.revision
		}
		return err
	}
	if int64(stored) == r.jobs.Swap(0) { // a count serves one sweep, so a stale one hides nothing for long
		return nil
	}
	if stats, err := r.Stats(ctx); err != nil || stored <= stats.Jobs+stats.Kept {
		return err
	}
	for budget := sweepBudget; budget > 0; {
		names, err := r.tasks.Scan(ctx, &s.cursor)
		if err != nil {
			return err
		}
		orphans, err := r.orphans(ctx, names)
		if err != nil {
			return err
		}
		r.discard(orphans...)
		if budget -= len(names) - len(orphans); s.cursor == (tasks.Cursor{}) {
			break
		}
	}
	return nil
}

// Stored counts the room's stored requests, with those that have lost their ticket.
func (r *Room) Stored(ctx context.Context) (int, error) {
	live, archived, err := r.tasks.Count(ctx)
	return live + archived, err
}

func (r *Room) orphans(ctx context.Context, names []string) (orphans []taskRef, err error) {
	var calls []attemptCall
	for _, name := range names {
		if task, err := parseTaskRef(name); err == nil && r.Now().Sub(task.parkedAt()) > orphanAge {
			calls = append(calls, attemptCall{Step: "ask", ID: task.ID, Task: task.Task})
		}
	}
	if len(calls) == 0 {
		return nil, nil
	}
	replies, err := attemptScript.run(ctx, r, calls)
	for i, reply := range replies {
		if !reply.Needed {
			orphans = append(orphans, taskRef{calls[i].ID, calls[i].Task})
		}
	}
	return orphans, err
}
