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

// Asynq returns the client to give to asynq. It is closed with the Store.
//
// Concurrent scripts share a pipeline, behind a bounded backlog. They ignore
// their caller's context, because asynq retries a failed acknowledgement with
// one that it has already cancelled.
func (s *Store) Asynq() redis.UniversalClient { return s.asynq }

// asynqClient changes how scripts are sent; asynq moves every task with one.
type asynqClient struct {
	redis.UniversalClient
	batchers sync.Map // one for each master of a Cluster, so that a hung one holds up no other
}

type scriptCall struct {
	sha  string
	keys []string
	args []any
}

func (c *asynqClient) batcher(keys []string) *Batcher[scriptCall, *redis.Cmd] {
	var master *redis.Client
	if cluster, ok := c.UniversalClient.(*redis.ClusterClient); ok && len(keys) > 0 {
		master, _ = cluster.MasterForKey(context.Background(), keys[0]) // if there is none, the script says so
	}
	batcher, ok := c.batchers.Load(master)
	if !ok {
		batcher, _ = c.batchers.LoadOrStore(master, NewBatcher(c.pipeline))
	}
	return batcher.(*Batcher[scriptCall, *redis.Cmd])
}

func (c *asynqClient) EvalSha(_ context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	cmd, err := c.batcher(keys).Do(context.Background(), scriptCall{sha, keys, args})
	if err != nil {
		cmd = redis.NewCmdResult(nil, err)
	}
	return pauseOnError(cmd)
}

// Eval follows an EvalSha that found the script cache cold.
func (c *asynqClient) Eval(ctx context.Context, script string, keys []string, args ...any) *redis.Cmd {
	return pauseOnError(c.UniversalClient.Eval(context.WithoutCancel(ctx), script, keys, args...))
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
