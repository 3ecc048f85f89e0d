package tasks

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"admit/internal/budget"
	"admit/internal/loop"
	"admit/internal/store"
)

const (
	// A task whose lease has not been renewed for this long is taken to be a dead worker's.
	lease      = 5 * time.Second
	renewEvery = lease / 4
	// errorPause keeps a server from spinning: asynq dequeues again at once after an error.
	errorPause = 100 * time.Millisecond
	// minOwnLease is what a task needs of asynq's own lease, to last until its heartbeat extends that.
	minOwnLease = 20 * time.Second
)

var (
	fetchScript = store.NewScript("fetch", lua)
	renewScript = store.NewScript("renew", lua)
)

// fetcher supplies one asynq server with tasks, and keeps their leases alive.
type fetcher struct {
	queue *Queue
	// ctx ends the fetching, and stopped is called once the server has had all that was fetched.
	ctx     context.Context
	stopped func()
	poll    time.Duration
	share   *budget.Share

	// These belong to the server's one dequeuing goroutine.
	fetched  []fetchedTask
	due      *time.Timer
	failedAt time.Time

	mu     sync.Mutex
	leased map[string][]int // messages' sizes, by id; a task that was released while it ran has two
	// renewal is pending while there are leases.
	renewal *time.Timer
}

type fetchedTask struct {
	id   string
	size int
	// message is empty if it is large.
	message string
}

func (q *Queue) newFetcher(ctx context.Context, poll time.Duration, stopped func()) *fetcher {
	return &fetcher{
		queue: q, ctx: ctx, stopped: stopped, poll: cmp.Or(poll, never),
		due: time.NewTimer(0), leased: map[string][]int{}, share: budget.Current().Tasks.Share(),
	}
}

// next waits for a task, and for room to run it, and returns its message. The error is redis.Nil once the
// fetching has ended, or if asynq has to ask again: it dated its own lease, ownLease, before it asked,
// and would not acknowledge a task under one that has run out.
func (f *fetcher) next(ownLease time.Time) (message any, err error) {
	for len(f.fetched) == 0 {
		select {
		case <-f.queue.notice:
		case <-f.due.C:
		case <-f.ctx.Done():
		}
		if f.ctx.Err() != nil {
			f.stopped()
			return nil, redis.Nil
		}
		if err := f.fetch(); err != nil {
			f.failedAt = time.Now()
			f.due.Reset(0)
			loop.Sleep(f.ctx, errorPause)
			return nil, err
		}
	}
	task := f.fetched[0]
	fits := f.share.Acquire(f.ctx, task.size)
	if fits && time.Until(ownLease) < minOwnLease {
		f.share.Release(task.size)
		return nil, redis.Nil
	}
	f.fetched[0], f.fetched = fetchedTask{}, f.fetched[1:]
	if !fits {
		f.unlease(task.id) // another worker recovers it
		return nil, redis.Nil
	}
	if task.message == "" {
		if task.message, err = f.queue.client.store.Client.HGet(context.WithoutCancel(f.ctx), f.queue.keys.task(task.id), "msg").Result(); err != nil {
			f.finished(task.id) // if it still exists, it is recovered
		}
	}
	return task.message, err
}

func (f *fetcher) fetch() error {
	q, now := f.queue, time.Now()
	// After an outage every lease has run out, so live workers first get time to renew theirs.
	mayRecover := now.Sub(f.failedAt) > 2*renewEvery
	reply, err := q.client.store.Run(context.WithoutCancel(f.ctx), fetchScript, q.keys.forScripts(),
		q.keys.prefix, lease.Seconds(), mayRecover, float64(now.UnixMilli())/1000, maxLuaRead).Slice()
	if err != nil {
		return err
	}
	sleep := f.poll
	if millis := reply[0].(int64); millis >= 0 {
		sleep = min(sleep, time.Duration(millis)*time.Millisecond)
	}
	f.due.Reset(sleep)
	q.recovered.Add(reply[1].(int64))

	f.mu.Lock()
	defer f.mu.Unlock()
	for task := range slices.Chunk(reply[2:], 3) {
		id, size := task[0].(string), int(task[1].(int64))
		f.leased[id] = append(f.leased[id], size)
		f.fetched = append(f.fetched, fetchedTask{id, size, task[2].(string)})
	}
	f.scheduleRenewal()
	return nil
}

func (f *fetcher) finished(id string) { f.share.Release(f.unlease(id)) }

// unlease lets a task's lease run out, unless asynq's acknowledgement removes it first. It returns the task's size.
func (f *fetcher) unlease(id string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	sizes := f.leased[id]
	if f.leased[id] = sizes[1:]; len(sizes) == 1 {
		delete(f.leased, id)
	}
	return sizes[0]
}

// scheduleRenewal is called with mu held.
func (f *fetcher) scheduleRenewal() {
	if f.renewal == nil && len(f.leased) > 0 {
		f.renewal = time.AfterFunc(renewEvery, f.renew)
	}
}

func (f *fetcher) renew() {
	f.mu.Lock()
	ids := slices.Collect(maps.Keys(f.leased))
	f.renewal = nil
	f.scheduleRenewal()
	f.mu.Unlock()
	if _, err := f.queue.forEach(context.Background(), renewScript, ids, lease.Seconds()); err != nil {
		f.queue.client.log.Warn("leases could not be renewed: ", err)
	}
}
