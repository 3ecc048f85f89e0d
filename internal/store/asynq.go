package store

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// errorPause keeps asynq from spinning: it asks for the next task at once after an error.
const errorPause = 100 * time.Millisecond

const allowOOM = "#!lua flags=allow-oom\n"

// Asynq returns the client to give to asynq. It is closed with the Store.
//
// Concurrent scripts share a pipeline, behind a bounded backlog. They ignore
// their caller's context, because asynq retries a failed acknowledgement with
// one that it has already cancelled. They run even when Redis is out of memory,
// since only finished tasks can give memory back; [NewWork] marks the exception.
func (s *Store) Asynq() redis.UniversalClient { return s.asynq }

// asynqClient changes how scripts are sent; asynq moves every task with one.
type asynqClient struct {
	redis.UniversalClient
	batchers sync.Map // by lane
	allowed  sync.Map // the hash of each script's allowOOM form, by asynq's hash of it
}

// lane keeps a hung master of a Cluster from holding up the others, and a flood of new tasks from
// holding up those that are due.
type lane struct {
	master  *redis.Client
	newWork bool
}

type newWorkKey struct{}

// NewWork marks the context of an asynq call that may be refused when Redis is full or behind.
func NewWork(ctx context.Context) context.Context { return context.WithValue(ctx, newWorkKey{}, true) }

func isNewWork(ctx context.Context) bool { return ctx.Value(newWorkKey{}) != nil }

type scriptCall struct {
	sha  string
	keys []string
	args []any
}

// Replicated marks the context of an asynq call that must reach a replica, as in [Store.RunDurably],
// before something in another slot is written. key is in the call's slot. Only a Cluster needs
// this: a single master replicates all writes in order.
func (s *Store) Replicated(ctx context.Context, key string) context.Context {
	if _, ok := s.Client.(*redis.ClusterClient); !ok {
		return ctx
	}
	return context.WithValue(ctx, durableKey{}, key)
}

func (c *asynqClient) batcher(ctx context.Context, keys []string) *Batcher[scriptCall, *redis.Cmd] {
	l := lane{newWork: isNewWork(ctx)}
	if cluster, ok := c.UniversalClient.(*redis.ClusterClient); ok && len(keys) > 0 {
		l.master, _ = cluster.MasterForKey(context.Background(), keys[0]) // if there is none, the script says so
	}
	batcher, ok := c.batchers.Load(l)
	if !ok {
		batcher, _ = c.batchers.LoadOrStore(l, NewBatcher(c.pipeline))
	}
	return batcher.(*Batcher[scriptCall, *redis.Cmd])
}

func (c *asynqClient) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	if !isNewWork(ctx) {
		allowed, known := c.allowed.Load(sha)
		if !known {
			return redis.NewCmdResult(nil, redis.ErrNoScript) // Eval will bring the text
		}
		sha = allowed.(string)
	}
	if ctx.Value(durableKey{}) != nil {
		return pauseOnError(c.UniversalClient.EvalSha(context.WithoutCancel(ctx), sha, keys, args...))
	}
	cmd, err := c.batcher(ctx, keys).Do(context.Background(), scriptCall{sha, keys, args})
	if err != nil {
		cmd = redis.NewCmdResult(nil, err)
	}
	if isNewWork(ctx) {
		return cmd // its caller is a request, which is owed a quick refusal
	}
	return pauseOnError(cmd)
}

// Eval follows an EvalSha that found the script cache cold.
func (c *asynqClient) Eval(ctx context.Context, script string, keys []string, args ...any) *redis.Cmd {
	if !isNewWork(ctx) {
		c.allowed.Store(redis.NewScript(script).Hash(), redis.NewScript(allowOOM+script).Hash())
		script = allowOOM + script
	}
	return pauseOnError(c.UniversalClient.Eval(context.WithoutCancel(ctx), script, keys, args...))
}

// SAdd is how asynq lists a queue, before a client's first task.
func (c *asynqClient) SAdd(ctx context.Context, key string, members ...any) *redis.IntCmd {
	ctx = context.WithValue(ctx, durableKey{}, nil) // the list is in another slot
	return redis.NewIntResult(c.Eval(ctx, `return redis.call("SADD", KEYS[1], unpack(ARGV))`, []string{key}, members...).Int64())
}

// SIsMember is how asynq asks whether a queue is on that list, before each move of a task. admit
// knows its queues, so this saves a trip, and nothing stops if Redis loses the list.
func (c *asynqClient) SIsMember(context.Context, string, any) *redis.BoolCmd {
	return redis.NewBoolResult(true, nil)
}

// Subscribe is how each server listens for cancellations, which admit never sends. A closed
// subscription spares it a connection of its own.
func (c *asynqClient) Subscribe(ctx context.Context, _ ...string) *redis.PubSub {
	subscription := c.UniversalClient.Subscribe(ctx)
	_ = subscription.Close() // it was never open
	return subscription
}

func (c *asynqClient) pipeline(ctx context.Context, calls []scriptCall) ([]*redis.Cmd, error) {
	pipe := c.Pipeline()
	cmds := make([]*redis.Cmd, len(calls))
	for i, call := range calls {
		cmds[i] = pipe.EvalSha(ctx, call.sha, call.keys, call.args...)
	}
	_, _ = pipe.Exec(ctx) // each command carries its own error
	return cmds, nil
}

func pauseOnError(cmd *redis.Cmd) *redis.Cmd {
	if err := cmd.Err(); err != nil && !errors.Is(err, redis.Nil) && !isNoScript(err) {
		time.Sleep(errorPause)
	}
	return cmd
}

func isNoScript(err error) bool { return redis.HasErrorPrefix(err, "NOSCRIPT") }
