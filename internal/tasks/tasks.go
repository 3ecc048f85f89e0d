// Package tasks is all that admit has to do with asynq, which holds and runs stored requests and callbacks.
//
// asynq's client stores each task, and its server runs and acknowledges it. Both reach Redis through
// a connection of this package's, which replaces three things. Polling gives way to batches that are
// fetched on notice. A dead worker's tasks are recovered in seconds, and not in minutes. And the
// heartbeat, which would copy every running payload to Redis, writes nothing.
//
// That rests on asynq's insides. assumptions_test.go has a test for each thing assumed of them.
package tasks

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"admit/internal/loop"
	"admit/internal/store"
)

const (
	// never is how long asynq is told to leave alone a task that only admit may move.
	never = 10 * 365 * 24 * time.Hour
	// noticeChannel carries the name of a queue that has tasks to fetch.
	noticeChannel = "admit:tasks"
	// A message over largeMessage bytes goes round Lua, which would hold Redis for 2 ms a megabyte.
	largeMessage = 64 << 10
)

//go:embed lua/*.lua
var lua embed.FS

// Client is one process's way to its queues. It is safe for concurrent use.
type Client struct {
	store     *store.Store
	conn      *conn
	enqueuer  *asynq.Client
	inspector *asynq.Inspector
	log       *logger
	served    sync.Map // the queues that this process serves, by name
}

// New returns a Client.
func New(st *store.Store, log *slog.Logger) *Client {
	conn := &conn{UniversalClient: st.Client}
	return &Client{
		store: st, conn: conn, log: newLogger(log),
		enqueuer: asynq.NewClientFromRedisClient(conn), inspector: asynq.NewInspectorFromRedisClient(conn),
	}
}

// Listen hears of the tasks that other processes release, until ctx ends. A notice can be missed, so
// release a task again if it does not start.
func (c *Client) Listen(ctx context.Context) error {
	return c.store.Subscribe(ctx, noticeChannel, func(name string) {
		if q, served := c.served.Load(name); served {
			loop.Nudge(q.(*Queue).notice)
		}
	}, func() {})
}

// Queue is one asynq queue. It is safe for concurrent use.
type Queue struct {
	client         *Client
	name, taskType string
	keys           keys
	notice         chan struct{}
	recovered      atomic.Int64

	releases, deletes *store.Batcher[[]string, []string]
}

// Queue returns the queue with the given name, which is also the hash tag of its keys.
func (c *Client) Queue(name, taskType string) *Queue {
	q := &Queue{client: c, name: name, taskType: taskType, keys: keysOf(name), notice: make(chan struct{}, 1)}
	q.releases, q.deletes = newIDBatcher(q.release), newIDBatcher(q.delete)
	return q
}

// Park stores a task that runs only once it is released. As new work, it is refused when Redis is full or behind.
func (q *Queue) Park(ctx context.Context, id string, payload []byte) error {
	return q.enqueue(ctx, &enqueueCall{newWork: true}, id, payload, asynq.ProcessIn(never))
}

// ParkAll is Park for many tasks, in few trips to Redis. It returns the error of each.
func (q *Queue) ParkAll(ctx context.Context, ids []string, payloads [][]byte) []error {
	errs := make([]error, len(ids))
	var calls []scriptCall
	var indexes []int
	for i, id := range ids {
		if len(payloads[i]) > largeMessage {
			errs[i] = q.Park(ctx, id, payloads[i])
		} else if errs[i] = q.enqueue(ctx, &enqueueCall{deferred: &calls}, id, payloads[i], asynq.ProcessIn(never)); errs[i] == nil {
			indexes = append(indexes, i)
		}
		if errs[i] != nil { // Redis is in trouble, and each further try could take a timeout
			return slices.Repeat(errs[i:i+1], len(ids))
		}
	}
	if len(calls) == 0 {
		return errs
	}
	batcher := q.client.conn.batcher(calls[0].keys[0], true)
	cmds, err := batcher.DoAll(ctx, calls)
	if cold := slices.IndexFunc(cmds, isNoScript); cold >= 0 {
		// A single call brings the script's text. Storing a task again changes nothing.
		if err := q.Park(ctx, ids[indexes[cold]], payloads[indexes[cold]]); err != nil {
			return slices.Repeat([]error{err}, len(ids))
		}
		cmds, err = batcher.DoAll(ctx, calls)
	}
	for n, i := range indexes {
		if errs[i] = err; n < len(cmds) {
			errs[i] = cmds[n].Err()
		}
	}
	return errs
}

func isNoScript(cmd *redis.Cmd) bool { return redis.HasErrorPrefix(cmd.Err(), "NOSCRIPT") }

// Enqueue stores a task to be run now, even in a full Redis. Once it returns, the caller may forget
// its own record of the work: no failover keeps that deletion and loses the task.
func (q *Queue) Enqueue(ctx context.Context, id string, payload []byte) error {
	// A single master replicates all writes in order, so only a Cluster has to wait for a replica.
	call := &enqueueCall{durable: q.client.conn.cluster() != nil}
	if call.durable {
		ctx = store.Durably(ctx, "admit:{"+q.name+"}")
	}
	defer loop.Nudge(q.notice)
	return q.enqueue(ctx, call, id, payload)
}

// enqueue changes nothing if the id is taken, as it is when a call is sent again after a lost reply.
func (q *Queue) enqueue(ctx context.Context, call *enqueueCall, id string, payload []byte, options ...asynq.Option) error {
	// A task's handler decides when to give up.
	options = append(options, asynq.Queue(q.name), asynq.TaskID(id), asynq.Timeout(never), asynq.MaxRetry(1<<30))
	_, err := q.client.enqueuer.EnqueueContext(call.attach(ctx), asynq.NewTask(q.taskType, payload), options...)
	switch {
	case err != nil && !errors.Is(err, asynq.ErrTaskIDConflict):
		err = cmp.Or(call.err, err)
	case call.message != nil:
		err = q.client.store.Client.HSet(context.WithoutCancel(ctx), q.keys.task(id), "msg", call.message).Err()
	default:
		err = nil
	}
	if err != nil {
		return fmt.Errorf("storing a task in %s: %w", q.name, err)
	}
	return nil
}

// Recovered counts the tasks that this process has taken back from dead ones.
func (q *Queue) Recovered() int64 { return q.recovered.Load() }
