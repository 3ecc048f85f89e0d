package queue

import (
	"context"
	"slices"
	"time"

	"admit/client"
	"admit/internal/bucket"
)

// Charge pays for an attempt. If it may not be sent, the outcome says what becomes of it instead.
// The charge comes before the send, so a crash can overcharge but never overspend.
func (a *Attempt) Charge() (refusal Outcome, ok bool) {
	name := a.Room.Settings().Spend
	if name == "" {
		return Outcome{}, true
	}
	decision, personal, err := a.Room.check(a.Context, a.Subject, a.Cost)
	switch {
	case a.Context.Err() != nil:
		return Outcome{Pause: time.Millisecond}, false
	case err != nil:
		return Outcome{Error: "the job cannot be charged to the limit " + name + ": " + err.Error()}, false
	case decision.Allowed:
		return Outcome{}, true
	case decision.RetryAfter == 0:
		return Outcome{Error: "the limit " + name + " will never allow this job, by its rule " + decision.Rule}, false
	case personal:
		return Outcome{Pause: decision.RetryAfter}, false
	}
	return Outcome{HoldFor: decision.RetryAfter, Hold: client.ReasonQuota}, false
}

// Quota returns how the room's limit stands, or nil if that has no bearing on the room as a whole.
func (r *Room) Quota(ctx context.Context) *Quota {
	if r.Settings().Spend == "" {
		return nil
	}
	now, personal, err := r.check(ctx, "", 0)
	if err != nil || personal || now.Degraded {
		return nil
	}
	return &Quota{Remaining: now.Remaining, Limit: now.Limit, Reset: now.Reset, Period: now.Window}
}

// check also reports whether the deciding rule concerns one subject alone.
func (r *Room) check(ctx context.Context, subject string, cost int) (bucket.Decision, bool, error) {
	name := r.Settings().Spend
	limit := r.current.Load().spend
	if limit == nil {
		return bucket.Decision{}, false, bucket.ErrUnknownLimit
	}
	keys := map[string]string{"room": r.Name}
	if subject != "" {
		keys["subject"] = subject
	} else if slices.Contains(limit.RequiredKeys(), "subject") {
		keys["subject"] = "anonymous"
	}
	decision, err := r.queue.limiter.Check(ctx, name, bucket.Call{Keys: keys, Cost: cost})
	for _, rule := range limit.Rules {
		if rule.Name == decision.Rule {
			return decision, rule.Key == "subject", err
		}
	}
	return decision, decision.Keyed, err
}
