package queue

import (
	"context"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"admit/client"
	"admit/internal/tasks"
)

// maxDescribing bounds the goroutines of one batch.
const maxDescribing = 128

// Joined is what became of one join of a batch: a ticket, or an error of [Room.Join].
type Joined struct {
	Ticket *Ticket
	Err    error
}

// batchJoin is a join that has passed its checks, and what has become of it so far.
type batchJoin struct {
	index int
	call  joinCall
	// payload is a job's request, and nil for a visitor.
	payload []byte
	view    view
	err     error
}

func (j *batchJoin) task() taskRef { return taskRef{j.call.ID, j.call.More.Task} }

// JoinAll is [Room.Join] for many, which line up in the given order and share their trips to Redis.
// A ticket comes without its result, since a thousand of those could take a gigabyte.
func (r *Room) JoinAll(ctx context.Context, joins []Join) []Joined {
	joined, valid := make([]Joined, len(joins)), make([]*batchJoin, 0, len(joins))
	for i := range joins {
		j := &batchJoin{index: i}
		if j.call, joined[i].Err = r.prepare(&joins[i]); joined[i].Err != nil {
			continue
		}
		if job := joins[i].Job; job != nil {
			j.payload = pack(job)
		}
		valid = append(valid, j)
	}
	r.store(ctx, valid)
	var describing errgroup.Group
	describing.SetLimit(maxDescribing)
	for _, j := range valid {
		describe := func() error {
			if j.view.Stored = 0; j.err == nil {
				joined[j.index].Ticket, j.err = r.ticket(ctx, joins[j.index].ID, &j.view, joins[j.index].Claim)
			}
			joined[j.index].Err = j.err
			return nil
		}
		if r.Settings().Spend == "" {
			_ = describe()
		} else {
			describing.Go(describe) // each may look at its subject's quota, and concurrent looks share a trip
		}
	}
	_ = describing.Wait() // none of them fails
	return joined
}

func (r *Room) store(ctx context.Context, joins []*batchJoin) {
	ctx = context.WithoutCancel(ctx) // a caller who hangs up must not leave the work half done
	r.tryStore(ctx, joins)
	// This process may only now have learnt the room's time.
	if late := filter(joins, func(j *batchJoin) bool { return j.view.Refused == "late" }); len(late) > 0 {
		r.tryStore(ctx, late)
	}
}

// tryStore parks the jobs' requests before their tickets exist, so that no ticket is ever without one.
func (r *Room) tryStore(ctx context.Context, joins []*batchJoin) {
	r.parkAll(ctx, filter(joins, func(j *batchJoin) bool { return j.payload != nil }))
	joins = filter(joins, func(j *batchJoin) bool { return j.err == nil })
	calls := make([]joinCall, len(joins))
	for i, j := range joins {
		calls[i] = j.call
	}
	views, err := r.joins.DoAll(ctx, calls)
	for _, j := range joins[len(views):] {
		j.err = err // the join may have landed; if not, the sweep finds its task
	}
	var unused, turns []taskRef
	var admitted []*batchJoin
	for i, j := range joins[:len(views)] {
		switch j.view = views[i]; {
		case j.payload == nil:
		case j.view.Task != j.call.More.Task:
			unused = append(unused, j.task())
		case j.view.State == client.Admitted:
			admitted = append(admitted, j)
		}
	}
	if len(admitted) > 0 && r.Settings().Spend != "" {
		admitted = r.chargeJoins(ctx, admitted)
	}
	for _, j := range admitted {
		turns = append(turns, j.task())
	}
	r.promote(ctx, turns...)
	r.discard(unused...)
}

func (r *Room) parkAll(ctx context.Context, jobs []*batchJoin) {
	parked := make([]tasks.Task, len(jobs))
	for i, j := range jobs {
		j.call.More.Task, j.call.More.Bytes = r.parkingTime(), len(j.payload)
		j.call.NotAfter = j.task().parkedAt().Add(orphanAge / 2).UnixMilli()
		parked[i] = tasks.Task{ID: j.task().String(), Payload: j.payload}
	}
	err := r.tasks.Park(ctx, parked...)
	for _, j := range jobs {
		j.err = err
	}
}

func (r *Room) readAgain(ctx context.Context, joins []*batchJoin) {
	views, err := readAll(ctx, r, joins, func(j *batchJoin) rawID { return j.call.ID })
	for i, j := range joins {
		if i < len(views) {
			j.view = views[i]
		} else {
			j.err = err
		}
	}
}

// Has reports which of the tickets exist. As a read does, it counts their holders as present.
func (r *Room) Has(ctx context.Context, ids []uuid.UUID) ([]bool, error) {
	views, err := readAll(ctx, r, ids, toRaw)
	found := make([]bool, len(ids))
	for i := range views {
		found[i] = views[i].State != ""
	}
	return found, err
}

func readAll[T any](ctx context.Context, r *Room, items []T, id func(T) rawID) ([]view, error) {
	calls := make([]readCall, len(items))
	for i, item := range items {
		calls[i].ID = id(item)
	}
	return r.reads.DoAll(ctx, calls)
}

func filter(joins []*batchJoin, keep func(*batchJoin) bool) (kept []*batchJoin) {
	for _, j := range joins {
		if keep(j) {
			kept = append(kept, j)
		}
	}
	return kept
}
