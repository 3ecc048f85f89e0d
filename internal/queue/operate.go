package queue

import (
	"context"
	"errors"
	"slices"

	"admit/client"
)

// These errors say why an operator cannot do something to a ticket.
var (
	ErrNotKept     = errors.New("only a job that failed or expired, and whose request is still kept, can be run again")
	ErrUnconfirmed = errors.New("the upstream may have carried the job out, so running it again needs a confirmation")
	ErrRunning     = errors.New("the job is running")
	ErrNotWaiting  = errors.New("only a visitor who has a position in the line can be sent to its front")
)

var operateErrors = map[string]error{
	"not_found": ErrNotFound, "not_kept": ErrNotKept, "unconfirmed": ErrUnconfirmed, "running": ErrRunning, "not_waiting": ErrNotWaiting,
}

type operateCall struct {
	Action string `msgpack:"action"`
	Code   string `msgpack:"id"`
	// State, if set, leaves alone a ticket that is in another.
	State   client.State `msgpack:"state"`
	Confirm bool         `msgpack:"confirm"`
}

type operateReply struct {
	Refused string `msgpack:"refused"`
}

// Replay runs a kept job again, from the back of the line, under the same ticket and Idempotency-Key.
// One whose outcome is unknown needs confirm.
func (r *Room) Replay(ctx context.Context, code Code, confirm bool) error {
	return r.operate(ctx, operateCall{Action: "replay", Code: string(code[:]), Confirm: confirm})
}

// Remove ends a live ticket as its holder would, and deletes a final one with all that is kept of it.
func (r *Room) Remove(ctx context.Context, code Code) error {
	return r.operate(ctx, operateCall{Action: "remove", Code: string(code[:])})
}

// SendToFront gives a waiting visitor the first place.
func (r *Room) SendToFront(ctx context.Context, code Code) error {
	return r.operate(ctx, operateCall{Action: "front", Code: string(code[:])})
}

func (r *Room) operate(ctx context.Context, call operateCall) error {
	reply, err := operateScript.runOne(ctx, r, call)
	if err != nil {
		return err
	}
	return operateErrors[reply.Refused]
}

// Tally is what a call for many tickets did or, in a dry run, would do.
type Tally struct {
	Count int
	// Unconfirmed counts the jobs that were left out, since their outcome is unknown.
	Unconfirmed int
}

// ReplayAll is Replay for the kept jobs that match, in the order in which they ended.
func (r *Room) ReplayAll(ctx context.Context, filter Filter, confirm, dryRun bool) (Tally, error) {
	if !r.Settings().HoldsJobs() {
		return Tally{}, nil
	}
	var unconfirmed int
	calls, err := r.matches(ctx, filter, []source{{Set: "kept"}}, operateCall{Action: "replay", Confirm: confirm}, func(v *view) bool {
		if v.Unknown && !confirm {
			unconfirmed++
		}
		return !v.Unknown || confirm
	})
	if err != nil {
		return Tally{}, err
	}
	count, err := r.operateAll(ctx, calls, dryRun)
	return Tally{count, unconfirmed}, err
}

// RemoveAll is Remove for the tickets that match, but for running jobs.
func (r *Room) RemoveAll(ctx context.Context, filter Filter, dryRun bool) (Tally, error) {
	calls, err := r.matches(ctx, filter, filter.sources(), operateCall{Action: "remove"}, func(v *view) bool { return v.State != client.Running })
	if err != nil {
		return Tally{}, err
	}
	count, err := r.operateAll(ctx, calls, dryRun)
	return Tally{Count: count}, err
}

// matches returns a call for each ticket that is wanted. All are found before any is changed, so none is met twice.
func (r *Room) matches(ctx context.Context, filter Filter, sources []source, call operateCall, wanted func(*view) bool) (calls []operateCall, err error) {
	for _, set := range sources {
		for at, more := (cursor{}), true; more; more = at.Code != "" {
			reply, err := recordsScript.runOne(ctx, r, listCall{Question: "list", Brief: true, Filter: filter, source: set, cursor: at})
			if err != nil {
				return nil, err
			}
			for i := range reply.Records {
				if found := &reply.Records[i]; wanted(&found.View) {
					call.Code, call.State = string(found.ID[:len(Code{})]), found.View.State
					calls = append(calls, call)
				}
			}
			at = reply.Cursor
		}
	}
	return calls, nil
}

// operateAll returns how many calls took effect, even with an error.
func (r *Room) operateAll(ctx context.Context, calls []operateCall, dryRun bool) (count int, err error) {
	if dryRun {
		return len(calls), nil
	}
	for piece := range slices.Chunk(calls, 200) {
		replies, err := operateScript.run(ctx, r, piece)
		if err != nil {
			return count, err
		}
		for _, reply := range replies {
			if reply.Refused == "" {
				count++
			}
		}
	}
	return count, nil
}
