package worker

import (
	"context"
	"slices"

	"admit/client"
	"admit/internal/bucket"
	"admit/internal/catalog"
	"admit/internal/queue"
)

// Spender charges attempts to the limit that their room spends.
type Spender struct {
	Limiter *bucket.Limiter
	Catalog *catalog.Catalog
}

// Charge pays for an attempt. If it may not be sent, the outcome says what becomes of it instead.
// The charge comes before the send, so a crash can overcharge but never overspend.
func (s Spender) Charge(a *queue.Attempt) (refusal queue.Outcome, ok bool) {
	name := a.Room.Settings().Spend
	if name == "" {
		return queue.Outcome{}, true
	}
	decision, personal, err := s.check(a.Context, a.Room, a.Subject, a.Cost)
	switch {
	case err != nil:
		return queue.Outcome{Error: "the job cannot be charged to the limit " + name + ": " + err.Error()}, false
	case decision.Allowed:
		return queue.Outcome{}, true
	case decision.RetryAfter == 0:
		return queue.Outcome{Error: "the limit " + name + " will never allow this job, by its rule " + decision.Rule}, false
	case personal:
		return queue.Outcome{Pause: decision.RetryAfter}, false
	}
	return queue.Outcome{Pause: decision.RetryAfter, Hold: client.ReasonQuota}, false
}

// peek returns how the room's limit stands, or nil if that has no bearing on the room as a whole.
func (s Spender) peek(ctx context.Context, room *queue.Room) *queue.Quota {
	if room.Settings().Spend == "" {
		return nil
	}
	d, personal, err := s.check(ctx, room, "", 0)
	if err != nil || personal || d.Degraded {
		return nil
	}
	return &queue.Quota{Remaining: d.Remaining, Limit: d.Limit, Reset: d.Reset, Period: d.Window}
}

// check also reports whether the deciding rule concerns one subject alone.
func (s Spender) check(ctx context.Context, room *queue.Room, subject string, cost int) (bucket.Decision, bool, error) {
	name := room.Settings().Spend
	limit := s.Catalog.Current().Limits[name]
	if limit == nil {
		return bucket.Decision{}, false, bucket.ErrUnknownLimit
	}
	keys := map[string]string{"room": room.Name}
	if subject != "" {
		keys["subject"] = subject
	} else if slices.Contains(limit.RequiredKeys(), "subject") {
		keys["subject"] = "anonymous"
	}
	decision, err := s.Limiter.Check(ctx, name, bucket.Call{Keys: keys, Cost: cost})
	for _, rule := range limit.Rules {
		if rule.Name == decision.Rule {
			return decision, rule.Key == "subject", err
		}
	}
	return decision, decision.Keyed, err
}
