// Package catalog holds the settings that all processes share: rooms and limits
// as the file has them, rooms made at run time, the operator's overrides, and the adaptive factors.
//
// Redis has them in one hash with a revision. Each process follows it and reads
// from a snapshot in memory, so no request waits for its settings. A writer
// commits only against the revision that it read, and otherwise starts again.
package catalog

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"admit/internal/config"
	"admit/internal/store"
)

const (
	catalogKey    = "admit:{meta}:catalog"
	nodesKey      = "admit:{meta}:nodes"
	receiptPrefix = "admit:{meta}:receipt:"
	logPrefix     = "admit:{meta}:log:"

	revisionField  = "revision"
	secretField    = "secret"
	callbacksField = "callbacks"

	followEvery    = 100 * time.Millisecond
	heartbeatEvery = time.Second
	nodeLifetime   = 5 * heartbeatEvery
)

//go:embed lua
var scripts embed.FS

var (
	readScript      = store.NewScript("read", scripts)
	commitScript    = store.NewScript("commit", scripts)
	recordScript    = store.NewScript("record", scripts)
	heartbeatScript = store.NewScript("heartbeat", scripts)
)

// Catalog is one process's view of the shared settings. It is safe for concurrent use.
type Catalog struct {
	store   *store.Store
	current atomic.Pointer[Snapshot]
	lock    chan struct{} // a mutex that a caller can stop waiting for; it guards all below, and writes to current

	listeners  []func(*Snapshot)
	node       string             // this process's name among the front ends; empty until it publishes
	prometheus *config.Prometheus // of the file that it has published
}

// Open reads the catalog. Its snapshot is empty if nothing has been published yet.
func Open(ctx context.Context, s *store.Store) (*Catalog, error) {
	c := &Catalog{store: s, lock: make(chan struct{}, 1)}
	c.current.Store(&Snapshot{Nodes: 1})
	if err := c.Refresh(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// Current returns the latest snapshot that this process knows, also while Redis is down.
func (c *Catalog) Current() *Snapshot { return c.current.Load() }

// OnChange has f called with each later snapshot, in order, and before the writer
// that made it returns. f must be quick, and of c may call only Current.
func (c *Catalog) OnChange(f func(*Snapshot)) {
	c.lock <- struct{}{}
	c.listeners = append(c.listeners, f)
	<-c.lock
}

// Refresh catches up with Redis now.
func (c *Catalog) Refresh(ctx context.Context) error { return c.exclusively(ctx, c.read) }

// Run follows Redis until ctx ends. It carries on through outages.
func (c *Catalog) Run(ctx context.Context) error {
	follow, heartbeat := time.Tick(followEvery), time.Tick(heartbeatEvery)
	for failing := false; ; {
		select {
		case <-ctx.Done():
			c.deregister(ctx)
			return nil
		case <-heartbeat:
			_ = c.exclusively(ctx, c.heartbeat) // the last count stands, which is what an outage needs
		case <-follow:
			err := c.Refresh(ctx)
			if err != nil && !failing && ctx.Err() == nil {
				slog.Warn("cannot read the shared settings; the last known ones stay in force", "error", err)
			}
			failing = err != nil
		}
	}
}

func (c *Catalog) exclusively(ctx context.Context, f func(context.Context) error) error {
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
		return f(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Catalog) install(snapshot *Snapshot) {
	c.current.Store(snapshot)
	for _, listener := range c.listeners {
		listener(snapshot)
	}
}

// read installs what Redis has. If Redis has fallen behind this process, by a restart
// without its data or by a failover, the process puts back what it knows.
func (c *Catalog) read(ctx context.Context) error {
	for {
		known := c.Current()
		pairs, err := c.store.Run(ctx, readScript, []string{catalogKey}, known.Revision).StringSlice()
		if errors.Is(err, redis.Nil) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read the catalog: %w", err)
		}
		fields := make(map[string]string, len(pairs)/2)
		for pair := range slices.Chunk(pairs, 2) {
			fields[pair[0]] = pair[1]
		}
		revision, _ := strconv.ParseInt(fields[revisionField], 10, 64) // zero if there is no catalog
		delete(fields, revisionField)

		if revision > known.Revision {
			next, err := known.next(revision, fields)
			if err == nil {
				c.install(next)
			}
			return err
		}
		restored := Event{Action: "restore", Detail: "Redis had lost settings; a running process put them back", Anonymous: true}
		if err := c.commit(ctx, revision, fields, known.fields, AuditLog, restored); !errors.Is(err, errConflict) {
			return err
		}
	}
}

// heartbeat marks this process as alive if it has published, and counts the front ends.
func (c *Catalog) heartbeat(ctx context.Context) error {
	alive, err := c.store.Run(ctx, heartbeatScript, []string{nodesKey}, c.node, nodeLifetime.Milliseconds()).Int()
	if err != nil {
		return fmt.Errorf("count the front ends: %w", err)
	}
	if next := *c.Current(); next.Nodes != max(alive, 1) || next.NoFrontEnd != (alive == 0) {
		next.Nodes, next.NoFrontEnd = max(alive, 1), alive == 0
		c.install(&next)
	}
	return nil
}

// deregister takes this front end out of the count at once, without waiting for its heartbeat to expire.
func (c *Catalog) deregister(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 250*time.Millisecond)
	defer cancel()
	_ = c.exclusively(ctx, func(ctx context.Context) error { return c.store.Client.ZRem(ctx, nodesKey, c.node).Err() })
}
