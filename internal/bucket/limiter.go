// Package bucket decides whether a call is within its limit.
//
// Redis holds every counter and tells the time, so any number of processes enforce one
// limit exactly. Concurrent calls share a script run, a caller who is known to be over the
// limit is refused from memory, and a check still answers while Redis is away.
package bucket

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"admit/internal/catalog"
	"admit/internal/store"
)

// ErrUnknownLimit means that no limit has the name.
var ErrUnknownLimit = errors.New("there is no such limit")

// CallError says what is wrong with a call.
type CallError struct {
	Field, Detail string
}

func (e *CallError) Error() string { return e.Detail }

// Call is one request to a limit.
type Call struct {
	// Keys gives a value for each key that the rules name. Others are ignored.
	Keys map[string]string
	// Cost weighs the call. Zero only looks: it charges nothing, and no counter refuses it.
	Cost int
	// Tier picks the allowances of that name, in the rules that have one.
	Tier string
	// Refundable asks for a Receipt.
	Refundable bool
}

// Limiter checks calls against the catalog's limits. It is safe for concurrent use.
type Limiter struct {
	store   *store.Store
	catalog *catalog.Catalog
	log     *slog.Logger
	id      string

	clock      clock
	timeout    time.Duration
	partitions []*partition
	refusals   refusals
	local      *local

	compiling sync.Mutex
	plans     sync.Map // by the limit's name: *plan
	tallied   atomic.Int64
}

// Option changes a Limiter for a test.
type Option func(*Limiter)

// WithClock replaces Redis's time and the process's. Keys still expire by Redis's clock, so keep it in the future.
func WithClock(now func() time.Time) Option { return func(l *Limiter) { l.clock.test = now } }

// WithTimeout sets how long Redis may take before a check is decided without it.
func WithTimeout(timeout time.Duration) Option { return func(l *Limiter) { l.timeout = timeout } }

// New returns a Limiter. It needs Run to come back from an outage, to remember refusals and to count.
func New(s *store.Store, c *catalog.Catalog, log *slog.Logger, options ...Option) *Limiter {
	l := &Limiter{store: s, catalog: c, log: log, id: uuid.NewString(), timeout: defaultTimeout, local: newLocal()}
	for _, option := range options {
		option(l)
	}
	partitions := 1
	if _, sharded := s.Client.(*redis.ClusterClient); sharded {
		partitions = clusterPartitions
	}
	for i := range partitions {
		l.partitions = append(l.partitions, newPartition(l, i))
	}
	return l
}

// Run does the Limiter's background work until ctx ends.
func (l *Limiter) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return l.store.Subscribe(ctx, freedChannel, l.refusals.forget, l.refusals.reset) })
	group.Go(func() error { return every(ctx, tallyEvery, l.flushTallies) })
	group.Go(func() error { return l.keepPlaced(ctx) })
	for _, partition := range l.partitions {
		group.Go(func() error { return every(ctx, probeEvery, partition.reconcile) })
	}
	return group.Wait()
}

// every repeats work until ctx ends, and then once more, so that a shutdown loses nothing.
func every(ctx context.Context, period time.Duration, work func(context.Context)) error {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			work(context.WithoutCancel(ctx))
		case <-ctx.Done():
			work(context.WithoutCancel(ctx))
			return nil
		}
	}
}

// Check decides a call, and charges it if it is allowed. The error is ErrUnknownLimit or a *CallError:
// without Redis the Decision is Degraded.
func (l *Limiter) Check(ctx context.Context, limit string, call Call) (Decision, error) {
	began := l.clock.local()
	p, r, err := l.resolve(limit, call)
	if err != nil {
		return Decision{}, err
	}
	decision := l.decide(ctx, p, r, began)
	l.record(p, r, call, &decision, began)
	return decision, nil
}

// record gives a decided call its receipt, and counts it.
func (l *Limiter) record(p *plan, r *request, call Call, decision *Decision, began time.Time) {
	if call.Refundable && decision.Allowed && !decision.Degraded {
		decision.Receipt = l.receipt(p, r)
	}
	if call.Cost > 0 {
		l.count(p, r, decision, began)
	}
}

func (l *Limiter) decide(ctx context.Context, p *plan, r *request, now time.Time) Decision {
	switch {
	case l.isDecided(r, now):
		return r.decision()
	case r.twoPartitions:
		return l.decideSplit(ctx, p, r, now)
	}
	err := errDown
	if partition := l.partitions[r.partition]; !partition.down.Load() {
		// The partition bounds the wait. Leaving early would race with the batch that fills r in.
		_, err = partition.batcher.Do(context.WithoutCancel(ctx), r)
	}
	return l.conclude(p, r, err == nil, now)
}

// isDecided says whether r needs no counter read.
func (l *Limiter) isDecided(r *request, now time.Time) bool {
	return r.blocked || len(r.slots) == 0 || !r.twoPartitions && l.recall(r, now)
}

// conclude decides by Redis's answer, or without Redis if r was not sent or got none.
func (l *Limiter) conclude(p *plan, r *request, sent bool, now time.Time) Decision {
	if !sent || !r.answered {
		return l.decideAlone(p, r, l.partitions[r.partition])
	}
	l.refusals.remember(r, now)
	return r.decision()
}

// recall says whether r is refused from memory. An outage goes by on_outage instead.
func (l *Limiter) recall(r *request, now time.Time) bool {
	return l.refusals.recall(r, now) && !l.partitions[r.partition].down.Load()
}

// plan returns the named limit as it is in force.
func (l *Limiter) plan(name string) (*plan, error) {
	cached := func() (*plan, bool) {
		loaded, _ := l.plans.Load(name)
		p, _ := loaded.(*plan)
		return p, p != nil && p.source == l.catalog.Current().Limits[name]
	}
	if p, current := cached(); current {
		return p, nil
	}
	l.compiling.Lock()
	defer l.compiling.Unlock()
	old, current := cached()
	if current {
		return old, nil
	}
	limit := l.catalog.Current().Limits[name]
	if limit == nil {
		return nil, ErrUnknownLimit
	}
	var p *plan
	if old != nil {
		p = compile(name, limit, len(l.partitions), old.spreadKey)
		p.inherit(old)
	} else {
		spreadKey, _ := l.agreeSpreadKey(context.Background(), name, commonKey(limit)) // keepPlaced tries again
		p = compile(name, limit, len(l.partitions), spreadKey)
	}
	l.plans.Store(name, p)
	return p, nil
}
