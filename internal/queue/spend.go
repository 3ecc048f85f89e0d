package queue

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"admit/client"
	"admit/internal/bucket"
	"admit/internal/config"
	"admit/internal/estimate"
)

// minUsage keeps estimates finite while jobs turn out to cost nothing.
const minUsage = 1e-6

// spendCall returns a job's call of the room's spend.
func (r *Room) spendCall(subject string, cost int) bucket.Call {
	if limit := r.current.Load().spend; subject == "" && limit != nil && slices.Contains(limit.RequiredKeys(), "subject") {
		subject = "anonymous"
	}
	return bucket.Call{Keys: map[string]string{"room": r.Name, "subject": subject}, Cost: cost}
}

// checkSpend refuses a job that the room's spend would never allow.
func (r *Room) checkSpend(join *Join) error {
	name, field := r.Settings().Spend, "cost"
	if name == "" {
		return nil
	} else if join.SpendCost > 0 {
		field = "spend_cost"
	}
	// A limit that is missing, or blocks the subject, may have changed by the job's turn.
	if most, rule := r.queue.limiter.Capacity(name, r.spendCall(join.Subject, 0)); int64(cmp.Or(join.SpendCost, join.Cost)) > most {
		return &InvalidError{field, fmt.Sprintf("is over %d, the most that the rule %q of the limit %s ever allows", most, rule, name)}
	}
	return nil
}

// chargeCall returns the call that pays for an attempt. That comes before the send, so a crash can overcharge but never overspend.
func (r *Room) chargeCall(subject string, cost int) bucket.Call {
	call := r.spendCall(subject, cost)
	call.Refundable = true
	return call
}

// judgeCharges returns a function that says what becomes of an attempt whose charge was refused, or nil if it was not.
// However many it judges, it reads the room's quota once.
func (r *Room) judgeCharges(ctx context.Context) func(*bucket.Decision, error) *Outcome {
	quota := sync.OnceValue(func() *bucket.Standing { return r.Quota(ctx) })
	return func(decision *bucket.Decision, err error) *Outcome {
		switch limit := r.Settings().Spend; {
		case ctx.Err() != nil:
			return &Outcome{Pause: time.Millisecond}
		case err != nil:
			return &Outcome{Error: "the job cannot be charged to the limit " + limit + ": " + err.Error()}
		case decision.Allowed:
			return nil
		case decision.RetryAfter == 0:
			return &Outcome{Error: "the limit " + limit + " will never allow this job, by its rule " + decision.Rule}
		case decision.Key == "subject":
			return &Outcome{HoldFor: decision.RetryAfter, Hold: client.ReasonQuota, Own: true}
		}
		return &Outcome{HoldFor: decision.RetryAfter, Hold: client.ReasonQuota, quota: quota()}
	}
}

// chargeJoins pays for jobs whose turn was free, so that their callers hear at once if they have to wait after all.
// It returns those that still have their turn, and reads the others again.
func (r *Room) chargeJoins(ctx context.Context, jobs []*batchJoin) (paid []*batchJoin) {
	calls, steps := make([]bucket.Call, len(jobs)), make([]attemptCall, len(jobs))
	for i, j := range jobs {
		calls[i] = r.chargeCall(j.call.More.Subject, cmp.Or(j.call.More.Spend, j.call.More.Cost, 1))
	}
	checked, err := r.queue.limiter.CheckAll(ctx, r.Settings().Spend, calls)
	if err != nil {
		return jobs // a worker charges a turn that is not marked as paid
	}
	judge := r.judgeCharges(ctx)
	for i, j := range jobs {
		steps[i] = attemptCall{Step: "charge", ID: j.call.ID, Task: j.call.More.Task, Receipt: checked[i].Receipt}
		if refusal := judge(&checked[i].Decision, checked[i].Err); refusal != nil {
			r.setOutcome(&steps[i], refusal)
		}
	}
	noted, _ := r.attempts.DoAll(ctx, steps) // the rest are not marked as paid either
	var refused []*batchJoin
	for i, j := range jobs {
		if i < len(noted) && steps[i].Outcome != nil {
			refused = append(refused, j)
		} else {
			paid = append(paid, j)
		}
	}
	r.readAgain(ctx, refused)
	return paid
}

// Charge pays for the attempt, unless that has been done. If it may not be sent, the outcome says what becomes of it instead.
func (a *Attempt) Charge() (refusal *Outcome) {
	if a.receipt == nil && a.Room.Settings().Spend != "" {
		decision, err := a.Room.queue.limiter.Check(a.Context, a.Room.Settings().Spend, a.Room.chargeCall(a.Subject, a.spend))
		a.receipt, refusal = &decision.Receipt, a.Room.judgeCharges(a.Context)(&decision, err)
	}
	return refusal
}

// settle corrects the attempt's charge to what it really cost.
func (a *Attempt) settle(ctx context.Context, used int64) {
	if a.receipt == nil || *a.receipt == "" {
		return
	}
	if err := a.Room.queue.limiter.Settle(ctx, a.Room.Settings().Spend, *a.receipt, used); err != nil {
		a.Room.queue.log.Warn("a job stays charged at its estimate", "room", a.Room.Name, "ticket", CodeOf(a.ID), "error", err)
	}
}

// Quota returns how the tightest rule stands that the room's spend has for all subjects together, or nil.
func (r *Room) Quota(ctx context.Context) (tightest *bucket.Standing) {
	for _, rule := range r.standings(ctx, "", false) {
		if tightest == nil || rule.Remaining < tightest.Remaining {
			tightest = &rule
		}
	}
	return tightest
}

// standings returns those rules of the room's spend that count each subject apart, or else the others.
func (r *Room) standings(ctx context.Context, subject string, own bool) []bucket.Standing {
	limit := r.current.Load().spend
	if limit == nil || !slices.ContainsFunc(limit.Rules, func(rule config.Rule) bool { return rule.Key == "subject" == own }) {
		return nil
	}
	rules := r.queue.limiter.Standings(ctx, r.Settings().Spend, r.spendCall(subject, 0))
	return slices.DeleteFunc(rules, func(rule bucket.Standing) bool { return rule.Key == "subject" != own })
}

// addOwnQuota notes how long a waiting job's subject needs before it can pay for it.
func (r *Room) addOwnQuota(ctx context.Context, v *view) {
	if !v.Job || v.Position == 0 {
		return
	}
	cost, s := float64(cmp.Or(v.Spend, v.Cost, 1)), v.summary
	each, rate := cost*max(minUsage, cmp.Or(s.Usage, 1)), s.Rate // those ahead are taken to be like it
	if v.Own != nil && v.Own.Rate > 0 {
		rate = min(rate, v.Own.Rate)
	}
	for _, rule := range r.standings(ctx, v.Subject, true) {
		wait := r.quotaOf(&rule).Wait(float64(s.now), float64(v.Ahead)*each, cost, float64(max(1, v.Cost))/rate/each)
		v.ownQuota = max(v.ownQuota, wait)
	}
}

func (r *Room) quotaOf(rule *bucket.Standing) *estimate.Quota {
	return &estimate.Quota{
		Remaining: float64(rule.Remaining), Limit: float64(rule.Limit), Drains: rule.Drains,
		Renews: float64(fromTime(r.Now().Add(rule.Reset))), Period: float64(toMillis(rule.Window)),
	}
}
