package queue

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"admit/client"
	"admit/internal/bucket"
	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/store"
	"admit/internal/store/storetest"
)

var ctx = context.Background()

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// bench is a room on a real Redis, with a clock that only the test moves.
type bench struct {
	*Room
	t       fataler
	store   *store.Store
	catalog *catalog.Catalog
	start   time.Time
	elapsed atomic.Int64
	ready   Readiness
}

func newBench(t *testing.T, settings string) *bench {
	t.Helper()
	t.Parallel()
	return benchOn(t, storetest.New(t), settings)
}

func benchOn(t fataler, st *store.Store, settings string) *bench {
	t.Helper()
	b := &bench{t: t, store: st, start: time.Date(2040, 1, 1, 0, 0, 0, 0, time.UTC)}
	var err error
	b.catalog, err = catalog.Open(ctx, st)
	b.check(err)
	log := slog.New(slog.DiscardHandler)
	q := New(st, b.catalog, bucket.New(st, b.catalog, log, bucket.WithClock(b.now), bucket.WithTimeout(time.Minute)), log)
	q.testClock = b.now
	b.set(settings)
	b.Room, err = q.Room("r")
	b.check(err)
	b.tick()
	return b
}

func (b *bench) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatalf("%v", err)
	}
}

func (b *bench) now() time.Time { return b.start.Add(time.Duration(b.elapsed.Load())) }

func (b *bench) advance(d time.Duration) { b.elapsed.Add(int64(d)) }

// set takes the room's settings and, after a line break, any more of the file.
func (b *bench) set(settings string) {
	b.t.Helper()
	room, limits, _ := strings.Cut(settings, "\n")
	cfg, err := config.Parse("test.yaml", []byte("rooms:\n  r: {"+room+"}\n"+limits))
	b.check(err)
	b.check(b.catalog.Publish(ctx, cfg))
}

// tick gives turns, and leaves their tasks parked.
func (b *bench) tick() tickReply {
	b.t.Helper()
	reply, err := b.release(ctx, b.ready)
	b.check(err)
	return reply
}

// run lets time pass as a worker does, and calls each function after every tick.
func (b *bench) run(d time.Duration, after ...func()) {
	b.t.Helper()
	for end := b.now().Add(d); ; {
		sleep := b.tick().Sleep.duration()
		for _, f := range after {
			f()
		}
		if !b.now().Before(end) {
			return
		}
		b.advance(min(sleep.Truncate(time.Microsecond)+time.Microsecond, end.Sub(b.now())))
	}
}

func (b *bench) join(join Join) *Ticket {
	b.t.Helper()
	t, err := b.Join(ctx, join)
	b.check(err)
	return t
}

func (b *bench) crowd(size int, join Join) (tickets []*Ticket) {
	b.t.Helper()
	for range size {
		tickets = append(tickets, b.join(join))
	}
	return tickets
}

// calls prepares a batch of plain joins.
func (b *bench) calls(size int) (calls []joinCall) {
	for range size {
		call, err := b.prepare(&Join{})
		b.check(err)
		calls = append(calls, call)
	}
	return calls
}

func (b *bench) refused(join Join, cause Cause) (retryAfter time.Duration) {
	b.t.Helper()
	_, err := b.Join(ctx, join)
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok || refusal.Cause != cause {
		b.t.Fatalf("join gave %v, want a refusal for %s", err, cause)
	}
	return refusal.RetryAfter
}

// poll reads as the API does.
func (b *bench) poll(t *Ticket) *Ticket {
	b.t.Helper()
	t, err := b.Read(ctx, t.UUID, true)
	b.check(err)
	return t
}

// peek reads without being the ticket's holder.
func (b *bench) peek(t *Ticket) client.Ticket {
	b.t.Helper()
	record, err := b.Lookup(ctx, CodeOf(t.UUID))
	b.check(err)
	return record.Ticket
}

func (b *bench) expect(t *Ticket, state client.State, reason client.Reason) {
	b.t.Helper()
	if got := b.peek(t); got.State != state || got.Reason != reason {
		b.t.Fatalf("after %v the ticket is %s (%q), want %s (%q)", b.now().Sub(b.start), got.State, got.Reason, state, reason)
	}
}

func (b *bench) end(t *Ticket) *Ticket {
	b.t.Helper()
	t, err := b.End(ctx, t.UUID)
	b.check(err)
	return t
}

func (b *bench) stats() Stats {
	b.t.Helper()
	stats, err := b.Stats(ctx)
	b.check(err)
	return stats
}

func (b *bench) taskOf(t *Ticket) taskRef {
	b.t.Helper()
	v, err := b.reads.Do(ctx, readCall{ID: toRaw(t.UUID)})
	b.check(err)
	return taskRef{toRaw(t.UUID), v.Task}
}

// begin starts an attempt as a worker does, but keeps no lease alive.
func (b *bench) begin(t *Ticket, repeatable bool) (*Attempt, attemptReply) {
	b.t.Helper()
	task := b.taskOf(t)
	call := attemptCall{Step: "start", ID: task.ID, Task: task.Task, Nonce: newNonce(), Repeatable: repeatable}
	reply, err := b.attempts.Do(ctx, call)
	b.check(err)
	return &Attempt{Room: b.Room, call: call, cancel: func(error) {}}, reply
}

// attempt runs an admitted job to the given outcome.
func (b *bench) attempt(t *Ticket, outcome Outcome) {
	b.t.Helper()
	a, reply := b.begin(t, false)
	if !reply.OK {
		b.t.Fatalf("the job did not start; it is %+v", b.peek(t))
	}
	outcome.Latency = time.Millisecond
	b.check(a.Finish(ctx, outcome))
}

func (b *bench) keys(pattern string) []string {
	b.t.Helper()
	keys, err := b.store.Client.Keys(ctx, pattern).Result()
	b.check(err)
	return keys
}

// leftovers lets all that is kept lapse, and returns the room's keys that should then be gone.
func (b *bench) leftovers(pattern string) []string {
	b.t.Helper()
	b.advance(8 * 24 * time.Hour)
	b.run(2 * time.Minute) // after a silence, final tickets stay for those who could not read them
	return slices.DeleteFunc(b.keys(pattern), func(key string) bool {
		return key == b.key("settings") || key == b.key("state") || key == b.key("histograms")
	})
}

func (b *bench) storedRequests() int { return len(b.keys("asynq:*:t:*")) }

const upstream = ", upstream: {url: 'http://127.0.0.1:9'}"
