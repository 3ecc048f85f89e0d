package tasks

import (
	"context"
	"fmt"
	"slices"

	"admit/internal/loop"
	"admit/internal/store"
)

// maxIDs keeps each script short for Redis.
const maxIDs = 512

var (
	releaseScript = store.NewScript("release", lua)
	deleteScript  = store.NewScript("delete", lua)
)

// Release hands tasks to a server, in order, and returns the ids that have none. A task that is active
// is taken from its server, which may be dead. If it is not, the task runs twice.
func (q *Queue) Release(ctx context.Context, ids ...string) (missing []string, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	return q.releases.Do(ctx, ids)
}

// Delete removes tasks, whatever their state. One that is running is not stopped.
func (q *Queue) Delete(ctx context.Context, ids ...string) (err error) {
	if len(ids) > 0 {
		_, err = q.deletes.Do(ctx, ids)
	}
	return err
}

// Forget removes what asynq keeps of an empty queue, but for its daily counts of failures, which expire.
func (q *Queue) Forget(ctx context.Context) error {
	pipe := q.client.store.Client.Pipeline()
	pipe.Unlink(ctx, q.keys.prefix+"processed", q.keys.prefix+"failed")
	pipe.SRem(ctx, queuesKey, q.name)
	_, err := pipe.Exec(ctx)
	return err
}

func (q *Queue) release(ctx context.Context, ids []string) ([]string, error) {
	channel := noticeChannel
	if _, served := q.client.served.Load(q.name); served {
		channel = ""
	}
	defer loop.Nudge(q.notice)
	return q.forEach(ctx, releaseScript, ids, channel, q.name)
}

func (q *Queue) delete(ctx context.Context, ids []string) ([]string, error) {
	return q.forEach(ctx, deleteScript, ids)
}

// forEach runs a script whose last arguments are ids, and gathers the ids that it replies with.
func (q *Queue) forEach(ctx context.Context, script *store.Script, ids []string, args ...any) (replied []string, err error) {
	for some := range slices.Chunk(ids, maxIDs) {
		all := append(append(make([]any, 0, 1+len(args)+len(some)), q.keys.prefix), args...)
		for _, id := range some {
			all = append(all, id)
		}
		reply, err := q.client.store.Run(ctx, script, q.keys.forScripts(), all...).StringSlice()
		if err != nil {
			return nil, fmt.Errorf("the tasks of %s: %w", q.name, err)
		}
		replied = append(replied, reply...)
	}
	return replied, nil
}

// newIDBatcher lets concurrent calls share one run. Each gets those of the replied ids that are its own.
func newIDBatcher(run func(context.Context, []string) ([]string, error)) *store.Batcher[[]string, []string] {
	return store.NewBatcher(func(ctx context.Context, calls [][]string) ([][]string, error) {
		replied, err := run(ctx, slices.Concat(calls...))
		replies := make([][]string, len(calls))
		for _, id := range replied {
			for i, call := range calls {
				if slices.Contains(call, id) {
					replies[i] = append(replies[i], id)
				}
			}
		}
		return replies, err
	})
}
