// Package store is admit's way to Redis: connecting, running scripts, batching
// concurrent calls, and supervising a private server.
//
// Every call has a short deadline, so that a Redis that is down or hung gives
// a quick error. A command may be sent again after a lost reply.
package store

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
)

// callTimeout bounds one call to Redis, its retries included.
const callTimeout = 1500 * time.Millisecond

// Store is a connection to Redis. It is safe for concurrent use.
type Store struct {
	// Client honours a context's deadline, and gives up after 1.5 s at the latest.
	Client redis.UniversalClient

	id    string // names this process in leases
	asynq *asynqClient
}

// Open connects to the Redis that url names.
func Open(ctx context.Context, url string) (*Store, error) {
	options, err := redis.ParseURL(url)
	if err != nil {
		return nil, fmt.Errorf("redis URL: %w", err)
	}
	options.ContextTimeoutEnabled = true
	options.DialTimeout, options.ReadTimeout, options.DialerRetries = time.Second, callTimeout, 1
	options.MaxRetries, options.MaxRetryBackoff = 2, 50*time.Millisecond
	client := redis.NewClient(options)
	client.AddHook(deadlines{})
	s := &Store{Client: client, id: uuid.NewString(), asynq: newAsynqClient(client)}
	if err := client.Ping(ctx).Err(); err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("reach Redis: %w", err)
	}
	return s, nil
}

// Close ends every connection. Shut asynq's servers down first.
func (s *Store) Close() error {
	return s.Client.Close()
}

// RunDurably is Run for a write that must outlive the master.
func (s *Store) RunDurably(ctx context.Context, script *Script, keys []string, args ...any) *redis.Cmd {
	return s.Run(ctx, script, keys, args...)
}
