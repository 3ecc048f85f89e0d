package queue

import (
	"errors"
	"testing"
	"time"

	"github.com/google/uuid"

	"admit/client"
)

// proxy joins as the gate does. The front end's reports are left to the test.
func (b *bench) proxy(join Join, maxWait time.Duration) (*Proxied, *Attempt, error) {
	b.t.Helper()
	b.nodeLease.reporting = true
	p, err := b.Proxy(join)
	b.check(err)
	attempt, err := p.Join(ctx, maxWait)
	return p, attempt, err
}

func (b *bench) hold(join Join) *Proxied {
	b.t.Helper()
	p, attempt, err := b.proxy(join, time.Minute)
	if b.check(err); attempt != nil {
		b.t.Fatalf("the request was not held")
	}
	return p
}

func (b *bench) claim(p *Proxied) *Attempt {
	b.t.Helper()
	attempt, err := p.Claim(ctx, false)
	b.check(err)
	return attempt
}

func refusalOf(err error) Refusal {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return *refusal
	}
	return Refusal{}
}

func TestAProxiedRequestTakesRateAndSlotAndLeavesNothing(t *testing.T) {
	b := newBench(t, "rate: 10/s, burst: 5, max_active: 1"+upstream)
	_, attempt, err := b.proxy(Join{}, 0)
	b.check(err)
	if _, _, err := b.proxy(Join{}, 0); refusalOf(err).Cause != Busy {
		t.Fatalf("a second one, past max_active, got %v", err)
	}
	b.check(attempt.Finish(ctx, unreachable))
	if got := b.stats(); got.Active+got.Waiting != 0 || len(b.keys(b.key("tickets"))) != 0 {
		t.Fatalf("%+v", got)
	}
}

func TestHeldAndStoredRequestsShareOneLine(t *testing.T) {
	b := newBench(t, "rate: 1/s"+upstream)
	b.attempt(b.join(Join{}), Outcome{})
	first, stored, last := b.hold(Join{}), b.join(Join{}), b.hold(Join{})
	b.run(1001 * time.Millisecond)
	attempt := b.claim(first)
	if attempt == nil || stored.Position != 2 || b.claim(last) != nil {
		t.Fatalf("the first has %v, and the stored job is %+v", attempt, stored)
	}
	b.check(attempt.Finish(ctx, Outcome{}))
	b.run(time.Second)
	b.attempt(stored, Outcome{})
	last.Close()
	if got := b.stats(); got.Waiting != 0 || got.Totals.Done != 3 || got.Totals.Cancelled != 1 {
		t.Fatalf("%+v", got)
	}
}

func TestARequestIsHeldOnlyWhileItsTurnCanComeInTime(t *testing.T) {
	b := newBench(t, "rate: 1/s"+upstream)
	running := b.join(Join{})
	b.crowd(9, Join{})
	if _, _, err := b.proxy(Join{}, 9*time.Second); refusalOf(err) != (Refusal{Cause: Wait, Estimate: 10 * time.Second}) {
		t.Errorf("at the door it got %+v", err)
	}
	p := b.hold(Join{})
	b.attempt(running, declined(time.Hour))
	if _, err := p.Claim(ctx, false); refusalOf(err).Reason != client.ReasonUpstreamBusy || refusalOf(err).Estimate < time.Hour {
		t.Errorf("in a long hold it got %+v", err)
	}
	b.set("rate: 1/s, paused: true" + upstream)
	if _, err := b.hold(Join{}).Claim(ctx, true); refusalOf(err) != (Refusal{Cause: Wait, Estimate: 11 * time.Second, Reason: client.ReasonPaused}) {
		t.Errorf("at the end of its wait it got %+v", err)
	}
	if got := b.stats(); got.Waiting != 10 || got.Totals.Refused != 3 {
		t.Errorf("%+v", got)
	}
}

func TestTheRequestsOfASilentFrontEndTakeNoTurnsAndKeepTheirPlaces(t *testing.T) {
	b := newBench(t, "rate: 1/s, paused: true"+upstream)
	key := Join{ID: uuid.New()}
	frozen, _, _ := b.hold(Join{}), b.hold(key), b.hold(Join{})
	stored := b.crowd(2, Join{})
	if _, _, err := b.proxy(key, 0); !errors.Is(err, ErrInProgress) {
		t.Errorf("a repeat got %v", err)
	}
	b.run(4 * time.Second)
	b.set("rate: 1/s" + upstream)
	b.tick()
	b.attempt(stored[0], Outcome{})
	if _, _, err := b.proxy(key, 0); refusalOf(err).Cause != Busy {
		t.Errorf("once the front end is silent, a repeat got %v", err)
	}
	b.claim(frozen)
	b.run(1001 * time.Millisecond)
	b.check(b.claim(frozen).Finish(ctx, Outcome{}))
	b.end(stored[1])
	b.run(time.Minute)
	if got := b.stats(); got.Waiting+got.Active != 0 || got.Totals.Admitted > 3 {
		t.Errorf("%+v", got)
	}
}

func TestATurnThatNobodyClaimsIsNotGivenAgain(t *testing.T) {
	b := newBench(t, "rate: 10/s, paused: true"+upstream)
	b.hold(Join{})
	b.set("rate: 10/s" + upstream)
	b.run(30*time.Second, func() { b.check(b.report(ctx, reportCall{Report: "node", Node: b.queue.node})) })
	if got := b.stats(); got.Totals.Admitted != 1 || got.Away != 1 {
		t.Errorf("%+v", got)
	}
}

func TestAnIDIsEitherProxiedOrStored(t *testing.T) {
	b := newBench(t, "rate: 1/s"+upstream)
	proxied, stored := Join{ID: uuid.New(), Exact: true}, Join{ID: uuid.New(), Exact: true}
	p, attempt, err := b.proxy(proxied, 0)
	b.check(err)
	if _, err := b.Join(ctx, proxied); !errors.Is(err, ErrInProgress) || b.storedRequests() != 0 {
		t.Errorf("storing a request that is being sent gave %v", err)
	}
	b.join(stored)
	repeat, _, err := b.proxy(stored, time.Minute)
	if repeat.Close(); !errors.Is(err, ErrStored) || b.stats().Waiting != 1 {
		t.Errorf("proxying a request that is stored gave %v", err)
	}
	p.Close() // as when the reply that started it was lost
	b.check(attempt.Finish(ctx, Outcome{}))
	if got := b.stats(); got.Active != 0 || got.Totals.Done != 0 {
		t.Errorf("%+v", got)
	}
}

func TestARequestCanBeHeldBeforeRedisHasHeardThatItWasPutOff(t *testing.T) {
	b := newBench(t, "rate: 1/s"+upstream)
	p, first, err := b.proxy(Join{}, 0)
	b.check(err)
	_, err = p.Join(ctx, time.Minute)
	b.check(errors.Join(err, first.Finish(ctx, Outcome{Pause: time.Millisecond})))
	b.run(1001 * time.Millisecond)
	if b.claim(p) == nil {
		t.Errorf("it has no turn, and the room is %+v", b.stats())
	}
}
