package ticketapi

import (
	"context"
	"errors"
	"net/http"
	"net/netip"

	"github.com/google/uuid"

	"admit/internal/bucket"
	"admit/internal/httpx"
	"admit/internal/queue"
)

// Guard charges joins to their room's guard.
type Guard struct{ Limiter *bucket.Limiter }

// refusal is the guard's problem, with the decision behind it.
type refusal struct {
	error
	decision bucket.Decision
}

func (r refusal) Unwrap() error { return r.error }

// Charge charges a join from the address ip, unless the room has no guard or the join repeats one.
// If the guard refuses, the error is its problem, and its RateLimit fields are set in h.
func (g Guard) Charge(ctx context.Context, h http.Header, room *queue.Room, ip netip.Addr, join queue.Join) error {
	if room.Settings().Guard == "" {
		return nil
	}
	faults := make([]error, 1)
	g.ChargeAll(ctx, room, ip, []queue.Join{join}, faults)
	if refused, ok := errors.AsType[refusal](faults[0]); ok {
		httpx.WriteLimitHeaders(h, refused.decision)
	}
	return faults[0]
}

// ChargeAll is Charge for each join whose fault is nil, in order. It sets the fault of those that may not go on.
func (g Guard) ChargeAll(ctx context.Context, room *queue.Room, ip netip.Addr, joins []queue.Join, faults []error) {
	guard := room.Settings().Guard
	if guard == "" {
		return
	}
	indexes := chargeable(ctx, room, joins, faults)
	calls, address := make([]bucket.Call, len(indexes)), ip.String()
	for n, i := range indexes {
		calls[n] = bucket.Call{Keys: map[string]string{"ip": address, "subject": joins[i].Subject, "room": room.Name}, Cost: max(1, joins[i].Cost)}
	}
	checked, err := g.Limiter.CheckAll(ctx, guard, calls)
	for n, i := range indexes {
		if faults[i] = err; err == nil {
			faults[i] = faultOf(&checked[n])
		}
	}
}

// chargeable returns the indexes of the joins that are valid and new. A repeat will only find its ticket, which has been charged.
func chargeable(ctx context.Context, room *queue.Room, joins []queue.Join, faults []error) (indexes []int) {
	var keyed []uuid.UUID
	for i := range joins {
		if faults[i] == nil {
			faults[i] = room.Check(&joins[i])
		}
		if faults[i] == nil && joins[i].Exact {
			keyed = append(keyed, joins[i].ID)
		}
	}
	repeats, err := room.Has(ctx, keyed)
	for i := range joins {
		repeat := false
		if faults[i] == nil && joins[i].Exact {
			repeat, repeats, faults[i] = repeats[0], repeats[1:], err
		}
		if faults[i] == nil && !repeat {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func faultOf(c *bucket.Checked) error {
	if fault, ok := errors.AsType[*bucket.CallError](c.Err); ok && fault.Field == "keys.subject" {
		return httpx.Invalid("subject", "is needed by this room's guard")
	}
	if c.Err != nil || c.Allowed {
		return c.Err
	}
	return refusal{httpx.LimitProblem(c.Decision), c.Decision}
}
