package tasks

import (
	"context"
	"sync"

	"github.com/redis/go-redis/v9"
)

const allowOOM = "#!lua flags=allow-oom\n"

// conn is the Redis client that asynq is given. It changes how asynq's own scripts are sent. They ignore
// their caller's context, because asynq retries a failed acknowledgement with one that it has already
// cancelled. And they run in a full Redis, since only finished tasks give memory back.
type conn struct {
	redis.UniversalClient
	allowed sync.Map // the hash of each script's allowOOM form, by asynq's hash of it
}

func (c *conn) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	allowed, known := c.allowed.Load(sha)
	if !known {
		return redis.NewCmdResult(nil, redis.ErrNoScript) // Eval will bring the text
	}
	return c.UniversalClient.EvalSha(context.WithoutCancel(ctx), allowed.(string), keys, args...)
}

// Eval follows an EvalSha that found the script cache cold.
func (c *conn) Eval(ctx context.Context, script string, keys []string, args ...any) *redis.Cmd {
	c.allowed.Store(redis.NewScript(script).Hash(), redis.NewScript(allowOOM+script).Hash())
	return c.UniversalClient.Eval(context.WithoutCancel(ctx), allowOOM+script, keys, args...)
}

// SIsMember is how asynq's inspector asks whether a queue is on its list. admit knows its queues,
// so nothing stops if Redis loses the list.
func (c *conn) SIsMember(context.Context, string, any) *redis.BoolCmd {
	return redis.NewBoolResult(true, nil)
}
