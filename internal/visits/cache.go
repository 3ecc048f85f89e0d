// Package visits is the gate's cache of passes, which it keeps in step with Redis.
//
// A pass that has been seen before costs no call to Redis, no signature and no allocation. Redis
// hears of activity in batches, and tells of the visits that have ended elsewhere. While it is
// down, a valid signature is enough. The package reads no clock: every now is the room's time.
package visits

import (
	"context"
	"errors"
	"iter"
	"runtime"
	"sync"
	"time"

	"github.com/google/uuid"

	"admit/internal/queue"
)

const (
	// redisTimeout is how long Redis may keep a request waiting that can go on without it.
	redisTimeout = 750 * time.Millisecond
	// chunkSize is how many entries a long loop handles before it lets requests have the lock.
	chunkSize = 512
)

var errDown = errors.New("the last sync with Redis failed")

// Options are what a Cache works with. The functions give values that may change while it runs.
type Options struct {
	Room *queue.Room
	// Grace is how long after its end a visit may still send a form.
	Grace func() time.Duration
	// Down reports that the last sync failed, so that requests need not wait to find that out.
	Down func() bool
}

// Cache holds the passes of one room that this process has seen. It is safe for concurrent use.
type Cache struct {
	room  *queue.Room
	grace func() time.Duration
	down  func() bool

	// mu guards what follows, and what can change in each visit. It is never held across a call
	// to Redis or a signature.
	mu           sync.Mutex
	visits       map[string]*Visit       // by token
	exits        map[uuid.UUID]time.Time // visits that were ended on purpose
	exitsCursor  time.Time               // how far they have been read
	voidBefore   time.Time               // a draw has ended every visit that began before it
	pendingEnds  map[queue.Use]bool      // tickets that Redis has yet to end
	pendingSales map[string]int          // purchases that it has yet to hear of, by the visit's name
}

// New returns an empty cache. It needs a [Cache.Sync] once in each [SyncEvery] to keep visits alive.
func New(o Options) *Cache {
	return &Cache{
		room: o.Room, grace: o.Grace, down: o.Down,
		visits: map[string]*Visit{}, exits: map[uuid.UUID]time.Time{},
		pendingEnds: map[queue.Use]bool{}, pendingSales: map[string]int{},
	}
}

// tryRedis makes a call for a request that can do without the answer, and so waits briefly or not at all.
func (c *Cache) tryRedis(ctx context.Context, call func(context.Context) error) error {
	if c.down() {
		return errDown
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), redisTimeout)
	defer cancel()
	return call(ctx)
}

// inChunks calls f for each entry with mu held, and releases it between chunks. A map may change
// meanwhile, as it may in the body of any range.
func inChunks[K, V any](mu *sync.Mutex, entries iter.Seq2[K, V], f func(K, V)) {
	mu.Lock()
	defer mu.Unlock()
	done := 0
	for key, value := range entries {
		f(key, value)
		if done++; done%chunkSize == 0 {
			mu.Unlock()
			runtime.Gosched() // or this goroutine would have the lock back before a waiter woke
			mu.Lock()
		}
	}
}
