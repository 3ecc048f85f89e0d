package tasks

import (
	"context"
	"sync"

	"github.com/redis/go-redis/v9"

	"admit/internal/store"
)

const allowOOM = "#!lua flags=allow-oom\n"

// conn is the Redis client that asynq is given. asynq moves every task with a script, and conn changes
// how those are sent. Concurrent ones share a pipeline, behind a bounded backlog. They ignore their
// caller's context, because asynq retries a failed acknowledgement with one that it has already
// cancelled. And all but new work run in a full Redis, since only finished tasks give memory back.
type conn struct {
	redis.UniversalClient
	batchers sync.Map // by pipelineKey
	allowed  sync.Map // the hash of each script's allowOOM form, by asynq's hash of it
}

// enqueueCall travels through asynq in the context of an enqueue.
type enqueueCall struct {
	newWork, durable bool
	// err is Redis's own error, of which asynq keeps only the text.
	err error
	// message is that of a large parked task, which is left out of the script and has yet to be stored.
	message []byte
	// deferred, if set, takes the script call, which is then not sent but answered as if it had succeeded.
	deferred *[]scriptCall
}

// leaveOutLarge returns the arguments of an enqueue, whose first is the message.
func (call *enqueueCall) leaveOutLarge(args []any) []any {
	if !call.newWork || len(args[0].([]byte)) <= largeMessage {
		return args
	}
	call.message = args[0].([]byte)
	return append([]any{""}, args[1:]...)
}

type enqueueKey struct{}

func (call *enqueueCall) attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, enqueueKey{}, call)
}

func enqueueCallOf(ctx context.Context) *enqueueCall {
	if call, ok := ctx.Value(enqueueKey{}).(*enqueueCall); ok {
		return call
	}
	return new(enqueueCall)
}

func (call *enqueueCall) note(cmd *redis.Cmd) *redis.Cmd {
	call.err = cmd.Err()
	return cmd
}

// pipelineKey keeps a hung master of a Cluster from holding up the others, and a flood of new tasks
// from holding up those that are ending.
type pipelineKey struct {
	master  *redis.Client
	newWork bool
}

type scriptCall struct {
	sha  string
	keys []string
	args []any
}

func (c *conn) cluster() *redis.ClusterClient {
	cluster, _ := c.UniversalClient.(*redis.ClusterClient)
	return cluster
}

func (c *conn) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	call := enqueueCallOf(ctx)
	if call.deferred != nil {
		*call.deferred = append(*call.deferred, scriptCall{sha, keys, args})
		return redis.NewCmdResult(int64(1), nil)
	}
	if !call.newWork {
		allowed, known := c.allowed.Load(sha)
		if !known {
			return redis.NewCmdResult(nil, redis.ErrNoScript) // Eval will bring the text
		}
		sha = allowed.(string)
	}
	if call.durable {
		return call.note(c.UniversalClient.EvalSha(context.WithoutCancel(ctx), sha, keys, args...))
	}
	cmd, err := c.batcher(keys[0], call.newWork).Do(context.Background(), scriptCall{sha, keys, call.leaveOutLarge(args)})
	if err != nil {
		cmd = redis.NewCmdResult(nil, err)
	}
	return call.note(cmd)
}

// Eval follows an EvalSha that found the script cache cold.
func (c *conn) Eval(ctx context.Context, script string, keys []string, args ...any) *redis.Cmd {
	call := enqueueCallOf(ctx)
	if !call.newWork {
		c.allowed.Store(redis.NewScript(script).Hash(), redis.NewScript(allowOOM+script).Hash())
		script = allowOOM + script
	}
	return call.note(c.UniversalClient.Eval(context.WithoutCancel(ctx), script, keys, call.leaveOutLarge(args)...))
}

// SAdd is how asynq lists a queue, before a client's first task. The list is in a slot of its own,
// so the enqueue's context does not apply to it.
func (c *conn) SAdd(ctx context.Context, key string, members ...any) *redis.IntCmd {
	cmd := c.Eval(context.Background(), `return redis.call("SADD", KEYS[1], unpack(ARGV))`, []string{key}, members...)
	return redis.NewIntResult(enqueueCallOf(ctx).note(cmd).Int64())
}

// SIsMember is how asynq's inspector asks whether a queue is on that list. admit knows its queues,
// so nothing stops if Redis loses the list.
func (c *conn) SIsMember(context.Context, string, any) *redis.BoolCmd {
	return redis.NewBoolResult(true, nil)
}

func (c *conn) batcher(key string, newWork bool) *store.Batcher[scriptCall, *redis.Cmd] {
	pipeline := pipelineKey{newWork: newWork}
	if cluster := c.cluster(); cluster != nil {
		pipeline.master, _ = cluster.MasterForKey(context.Background(), key) // if there is none, the script says so
	}
	batcher, ok := c.batchers.Load(pipeline)
	if !ok {
		batcher, _ = c.batchers.LoadOrStore(pipeline, store.NewBatcher(c.pipeline))
	}
	return batcher.(*store.Batcher[scriptCall, *redis.Cmd])
}

func (c *conn) pipeline(ctx context.Context, calls []scriptCall) ([]*redis.Cmd, error) {
	pipe := c.Pipeline()
	cmds := make([]*redis.Cmd, len(calls))
	for i, call := range calls {
		cmds[i] = pipe.EvalSha(ctx, call.sha, call.keys, call.args...)
	}
	_, _ = pipe.Exec(ctx) // each command carries its own error
	return cmds, nil
}
