package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"admit/bench/baseline"
	"admit/client"
)

// batchSize is how many jobs a caller who batches by hand puts in a request.
const batchSize = 64

// batchRows are called from goroutines of this process, as a Go service would call, and not by wrk.
func batchRows() []row {
	goals := map[metric]goal{rate: atLeastTimes(2)}
	byClient := func(merge bool, start program) side { return func(t *trial) { t.timeJoins(start(t), merge) } }
	return []row{
		{name: "batch/client-checks", against: "redis_rate in the caller's process", subject: clientChecks, baseline: libraryChecks, goals: goals, alsoFar: true},
		{name: "batch/client-jobs", against: byEnqueue, subject: byClient(true, slowJobs), baseline: byClient(false, plain("api")), goals: goals, alsoFar: true},
		{name: "batch/jobs", against: byEnqueue, subject: batchedJoins, baseline: joins(plain("api"), jobJoin(100)), goals: goals},
	}
}

func user(n int) string { return fmt.Sprint("user-", n%manyKeys) }

func clientChecks(t *trial) {
	s := admit(limits)(t)
	c := client.New(s.url(), baseline.Key)
	t.timeCalls(s.redis, t.connections, 1, func(ctx context.Context, n int) error {
		_, err := c.Check(ctx, "roomy", client.Check{Keys: map[string]string{"user": user(n)}})
		return err
	})
}

func libraryChecks(t *trial) {
	server := t.startRedis()
	options, err := redis.ParseURL(server.url)
	t.check(err)
	options.PoolSize = t.connections
	rdb := redis.NewClient(options)
	defer rdb.Close()
	limiter := redis_rate.NewLimiter(rdb)
	t.timeCalls(server, t.connections, 1, func(ctx context.Context, n int) error {
		result, err := limiter.Allow(ctx, "roomy:user:"+user(n), redis_rate.PerHour(100_000_000))
		if err == nil && result.Allowed == 0 {
			err = errors.New("redis_rate refused a call")
		}
		return err
	})
}

var smallJob = client.Join{Request: &client.Request{Method: http.MethodPost, Path: "/orders", Body: fmt.Appendf(nil, "%q", strings.Repeat("x", 100))}}

// timeJoins calls either side through the Go client. The baseline has no batch route to merge for.
func (t *trial) timeJoins(s *server, merge bool) {
	c := client.New(s.url(), baseline.Key)
	c.Merge, c.RetryFor = merge, 0
	t.timeCalls(s.redis, t.connections, 1, func(ctx context.Context, _ int) error {
		_, err := c.Submit(ctx, "sale", smallJob)
		return err
	})
}

// batchedJoins keeps as many jobs under way as the baseline's connections do. It reads the replies,
// which wrk would not, since a batch answers 200 whatever became of its items.
func batchedJoins(t *trial) {
	s := slowJobs(t)
	t.fill(s, 1, jobJoin(100))
	body, err := json.Marshal(map[string]any{"items": slices.Repeat([]client.Join{smallJob}, batchSize)})
	t.check(err)
	caller := client.New(s.url(), "").HTTP
	t.timeCalls(s.redis, max(1, t.connections/batchSize), batchSize, func(ctx context.Context, _ int) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url()+roomPath+"/batch", bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+baseline.Key)
		response, err := caller.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		if err == nil && bytes.Count(text, []byte(`"state":"waiting"`)) != batchSize {
			err = fmt.Errorf("not every job got a place: %.300s", text)
		}
		return err
	})
}

// timeCalls warms up, and then has goroutines call for the length of a run. Each call does size things.
func (t *trial) timeCalls(r *redisServer, goroutines, size int, call func(ctx context.Context, n int) error) {
	var calls atomic.Int64
	callWhile := func(more func() bool) {
		var group errgroup.Group
		for range goroutines {
			group.Go(func() (err error) {
				for err == nil && more() {
					err = call(t.ctx, int(calls.Add(1)))
				}
				return err
			})
		}
		t.check(group.Wait())
	}
	callWhile(func() bool { return int(calls.Load())*size < warmUp })
	calls.Store(0)
	var w work
	t.timeWork(&w, r, 0, func() {
		end := time.Now().Add(t.length())
		callWhile(func() bool { return time.Now().Before(end) })
	})
	w.count = int(calls.Load()) * size
	t.record(rate, w.perSecond())
	t.record(redisCPU, w.redisEach())
}
