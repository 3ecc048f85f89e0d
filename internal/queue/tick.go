package queue

import (
	"context"
	"errors"
	"time"

	"admit/internal/bucket"
)

// Readiness is what a worker brings to a tick.
type Readiness struct {
	// Quota is news of the one that the room spends, if there is any.
	Quota *bucket.Standing
	// Swamped leaves the callbacks that are due in the room, for a later tick or another worker.
	Swamped bool
	// NoFrontEnd says that visitors can reach nobody, which stops their turns and their timers.
	NoFrontEnd bool
}

// Round is what one tick found.
type Round struct {
	// Sleep is how long the room can do without another tick, unless it asks for one.
	Sleep time.Duration
	// Events are callbacks to hand over. Each is offered again until it is confirmed.
	Events []*Event
	// Drained says that the room is retired and holds no ticket, live or final. It can take no more.
	Drained bool
}

type tickCall struct {
	Swamped    bool         `msgpack:"swamped"`
	NoFrontEnd bool         `msgpack:"no_front_end"`
	Quota      *scriptQuota `msgpack:"quota"`
	Learnt     string       `msgpack:"learnt"`
}

// scriptQuota is estimate.Quota, with a Remaining that is sent even if it is zero.
type scriptQuota struct {
	Remaining *float64 `msgpack:"remaining"`
	Limit     float64  `msgpack:"limit"`
	Renews    float64  `msgpack:"renews"`
	Period    float64  `msgpack:"period"`
	Drains    bool     `msgpack:"drains"`
}

func (r *Room) quotaForScripts(rule *bucket.Standing) *scriptQuota {
	if rule == nil || rule.Limit == 0 {
		return nil
	}
	q := r.quotaOf(rule)
	return &scriptQuota{&q.Remaining, q.Limit, q.Renews, q.Period, q.Drains}
}

type tickReply struct {
	Sleep   millis       `msgpack:"sleep"`
	Turns   []taskRef    `msgpack:"turns"`
	Events  []eventReply `msgpack:"events"`
	Drained bool         `msgpack:"drained"`
	Jobs    int64        `msgpack:"jobs"`

	summary *summary
}

func (t *tickReply) attach(s *summary) {
	t.summary = s
	for i := range t.Events {
		t.Events[i].View.attach(s)
	}
}

// Tick gives the turns that are due and does the room's upkeep. Any worker may call it at any time.
func (r *Room) Tick(ctx context.Context, ready Readiness) (Round, error) {
	reply, err := r.release(ctx, ready)
	if err != nil {
		return Round{}, err
	}
	released := time.Now()
	r.promote(ctx, reply.Turns...)
	round := Round{Sleep: reply.Sleep.duration() - time.Since(released), Drained: reply.Drained}
	for _, event := range reply.Events {
		round.Events = append(round.Events, r.event(event))
	}
	return round, nil
}

// Vacate removes the last keys of an empty room that has left the catalog.
func (r *Room) Vacate(ctx context.Context) error {
	return errors.Join(r.report(ctx, reportCall{Report: "gone"}), r.tasks.Forget(ctx))
}

func (r *Room) release(ctx context.Context, ready Readiness) (tickReply, error) {
	call := tickCall{Swamped: ready.Swamped, NoFrontEnd: ready.NoFrontEnd, Quota: r.quotaForScripts(ready.Quota)}
	if last := r.unsaved.Swap(nil); last != nil && last.epoch == r.Epoch() {
		call.Learnt = last.learnt
	}
	reply, err := tickScript.runOne(ctx, r, call)
	r.jobs.Store(reply.Jobs)
	if s := reply.summary; s != nil {
		r.unsaved.Store(&unsavedTrends{s.Epoch, string(pack(s.room.Trends))})
	}
	return reply, err
}
