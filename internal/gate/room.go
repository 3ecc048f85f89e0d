package gate

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/puzpuzpuz/xsync/v4"
	"golang.org/x/sync/errgroup"

	"admit/internal/queue"
)

const (
	// forgetAfter is the silence after which a pass is verified afresh.
	forgetAfter = 5 * time.Minute
	// maxUnended bounds the tickets that wait to be ended. Any beyond it run out by themselves.
	maxUnended = 100_000
	// askWithin is how long Redis may keep a request waiting that can go on without it.
	askWithin = 750 * time.Millisecond
)

var errDown = errors.New("the last sync with Redis failed")

// room is the gate's side of a room: the passes that it has seen, and what it has yet to tell Redis.
type room struct {
	*queue.Room
	gate   *Gate
	cookie string
	visits *xsync.Map[string, *visit] // by token
	// down says that the last sync failed, so that requests need not wait to find that out.
	down atomic.Bool
	// crowdedUntil is how long the line is taken to be long, in Unix nanoseconds.
	crowdedUntil atomic.Int64

	calls, failures, latency atomic.Int64
	stock                    atomic.Pointer[int]
	scores                   scoreList

	mu         sync.RWMutex
	exits      map[uuid.UUID]time.Time // visits that were ended on purpose
	heard      time.Time               // how far exits has been read
	voidBefore time.Time
	unended    map[uuid.UUID]bool
}

func newRoom(g *Gate, line *queue.Room) *room {
	return &room{
		Room: line, gate: g, cookie: cookiePrefix + line.Name, visits: xsync.NewMap[string, *visit](),
		exits: map[uuid.UUID]time.Time{}, unended: map[uuid.UUID]bool{},
	}
}

// ask makes a call for a request that can do without the answer, and so waits briefly or not at all.
func (room *room) ask(ctx context.Context, call func(context.Context) error) error {
	if room.down.Load() {
		return errDown
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), askWithin)
	defer cancel()
	return call(ctx)
}

// sync trades news with Redis. A room that nobody is in costs no call.
func (room *room) sync(ctx context.Context) {
	var err error
	if room.visits.Size() > 0 || room.down.Load() {
		err = room.hearExits(ctx)
	}
	active := room.review(room.gate.Queue.Now())
	if err == nil {
		err = errors.Join(room.touch(ctx, active), room.endPending(ctx), room.report(ctx))
	}
	switch was := room.down.Swap(err != nil); {
	case err != nil && !was:
		room.gate.Log.Warn("the gate cannot reach Redis; those inside carry on", "room", room.Name, "error", err)
	case err == nil && was:
		room.gate.Log.Info("the gate has reached Redis again", "room", room.Name)
	}
}

func (room *room) hearExits(ctx context.Context) error {
	room.mu.RLock()
	since := room.heard
	room.mu.RUnlock()
	news, err := room.Exits(ctx, since)
	if err != nil {
		return err
	}
	room.mu.Lock()
	defer room.mu.Unlock()
	maps.Copy(room.exits, news.Ended)
	room.heard, room.voidBefore = news.Next, news.VoidBefore
	return nil
}

// revoke marks a visit as over if it was ended on purpose, and reports whether it was.
func (room *room) revoke(v *visit) bool {
	room.mu.RLock()
	at, void := room.exits[v.ticket], room.voidBefore
	room.mu.RUnlock()
	began := time.Unix(0, v.began.Load())
	if !at.After(began) { // an earlier visit of the same ticket, if any
		at = void
	}
	if !at.After(began) {
		return false
	}
	v.ended.Store(at.UnixNano())
	return true
}

// review revokes and forgets visits, and returns those whose activity Redis should hear of.
func (room *room) review(now time.Time) (active []*visit) {
	session, grace := room.Settings().Session.Std(), room.gate.site.Load().Grace.Std()
	// Telling Redis late lengthens an idle visit by as much, and telling it seldom saves work.
	due := now.Add(-min(session/8, 10*time.Second)).UnixNano()
	for token, v := range room.visits.All() {
		seen, told := v.seen.Load(), v.told.Load()
		switch on := v.ended.Load() == 0 && v.Epoch == room.Epoch() && (told == 0 && seen == 0 || !room.revoke(v)); {
		case on && seen > told:
			if told <= due {
				active = append(active, v)
			}
		case now.After(v.Expires.Add(grace)), on && told > 0 && now.UnixNano()-told > int64(forgetAfter):
			room.visits.Delete(token)
		}
	}
	room.mu.Lock()
	defer room.mu.Unlock()
	oldest := now.Add(-session - 2*time.Minute - grace)
	maps.DeleteFunc(room.exits, func(_ uuid.UUID, at time.Time) bool { return at.Before(oldest) })
	return active
}

func (room *room) touch(ctx context.Context, active []*visit) error {
	tickets := make([]uuid.UUID, len(active))
	for i, v := range active {
		tickets[i] = v.ticket
	}
	now, settings := room.gate.Queue.Now(), room.Settings()
	gone, err := room.Touch(ctx, tickets)
	if err != nil {
		return err
	}
	over := map[uuid.UUID]bool{}
	for _, ticket := range gone {
		over[ticket] = true
	}
	for _, v := range active {
		v.told.Store(now.UnixNano())
		v.until.Store(min(now.UnixNano()+int64(settings.Session), v.began.Load()+int64(settings.MaxVisit)))
		if over[v.ticket] {
			v.ended.Store(now.UnixNano())
		}
	}
	return nil
}

// finish ends a visit: here at once, and in Redis as soon as it can be reached.
func (room *room) finish(ctx context.Context, current *visit) {
	now, ticket := room.gate.Queue.Now(), current.ticket
	for v := current; v != nil; v = v.successor.Load() {
		v.ended.Store(now.UnixNano())
	}
	room.mu.Lock()
	room.exits[ticket] = now
	room.mu.Unlock()
	if room.ask(ctx, func(ctx context.Context) error { return room.end(ctx, ticket) }) != nil {
		room.endSoon(ticket)
	}
}

func (room *room) end(ctx context.Context, ticket uuid.UUID) error {
	if _, err := room.End(ctx, ticket); !errors.Is(err, queue.ErrNotFound) {
		return err
	}
	return nil
}

// endSoon leaves the ending of a ticket to the next sync.
func (room *room) endSoon(ticket uuid.UUID) {
	room.mu.Lock()
	defer room.mu.Unlock()
	if len(room.unended) < maxUnended {
		room.unended[ticket] = true
	}
}

func (room *room) endPending(ctx context.Context) error {
	room.mu.Lock()
	pending := room.unended
	room.unended = map[uuid.UUID]bool{}
	room.mu.Unlock()
	var group errgroup.Group
	group.SetLimit(256) // calls that are under way together share a trip
	for ticket := range pending {
		group.Go(func() error {
			err := room.end(ctx, ticket)
			if err != nil {
				room.endSoon(ticket)
			}
			return err
		})
	}
	return group.Wait()
}

// report passes on what the origin has said of the stock, and how it has answered.
func (room *room) report(ctx context.Context) error {
	if stock := room.stock.Load(); stock != nil {
		if err := room.SetStock(ctx, stock); err != nil {
			return err
		}
		room.stock.CompareAndSwap(stock, nil)
	}
	if calls := room.calls.Swap(0); calls > 0 {
		return room.Observe(ctx, int(calls), int(room.failures.Swap(0)), time.Duration(room.latency.Swap(0)))
	}
	return nil
}
