package tasks

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"admit/internal/loop"
	"admit/internal/store"
)

// These change nothing if an id is taken, as it is when a call is sent again after a lost reply.
var (
	parkScript    = store.NewScript("park", lua)
	enqueueScript = store.NewScript("enqueue", lua)
)

// Park stores tasks that run only once they are released. As new work, they are refused when Redis
// is full or behind. After an error some may have been stored.
func (q *Queue) Park(ctx context.Context, tasks ...Task) error {
	messages, err := q.encodeAll(tasks)
	if err == nil {
		_, err = q.parks.DoAll(ctx, messages)
	}
	if err == nil {
		_, err = q.fills.DoAll(ctx, slices.DeleteFunc(messages, message.isSmall))
	}
	return q.storing(err)
}

// Enqueue stores a task to be run now, even in a full Redis. Once it returns, the caller may forget
// its own record of the work: no failover keeps that deletion and loses the task.
func (q *Queue) Enqueue(ctx context.Context, id string, payload []byte) error {
	m, err := q.encode(Task{ID: id, Payload: payload})
	if err == nil && m.isSmall() {
		_, err = q.enqueues.Do(ctx, m)
	} else if err == nil { // a batch of large ones would hold Redis for too long
		err = q.enqueue(context.WithoutCancel(ctx), []message{m})
	}
	return q.storing(err)
}

func (q *Queue) storing(err error) error {
	if err != nil {
		return fmt.Errorf("storing a task in %s: %w", q.name, err)
	}
	return nil
}

func (q *Queue) encodeAll(tasks []Task) (messages []message, err error) {
	messages = make([]message, len(tasks))
	for i := 0; i < len(tasks) && err == nil; i++ {
		messages[i], err = q.encode(tasks[i])
	}
	return messages, err
}

func (m message) isSmall() bool { return len(m.encoded) <= maxLuaWrite }

// park leaves large messages empty, for fill.
func (q *Queue) park(ctx context.Context, messages []message) error {
	args := append(make([]any, 0, 2+2*len(messages)), q.keys.prefix, time.Now().Add(never).Unix())
	for _, m := range messages {
		if !m.isSmall() {
			m.encoded = nil
		}
		args = append(args, m.id, m.encoded)
	}
	return q.client.store.Run(ctx, parkScript, q.keys.forScripts(), args...).Err()
}

func (q *Queue) fill(ctx context.Context, messages []message) error {
	_, err := q.client.store.Client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, m := range messages {
			pipe.HSet(ctx, q.keys.task(m.id), "msg", m.encoded)
		}
		return nil
	})
	return err
}

func (q *Queue) enqueue(ctx context.Context, messages []message) error {
	// A single master replicates all writes in order, so only a Cluster has to wait for a replica.
	if _, cluster := q.client.store.Client.(*redis.ClusterClient); cluster {
		ctx = store.Durably(ctx, "admit:{"+q.name+"}")
	}
	args := []any{q.keys.prefix}
	for _, m := range messages {
		args = append(args, m.id, m.encoded)
	}
	defer loop.Nudge(q.notice)
	return q.client.store.Run(ctx, enqueueScript, q.keys.forScripts(), args...).Err()
}

func newMessageBatcher(run func(context.Context, []message) error) *store.Batcher[message, struct{}] {
	return store.NewBatcher(func(ctx context.Context, messages []message) ([]struct{}, error) {
		return make([]struct{}, len(messages)), run(ctx, messages)
	})
}
