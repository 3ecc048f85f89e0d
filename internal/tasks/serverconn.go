package tasks

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// maxAcknowledging leaves the rest of the connection pool to others when thousands of tasks fail at once.
	maxAcknowledging = 4
	// failFastFor is how long a stopping server sends no acknowledgement after one has failed.
	failFastFor = time.Second
)

var errStopping = errors.New("the server is stopping, and Redis does not answer")

// serverConn is the Redis client of one asynq server. It answers dequeues from the fetcher, deletes the
// tasks that are done, and passes other acknowledgements on. All else that a server sends is its heartbeat
// and its own recovery, which the fetcher's leases replace, and is answered as if it had been done.
type serverConn struct {
	*conn
	fetcher       *fetcher
	acknowledging chan struct{}
	failedAt      atomic.Int64 // in Unix nanoseconds
}

func (c *serverConn) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	queue := c.fetcher.queue
	switch {
	case keys[0] == queue.keys.pending:
		return redis.NewCmdResult(c.fetcher.next(time.Unix(args[0].(int64), 0)))
	case !slices.Contains(keys, queue.keys.active):
		return redis.NewCmdResult([]any{}, nil)
	}
	if id, done := strings.CutPrefix(keys[2], queue.keys.task("")); done {
		return c.acknowledge(func() *redis.Cmd { return redis.NewCmdResult("OK", queue.Delete(context.Background(), id)) })
	}
	c.acknowledging <- struct{}{}
	defer func() { <-c.acknowledging }()
	return c.acknowledge(func() *redis.Cmd { return c.conn.EvalSha(ctx, sha, keys, args...) })
}

// Eval is reached only by an acknowledgement.
func (c *serverConn) Eval(ctx context.Context, script string, keys []string, args ...any) *redis.Cmd {
	return c.acknowledge(func() *redis.Cmd { return c.conn.Eval(ctx, script, keys, args...) })
}

// acknowledge accepts one that was sent twice, or whose task has been released or deleted since.
// A stopping server repeats those that have failed one by one, so a hung Redis would hold it up for a timeout each.
// They fail at once instead, and their leases run out.
func (c *serverConn) acknowledge(send func() *redis.Cmd) *redis.Cmd {
	if c.fetcher.ctx.Err() != nil && time.Since(time.Unix(0, c.failedAt.Load())) < failFastFor {
		return redis.NewCmdResult(nil, errStopping)
	}
	cmd := send()
	switch err := cmd.Err(); {
	case redis.HasErrorPrefix(err, "NOT FOUND"):
		return redis.NewCmdResult("OK", nil)
	case err != nil && !redis.HasErrorPrefix(err, "NOSCRIPT"):
		c.failedAt.Store(time.Now().UnixNano())
	}
	return cmd
}

func (*serverConn) ZAdd(context.Context, string, ...redis.Z) *redis.IntCmd { return new(redis.IntCmd) }
func (*serverConn) ZAddXX(context.Context, string, ...redis.Z) *redis.IntCmd {
	return new(redis.IntCmd)
}
func (*serverConn) ZRem(context.Context, string, ...any) *redis.IntCmd { return new(redis.IntCmd) }

// Subscribe is how a server listens for cancellations, which admit never sends. It waits for the
// server to stop and then fails, which spares a connection.
func (c *serverConn) Subscribe(ctx context.Context, _ ...string) *redis.PubSub {
	<-c.fetcher.ctx.Done()
	subscription := c.conn.Subscribe(ctx)
	_ = subscription.Close() // it was never open
	return subscription
}
