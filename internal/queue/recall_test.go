package queue

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"admit/client"
	"admit/internal/store/storetest"
)

const longLine = "rate: 2/s, max_wait: 100h, max_waiting: 1000000, expire_after: 100h"

// watch makes the bench a front end, which answers from memory.
func (b *bench) watch(t *testing.T) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() { _ = b.queue.WatchChanges(ctx, func(string, []Code) {}, func() {}) })
	t.Cleanup(func() { cancel(); watching.Wait() })
	storetest.Await(t, "the subscription", b.queue.places.live.Load)
}

// peer returns the same room in another process.
func (b *bench) peer() *Room {
	q := New(b.store, b.catalog, nil, slog.New(slog.DiscardHandler))
	q.testClock = b.now
	room, err := q.Room(b.Name)
	b.check(err)
	return room
}

// fill adds plain visitors in batches, whom the bench does not remember.
func (b *bench) fill(size int) (tickets []*Ticket) {
	for calls := range slices.Chunk(b.calls(size), 250) {
		_, err := b.joinAll(ctx, calls)
		b.check(err)
		for _, call := range calls {
			tickets = append(tickets, &Ticket{UUID: call.ID.uuid()})
		}
	}
	return tickets
}

func (b *bench) refresh() {
	for !b.snapshots.taking.CompareAndSwap(false, true) {
		runtime.Gosched()
	}
	b.takeSnapshot(b.stats().Waiting)
}

func (b *bench) recalls(t *Ticket) bool { return b.recall(Use{Ticket: t.UUID}, &view{}) }

func TestAPositionFromMemoryIsWithinOnePercent(t *testing.T) {
	for name, settings := range map[string]string{"arrival order": "", "a draw": ", opens_at: 2040-01-01T00:00:01Z, prequeue: 1m"} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, longLine+settings)
			b.watch(t)
			all, random := b.fill(8000), rand.New(rand.NewPCG(1, 1))
			b.advance(time.Second)
			b.tick()
			// Whole stretches leave, so a score says little of a position.
			for from := 500; from < 7500; from += 700 {
				for _, leaver := range all[from : from+random.IntN(150)] {
					b.end(leaver)
				}
			}
			var sample []*Ticket
			for range 400 {
				if ticket := all[random.IntN(len(all))]; b.poll(ticket).State == client.Waiting {
					sample = append(sample, ticket)
				}
			}
			b.run(5 * time.Second)
			b.refresh()
			recalled := 0
			for _, ticket := range sample {
				if b.recalls(ticket) {
					recalled++
				}
				got, want := b.poll(ticket), b.peek(ticket)
				off := math.Abs(float64(got.Position - want.Position))
				if off > 0.01*float64(want.Position) || want.Position <= 1000 && off > 0 {
					t.Fatalf("told %d at %d", got.Position, want.Position)
				}
			}
			if recalled < len(sample)*3/4 {
				t.Fatalf("%d of %d reads came from memory", recalled, len(sample))
			}
		})
	}
}

func TestWhatMemoryCannotKnowGoesToRedis(t *testing.T) {
	for name, change := range map[string]func(*bench, *Ticket){
		"it is cancelled here":   func(b *bench, ticket *Ticket) { b.end(ticket) },
		"the snapshot is old":    func(b *bench, _ *Ticket) { b.advance(1001 * time.Millisecond) },
		"the settings change":    func(b *bench, _ *Ticket) { b.set(longLine + ", message: hello") },
		"the room sells out":     func(b *bench, _ *Ticket) { b.check(b.SetStock(ctx, new(0))) },
		"changes may be missed":  func(b *bench, _ *Ticket) { b.queue.places.restart(true) },
		"its lease has ended":    func(b *bench, _ *Ticket) { b.run(4 * time.Minute); b.refresh() },
		"only its code is right": func(_ *bench, ticket *Ticket) { ticket.UUID[15]++ },
		"the room is reset": func(b *bench, _ *Ticket) {
			b.check(b.catalog.Reset(ctx, b.Name))
			b.fill(2000)
			b.refresh()
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, longLine)
			b.watch(t)
			b.fill(1800)
			ticket := b.join(Join{})
			b.fill(100)
			if b.refresh(); !b.recalls(ticket) {
				t.Fatal("it was not answered from memory to begin with")
			}
			if change(b, ticket); b.recalls(ticket) {
				t.Fatal("it is still answered from memory")
			}
		})
	}
}

func TestAChangeOnAnotherNodeShows(t *testing.T) {
	b := newBench(t, longLine)
	b.watch(t)
	b.fill(1500)
	ticket := b.join(Join{})
	if b.refresh(); !b.recalls(ticket) {
		t.Fatal("it was not answered from memory to begin with")
	}
	_, err := b.peer().End(ctx, ticket.UUID)
	b.check(err)
	storetest.Await(t, "the cancellation", func() bool { return b.poll(ticket).State == client.Cancelled })
	if _, err := b.Read(ctx, uuid.New(), false); !errors.Is(err, ErrNotFound) {
		t.Fatalf("an unknown ticket gave %v", err)
	}
}

func TestOneWhoPollsAsToldIsNeverAbsentAndSeldomReachesRedis(t *testing.T) {
	b := newBench(t, longLine+", absent_after: 5s")
	b.watch(t)
	b.crowd(1700, present)
	ticket := b.join(Join{})
	polls, recalled := 0, 0
	for ticket.Position > 900 {
		b.run(ticket.PollAfter())
		if b.peek(ticket).Reason == client.ReasonAbsent {
			t.Fatalf("absent at %d", ticket.Position)
		}
		if b.refresh(); ticket.Position > 1100 {
			if polls++; b.recalls(ticket) {
				recalled++
			}
		}
		ticket = b.poll(ticket)
	}
	if polls == 0 || recalled < polls*7/10 {
		t.Fatalf("%d of %d polls far back came from memory", recalled, polls)
	}
}

func TestALeaseIsRenewedInTheBackground(t *testing.T) {
	b := newBench(t, longLine)
	b.watch(t)
	b.fill(1800)
	ticket := b.join(Join{})
	b.fill(100)
	lease := func() uint32 {
		p, _ := b.placeEntry(CodeOf(ticket.UUID)).get()
		return p.until
	}
	first := lease()
	b.advance(time.Unix(int64(first), 0).Sub(b.now()) - 10*time.Second)
	b.tick()
	if b.refresh(); !b.recalls(ticket) {
		t.Fatal("the last read of the lease was not answered from memory")
	}
	storetest.Await(t, "a longer lease", func() bool { return lease() > first })
}

func TestThePlacesRememberedAreBounded(t *testing.T) {
	var shard placeShard
	for key := range uint64(3 * placesPerShard) {
		s := placeEntry{&shard, key}
		s.put(place{until: uint32(key)}, 0)
		if _, ok := s.get(); !ok || len(shard.places) > placesPerShard {
			t.Fatalf("holds %d, and the newest: %v", len(shard.places), ok)
		}
	}
	old := 0
	for _, p := range shard.places {
		if p.until < placesPerShard {
			old++
		}
	}
	if old > placesPerShard/50 {
		t.Fatalf("%d of the oldest third are left", old)
	}
}
