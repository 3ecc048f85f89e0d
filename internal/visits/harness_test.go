package visits

import (
	"log/slog"
	"testing"
	"time"

	"admit/client"
	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/queue"
	"admit/internal/store/storetest"
)

// A pass for a session of 10m lasts 11m, rounded up to the second.
const (
	settings = "rooms: {sale: {rate: 1000/s, burst: 1000, session: 10m, max_visit: 30m, claim_within: 10m}}"
	grace    = 2 * time.Minute
)

// fixture is a cache on a real Redis, and one visitor who has a turn. The test moves the
// cache's time alone, so a slot never runs out in Redis.
type fixture struct {
	*Cache
	t      *testing.T
	redis  *storetest.Server
	ticket *queue.Ticket
	token  string // the pass that the visitor holds
	now    time.Time
	isDown bool
}

// newFixture gives the visitor a pass that the cache has yet to see.
func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, redis: storetest.Start(t, "--appendonly", "yes")}
	st := f.redis.Open(t)
	cat := must(catalog.Open(t.Context(), st))
	check(cat.Publish(t.Context(), must(config.Parse("admit.yaml", []byte(settings)))))
	q := queue.New(st, cat, nil, slog.New(slog.DiscardHandler))
	f.Cache = New(Options{
		Room:  must(q.Room("sale")),
		Grace: func() time.Duration { return grace }, Down: func() bool { return f.isDown },
	})
	f.ticket = must(f.room.Join(t.Context(), queue.Join{}))
	f.now = f.ticket.AdmittedAt
	f.token = must(f.Begin(f.ticket, 0, false, f.now)).Token
	return f
}

// The methods that follow are steps. Each reports a fact that the table may expect.

func (f *fixture) request() bool {
	v := f.Lookup(f.token, f.now)
	return v != nil && f.Allow(f.t.Context(), v, 0, f.now) == Allowed
}

func (f *fixture) form() bool    { return f.InGrace(f.t.Context(), f.visit(), 0, false, f.now) }
func (f *fixture) receipt() bool { return f.InGrace(f.t.Context(), f.visit(), 0, true, f.now) }

// renew takes the pass that the cache offers, and reports whether it is a new one.
func (f *fixture) renew() bool {
	old := f.token
	f.token = f.Renew(f.visit(), 10*time.Minute, f.now).Token
	return f.token != old
}

func (f *fixture) sync() bool {
	f.isDown = f.Sync(f.t.Context(), f.now) != nil
	return !f.isDown
}

func (f *fixture) finish() bool {
	f.Finish(f.t.Context(), f.visit(), f.now)
	return true
}

func (f *fixture) endElsewhere() bool {
	return must(f.room.End(f.t.Context(), f.ticket.UUID)).State == client.Done
}

func (f *fixture) doneInRedis() bool {
	return must(f.room.Read(f.t.Context(), f.ticket.UUID, false)).State == client.Done
}

func (f *fixture) killRedis() bool {
	f.redis.Kill()
	return true
}

func (f *fixture) restartAndSync() bool {
	f.redis.Restart()
	storetest.Await(f.t, "a sync", f.sync)
	return true
}

// offline makes a step fail the test if it runs a script in Redis.
func offline(do func(*fixture) bool) func(*fixture) bool {
	return func(f *fixture) bool {
		scripts := func() string {
			return must(f.redis.Client.InfoMap(f.t.Context(), "commandstats").Result())["Commandstats"]["cmdstat_evalsha"]
		}
		before, result := scripts(), do(f)
		if after := scripts(); before == "" || after != before {
			f.t.Errorf("Redis's count of scripts went from %q to %q", before, after)
		}
		return result
	}
}

func (f *fixture) visit() *Visit { return f.Lookup(f.token, f.now) }

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
