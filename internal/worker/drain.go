package worker

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"admit/internal/budget"
	"admit/internal/queue"
)

const (
	// shortestSleep makes a fast room's turns go in batches.
	shortestSleep = time.Millisecond
	// errorSleep keeps a worker from spinning while Redis is away.
	errorSleep = 250 * time.Millisecond
	quotaEvery = 250 * time.Millisecond
	dropEvery  = time.Second
	sweepEvery = 15 * time.Second
	// With so many of a room's callbacks on their way to asynq, a worker takes no more.
	maxRelays = 512
	// A callback with a result up to this size takes nothing from the budget.
	smallResult = 4 << 10
)

var errRoomGone = errors.New("the room has left the catalog")

// drain is one worker's loop for one room.
type drain struct {
	worker *Worker
	room   *queue.Room
	log    *slog.Logger
	ctx    context.Context
	stop   context.CancelCauseFunc
	wake   chan struct{}
	ticked chan struct{} // closed after the first tick
	// revision and noFrontEnd are how things stood when the worker last woke the drain.
	revision   int64
	noFrontEnd bool

	background sync.WaitGroup
	relays     atomic.Int64
	quotaAt    time.Time
}

func newDrain(ctx context.Context, w *Worker, room *queue.Room) *drain {
	d := &drain{
		worker: w, room: room, log: w.Log.With("room", room.Name),
		wake: make(chan struct{}, 1), ticked: make(chan struct{}),
	}
	d.ctx, d.stop = context.WithCancelCause(ctx)
	return d
}

// serve runs the room's jobs.
func (d *drain) serve() {
	w := d.worker
	ctx, stop := context.WithCancel(w.stopping)
	defer stop()
	defer context.AfterFunc(d.ctx, stop)()
	if err := d.room.Serve(ctx, w.abort, func(a *queue.Attempt) { w.Dispatcher.Stored(w.abort, a) }); err != nil {
		d.log.Error("cannot run jobs", "error", err)
	}
}

// givesTurns is false for a job room once the worker is stopping, since it would not take them up.
func (d *drain) givesTurns() bool {
	return d.ctx.Err() == nil && (d.worker.stopping.Err() == nil || !d.room.Settings().HoldsJobs())
}

func (d *drain) run() error {
	defer d.background.Wait()
	d.background.Go(d.sweep)
	firstTick := sync.OnceFunc(func() { close(d.ticked) })
	timer := time.NewTimer(0)
	for failing := false; d.givesTurns(); {
		sleep, err := d.tick()
		firstTick()
		if err != nil && !failing && d.ctx.Err() == nil {
			d.log.Warn("the room cannot drain", "error", err)
		} else if err == nil && failing {
			d.log.Info("the room drains again")
		}
		failing = err != nil
		timer.Reset(sleep)
		select {
		case <-d.ctx.Done():
		case <-d.wake:
		case <-timer.C:
		}
	}
	firstTick()
	if errors.Is(context.Cause(d.ctx), errRoomGone) {
		_ = d.room.Vacate(context.WithoutCancel(d.ctx)) // at worst two small keys stay
	}
	return nil
}

// tick returns how long to sleep.
func (d *drain) tick() (time.Duration, error) {
	ready := queue.Readiness{Swamped: d.relays.Load() >= maxRelays, NoFrontEnd: d.worker.Catalog.Current().NoFrontEnd}
	if time.Since(d.quotaAt) > quotaEvery {
		ready.Quota, d.quotaAt = d.room.Quota(d.ctx), time.Now()
	}
	// Turns that have been given must reach asynq, even if the worker is stopping.
	round, err := d.room.Tick(context.WithoutCancel(d.ctx), ready)
	if err != nil {
		return errorSleep, err
	}
	for _, event := range round.Events {
		d.relays.Add(1)
		d.background.Go(func() { d.relay(event) })
	}
	if round.Drained {
		return dropEvery, d.drop()
	}
	if round.Sleep <= 0 {
		return 0, nil
	}
	return max(round.Sleep, shortestSleep), nil
}

// drop takes a drained room out of the catalog, once the sweep has deleted the last of its requests.
func (d *drain) drop() error {
	if stored, err := d.room.Stored(d.ctx); stored > 0 || err != nil {
		return err
	}
	return d.worker.Catalog.Drop(d.ctx, d.room.Name)
}

// relay hands an event over. If that fails, the room offers it again.
func (d *drain) relay(event *queue.Event) {
	defer d.relays.Add(-1)
	ctx, bodies := context.WithoutCancel(d.ctx), budget.Current().Bodies
	if size := event.ResultSize(); size > smallResult {
		defer bodies.Release(bodies.Await(ctx, size))
	}
	err := d.worker.Relay(ctx, event)
	if err == nil {
		err = event.Confirm(ctx)
	}
	if err != nil {
		d.log.Warn("a callback could not be queued yet", "ticket", queue.CodeOf(event.TicketID), "error", err)
	}
}

func (d *drain) sweep() {
	sweeper := queue.Sweeper{Room: d.room}
	for every := time.Tick(sweepEvery); ; {
		select {
		case <-d.ctx.Done():
			return
		case <-every:
		}
		if err := sweeper.Sweep(d.ctx); err != nil && d.ctx.Err() == nil {
			d.log.Warn("requests that have lost their ticket could not be deleted yet", "error", err)
		}
	}
}
