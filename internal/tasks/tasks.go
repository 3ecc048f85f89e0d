// Package tasks is all that admit has to do with asynq, which holds and runs stored requests and callbacks.
//
// asynq's client encodes each task, and its server runs and acknowledges it. Both reach Redis through
// connections of this package's, which replace four things. Tasks are stored and deleted in batches.
// Polling gives way to batches that are fetched on notice. A dead worker's tasks are recovered in seconds,
// and not in minutes. And the heartbeat, which would copy every running payload to Redis, writes nothing.
//
// That rests on asynq's insides. assumptions_test.go has a test for each thing assumed of them.
package tasks

import (
	"context"
	"embed"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hibiken/asynq"

	"admit/internal/loop"
	"admit/internal/store"
)

const (
	// never is how long asynq is told to leave alone a task that only admit may move.
	never = 10 * 365 * 24 * time.Hour
	// noticeChannel carries the name of a queue that has tasks to fetch.
	noticeChannel = "admit:tasks"
	// A message that passes through Lua holds Redis for 2 ms a megabyte, so a larger one than these takes
	// a plain command. For a read that is a trip of its own.
	maxLuaWrite, maxLuaRead = 4 << 10, 64 << 10
)

//go:embed lua/*.lua
var lua embed.FS

// Client is one process's way to its queues. It is safe for concurrent use.
type Client struct {
	store     *store.Store
	conn      *conn
	encoder   *asynq.Client
	inspector *asynq.Inspector
	log       *logger
	served    sync.Map // the queues that this process serves, by name
}

// New returns a Client.
func New(st *store.Store, log *slog.Logger) *Client {
	conn := &conn{UniversalClient: st.Client}
	return &Client{
		store: st, conn: conn, log: newLogger(log),
		encoder: asynq.NewClientFromRedisClient(encoderConn{conn}), inspector: asynq.NewInspectorFromRedisClient(conn),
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

	parks, fills, enqueues *store.Batcher[message, struct{}]
	releases, deletes      *store.Batcher[[]string, []string]
}

// Queue returns the queue with the given name, which is also the hash tag of its keys.
func (c *Client) Queue(name, taskType string) *Queue {
	q := &Queue{client: c, name: name, taskType: taskType, keys: keysOf(name), notice: make(chan struct{}, 1)}
	q.parks, q.fills, q.enqueues = newMessageBatcher(q.park), newMessageBatcher(q.fill), newMessageBatcher(q.enqueue)
	q.fills.Size = func(m message) int { return len(m.encoded) }
	q.releases, q.deletes = newIDBatcher(q.release), newIDBatcher(q.delete)
	return q
}

// Recovered counts the tasks that this process has taken back from dead ones.
func (q *Queue) Recovered() int64 { return q.recovered.Load() }
