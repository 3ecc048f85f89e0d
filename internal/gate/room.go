package gate

import (
	"context"
	"sync/atomic"
	"time"

	"admit/internal/queue"
	"admit/internal/visits"
)

// room is the gate's side of a room: the passes that it has seen, and what it has yet to tell Redis.
type room struct {
	*queue.Room
	gate   *Gate
	cookie string
	visits *visits.Cache
	// down says that the last sync failed, so that requests need not wait to find that out.
	down atomic.Bool
	// longLineUntil is how long the line is taken to be long, in Unix nanoseconds.
	longLineUntil atomic.Int64

	calls, failures, latency atomic.Int64
	stock                    atomic.Pointer[int]
	drawn                    finishedDraw
}

func newRoom(g *Gate, line *queue.Room) *room {
	r := &room{Room: line, gate: g, cookie: cookiePrefix + line.Name}
	r.visits = visits.New(visits.Options{
		Room: line, Down: r.down.Load,
		Grace: func() time.Duration { return g.site.Load().Grace.Std() },
	})
	return r
}

// sync sends Redis this node's updates and reads those of the others. It notes whether it answered.
func (room *room) sync(ctx context.Context) {
	err := room.visits.Sync(ctx, room.Now())
	if err == nil {
		err = room.report(ctx)
	}
	switch was := room.down.Swap(err != nil); {
	case err != nil && !was:
		room.gate.Log.Warn("the gate cannot reach Redis; those inside carry on", "room", room.Name, "error", err)
	case err == nil && was:
		room.gate.Log.Info("the gate has reached Redis again", "room", room.Name)
	}
}

// report passes on what the origin has said of the stock, and how it has answered.
func (room *room) report(ctx context.Context) error {
	if stock := room.stock.Load(); stock != nil {
		if err := room.ReportStock(ctx, *stock); err != nil {
			return err
		}
		room.stock.CompareAndSwap(stock, nil)
	}
	if calls := room.calls.Swap(0); calls > 0 {
		return room.Observe(ctx, int(calls), int(room.failures.Swap(0)), time.Duration(room.latency.Swap(0)))
	}
	return nil
}
