package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/google/uuid"

	"admit/internal/bucket"
	"admit/internal/queue"
)

// Door is the way into every room: the room's guard, and then its line.
type Door struct{ Limiter *bucket.Limiter }

// Join passes a join from the address ip through Guard, unless it repeats one, and makes it.
func (d Door) Join(ctx context.Context, h http.Header, room *queue.Room, ip string, join queue.Join) (*queue.Ticket, error) {
	if room.Settings().Guard != "" {
		repeat, err := isRepeat(ctx, room, join)
		if err == nil && !repeat {
			err = d.Guard(ctx, h, room, ip, join)
		}
		if err != nil {
			return nil, err
		}
	}
	return room.Join(ctx, join)
}

// isRepeat reports whether a join will only find its ticket, which has been paid for.
func isRepeat(ctx context.Context, room *queue.Room, join queue.Join) (bool, error) {
	if join.ID == uuid.Nil {
		return false, nil
	}
	t, err := room.Read(ctx, join.ID, false)
	if errors.Is(err, queue.ErrNotFound) {
		return false, nil
	}
	return err == nil && (!join.Again || !t.State.Final()), err
}

// Guard charges a join's cost to the room's guard, if it has one. If the guard refuses, the error
// is its problem, and its RateLimit fields are set in h.
func (d Door) Guard(ctx context.Context, h http.Header, room *queue.Room, ip string, join queue.Join) error {
	guard := room.Settings().Guard
	if guard == "" {
		return nil
	}
	if err := room.Check(&join); err != nil {
		return err
	}
	decision, err := d.Limiter.Check(ctx, guard, bucket.Call{
		Keys: map[string]string{"ip": ip, "subject": join.Subject, "room": room.Name},
		Cost: max(1, join.Cost),
	})
	if fault, ok := errors.AsType[*bucket.CallError](err); ok && fault.Field == "keys.subject" {
		return invalid("subject", "is needed by this room's guard")
	}
	if err != nil || decision.Allowed {
		return LimitError(err)
	}
	WriteLimitHeaders(h, decision)
	return LimitProblem(decision)
}
