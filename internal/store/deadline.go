package store

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// callTimeout bounds one call to Redis, its retries included.
const callTimeout = 1500 * time.Millisecond

// deadlines is a go-redis hook that holds each call to callTimeout. The client's
// own timeouts are for one attempt, and add up over its retries.
type deadlines struct{}

func (deadlines) DialHook(next redis.DialHook) redis.DialHook { return next }

func (deadlines) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return bounded(next)
}

func (deadlines) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return bounded(next)
}

func bounded[T any](call func(context.Context, T) error) func(context.Context, T) error {
	return func(ctx context.Context, commands T) error {
		if deadline, ok := ctx.Deadline(); !ok || time.Until(deadline) > callTimeout {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, callTimeout)
			defer cancel()
		}
		return call(ctx, commands)
	}
}
