// Package queue keeps each room's line and lets tickets in at the room's pace.
//
// A ticket lives in Redis and each of its moves is one script, so any number of processes may
// share a room. A job's request is an asynq task, parked until the ticket's turn releases it.
package queue

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"hash/maphash"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"admit/internal/bucket"
	"admit/internal/catalog"
	"admit/internal/loop"
	"admit/internal/store"
	"admit/internal/tasks"
	"admit/pass"
)

var (
	// ErrUnknownRoom means that no room has the name.
	ErrUnknownRoom = errors.New("no such room")
	// ErrNotFound means that the room has no such ticket, or has forgotten it.
	ErrNotFound = errors.New("no such ticket")
)

// Queue is the set of rooms in the catalog. It is safe for concurrent use.
type Queue struct {
	store   *store.Store
	tasks   *tasks.Client
	limiter *bucket.Limiter
	log     *slog.Logger
	// node names this process to the rooms in which it holds requests.
	node string

	mu       sync.Mutex // held while rooms is replaced
	rooms    atomic.Pointer[map[string]*Room]
	revision atomic.Int64 // the catalog's, as rooms has it
	keys     atomic.Pointer[keyring]
	clock    store.Clock
	places   places
	joiners  joiners
	// testClock, if set, stands in for this machine's clock and Redis's.
	testClock func() time.Time
}

// keyring is the installation's secret and what follows from it.
type keyring struct {
	secret []byte
	passes *pass.Keys
	// macs are keyed with the secret, which costs more than to use one.
	macs sync.Pool
}

func newKeyring(secret []byte) *keyring {
	return &keyring{secret, pass.NewKeys(secret), sync.Pool{New: func() any { return hmac.New(sha256.New, secret) }}}
}

// One read of the system's randomness then serves 16 ticket ids.
func init() { uuid.EnableRandPool() }

// New returns the rooms of a catalog, and follows its changes. Only rooms with a spend use the limiter.
func New(st *store.Store, cat *catalog.Catalog, limiter *bucket.Limiter, log *slog.Logger) *Queue {
	q := &Queue{store: st, tasks: tasks.New(st, log), limiter: limiter, log: log, node: newNonce()}
	q.places.seed = maphash.MakeSeed()
	q.rooms.Store(&map[string]*Room{})
	cat.OnChange(q.follow)
	q.follow(cat.Current())
	return q
}

func (q *Queue) follow(snapshot *catalog.Snapshot) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if keys := q.keys.Load(); keys == nil || !slices.Equal(keys.secret, snapshot.Secret) {
		q.keys.Store(newKeyring(snapshot.Secret))
	}
	known, rooms := *q.rooms.Load(), make(map[string]*Room, len(snapshot.Rooms))
	for name := range snapshot.Rooms {
		room := known[name]
		if room == nil {
			room = newRoom(q, name)
		}
		room.configure(snapshot)
		rooms[name] = room
	}
	q.rooms.Store(&rooms)
	q.revision.Store(snapshot.Revision)
}

// awaitRevision gives this process a moment to hear of settings that a room already has. A job whose turn came with
// a change would otherwise be sent under the old ones.
func (q *Queue) awaitRevision(ctx context.Context, revision int64) {
	for waited := 0; q.revision.Load() < revision && waited < 250 && loop.Sleep(ctx, time.Millisecond); {
		waited++
	}
}

// Room returns the room with the given name, or ErrUnknownRoom.
func (q *Queue) Room(name string) (*Room, error) {
	if room := (*q.rooms.Load())[name]; room != nil {
		return room, nil
	}
	return nil, ErrUnknownRoom
}

// Rooms returns every room, by name.
func (q *Queue) Rooms() []*Room {
	return slices.SortedFunc(maps.Values(*q.rooms.Load()), func(a, b *Room) int {
		return strings.Compare(a.Name, b.Name)
	})
}

// Now returns the time by Redis's clock, as last seen, without asking Redis.
func (q *Queue) Now() time.Time { return q.clock.At(q.localTime()) }

func (q *Queue) localTime() time.Time {
	if q.testClock != nil {
		return q.testClock()
	}
	return time.Now()
}

// WatchChanges reports the tickets that change state, until ctx ends. No codes means that any
// ticket of the room may read differently. Reports are hints and can be missed: read again
// whenever onResume is called. While it runs, reads far back are answered from memory.
func (q *Queue) WatchChanges(ctx context.Context, onChange func(room string, codes []Code), onResume func()) error {
	return q.store.Follow(ctx, "admit:changes", func(payload string) {
		name, packed, _ := strings.Cut(payload, " ")
		codes := parseCodes(packed)
		if room, err := q.Room(name); err == nil {
			room.forget(codes, len(codes) == 0)
			room.snapshots.changes.Add(int64(len(codes)))
		}
		onChange(name, codes)
	}, func(live bool) {
		if q.places.restart(live); live {
			onResume()
		}
	})
}

// WatchWakeUps reports the rooms that want a [Room.Tick] sooner than their last one said, until
// ctx ends. Any room may want one when onResume is called.
func (q *Queue) WatchWakeUps(ctx context.Context, onWake func(room string), onResume func()) error {
	return q.store.Subscribe(ctx, "admit:wake", onWake, onResume)
}

// WatchTasks lets [Room.Serve] hear of the turns that other processes give, until ctx ends.
func (q *Queue) WatchTasks(ctx context.Context) error { return q.tasks.Listen(ctx) }

// WatchActivity reports, about once a second, each room whose totals or settings are changing, until ctx ends.
func (q *Queue) WatchActivity(ctx context.Context, onActivity func(room string)) error {
	return q.store.Subscribe(ctx, "admit:activity", onActivity, func() {})
}
