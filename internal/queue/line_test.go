package queue

import (
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	"admit/client"
)

// present is a visitor who never counts as absent.
var present = Join{CallbackURL: "https://shop.example/hook"}

func (b *bench) turnTimes(tickets []*Ticket) (times []time.Duration) {
	for _, t := range tickets {
		record, err := b.Lookup(ctx, CodeOf(t.UUID))
		b.check(err)
		times = append(times, record.AdmittedAt.Sub(b.start).Truncate(time.Millisecond))
	}
	return times
}

func TestABacklogLeavesOneByOne(t *testing.T) {
	b := newBench(t, "rate: 5/s, burst: 3")
	tickets := b.crowd(100, present)
	b.run(20 * time.Second)
	for i, at := range b.turnTimes(tickets) {
		want := time.Duration(max(0, i-2)) * 200 * time.Millisecond
		if at != want {
			t.Fatalf("ticket %d had its turn at %v, want %v", i, at, want)
		}
		if i >= 3 && (tickets[i].Position != i-2 || math.Abs(*tickets[i].WaitSeconds-want.Seconds()) > 0.01) {
			t.Fatalf("ticket %d was told position %d and %v s", i, tickets[i].Position, *tickets[i].WaitSeconds)
		}
	}
}

func TestAStallOrAPauseSavesNothingUp(t *testing.T) {
	b := newBench(t, "rate: 10/s, burst: 5")
	b.crowd(50, present)
	b.run(time.Second)
	before := b.stats().Active
	b.advance(time.Minute)
	b.tick()
	if got := b.stats().Active - before; got != 1 {
		t.Fatalf("%d went in at once after a stall", got)
	}
	b.set("rate: 10/s, burst: 5, paused: true")
	last := b.join(present)
	b.run(10 * time.Second)
	if last.WaitSeconds != nil || last.Reason != client.ReasonPaused {
		t.Fatalf("a paused room said %+v", last.Ticket)
	}
	b.set("rate: 10/s, burst: 5")
	b.tick()
	if got := b.stats().Active - before; got != 2 {
		t.Fatalf("%d went in at once after a pause", got-1)
	}
}

func TestACostDelaysTheNextTurn(t *testing.T) {
	b := newBench(t, "rate: 10/s")
	heavy := present
	heavy.Cost = 5
	tickets := []*Ticket{b.join(heavy), b.join(present), b.join(heavy), b.join(present)}
	b.run(2 * time.Second)
	want := []time.Duration{0, 500 * time.Millisecond, 600 * time.Millisecond, 1100 * time.Millisecond}
	if got := b.turnTimes(tickets); !slices.Equal(got, want) {
		t.Fatalf("turns at %v, want %v", got, want)
	}
}

func TestANewRateHoldsAtOnce(t *testing.T) {
	b := newBench(t, "rate: 1/h")
	tickets := b.crowd(11, present)
	b.set("rate: 10/s")
	if wait := *b.poll(tickets[10]).WaitSeconds; wait != 1 {
		t.Fatalf("the wait is %v s", wait)
	}
	b.run(time.Second + time.Millisecond)
	b.expect(tickets[10], client.Admitted, "")
}

func TestALowerRateDoesNotForgetOrInventTime(t *testing.T) {
	b := newBench(t, "rate: 10/s, burst: 5")
	b.crowd(5, present)
	b.run(time.Second)
	b.set("rate: 1/h, burst: 5")
	b.crowd(6, present)
	if got := b.stats(); got.Active != 10 || got.Waiting != 1 {
		t.Fatalf("the bucket had drained at the old rate, but %+v", got)
	}
}

func TestLanesShareByWeight(t *testing.T) {
	b := newBench(t, "rate: 10/s, lanes: {vip: 3}")
	vip := present
	vip.Lane = "vip"
	b.crowd(100, present)
	vips := b.crowd(100, vip)
	b.run(4*time.Second + time.Millisecond)
	if in := slices.IndexFunc(vips, func(t *Ticket) bool { return b.peek(t).State == client.Waiting }); in != 30 {
		t.Fatalf("%d of 40 turns went to the lane of weight 3", in)
	}
}

func TestOneSubjectCannotCrowdOutAnother(t *testing.T) {
	b := newBench(t, "rate: 10/s, fair: subject")
	b.crowd(1000, Join{Subject: "heavy"})
	b.run(time.Second)
	single := b.join(Join{Subject: "light"})
	b.run(201 * time.Millisecond)
	b.expect(single, client.Admitted, "")
}

func TestTheDoorRefuses(t *testing.T) {
	b := newBench(t, "rate: 1/s, max_waiting: 3")
	tickets := b.crowd(4, Join{})
	b.refused(Join{}, MaxWaiting)
	b.end(tickets[1])
	if got := b.join(Join{}).Position; got != 3 {
		t.Fatalf("position %d after a cancellation", got)
	}
	b.set("rate: 1/s, max_wait: 3500ms")
	if got := b.refused(Join{}, MaxWait); got <= 0 || got > time.Second {
		t.Fatalf("told to retry after %v", got)
	}
	b.set("rate: 1/s, closed: true")
	b.refused(Join{}, Closed)
	b.tick()
	b.expect(tickets[2], client.Waiting, client.ReasonClosed)
	b.run(time.Second)
	b.expect(tickets[2], client.Expired, client.ReasonClosed)
}

func TestARepeatedJoinIsOneTicket(t *testing.T) {
	b := newBench(t, "rate: 1/h"+upstream)
	b.join(Join{})
	join := Join{ID: b.DeriveID("caller", "key"), Exact: true, Job: &Job{Body: []byte("one")}}
	first, second := b.join(join), b.join(join)
	if first.Repeat || !second.Repeat || second.Position != 1 {
		t.Fatalf("first %+v, second %+v", first, second)
	}
	join.Job = &Job{Body: []byte("two")}
	if _, err := b.Join(ctx, join); !errors.Is(err, ErrMismatch) {
		t.Fatalf("another body gave %v", err)
	}
	if got := b.storedRequests(); got != 2 {
		t.Fatalf("%d requests are stored for 2 tickets", got)
	}
	if b.DeriveID("ab", "c") == b.DeriveID("a", "bc") {
		t.Fatal("the parts of an id run together")
	}
}

func TestACodeIsNoCredential(t *testing.T) {
	b := newBench(t, "rate: 1/s")
	forged := uuid.New()
	copy(forged[:], b.join(Join{}).UUID[:len(Code{})])
	if _, err := b.Read(ctx, forged, true); !errors.Is(err, ErrNotFound) {
		t.Fatalf("read gave %v", err)
	}
	if _, err := b.End(ctx, forged); !errors.Is(err, ErrNotFound) {
		t.Fatalf("end gave %v", err)
	}
	if ticket, err := b.Join(ctx, Join{ID: forged}); err == nil {
		t.Fatalf("join gave %+v", ticket)
	}
}

func TestATicketSaysWhenNoWorkerRuns(t *testing.T) {
	b := newBench(t, "rate: 1/m")
	waiting := b.crowd(2, present)[1]
	b.advance(4 * time.Second)
	if got := b.poll(waiting); got.Reason != client.ReasonNoWorker || got.WaitSeconds != nil || got.Position != 1 {
		t.Fatalf("got %+v", got.Ticket)
	}
	b.tick()
	b.expect(waiting, client.Waiting, "")
}

func TestPollsLengthenWithTheWaitAndAreJittered(t *testing.T) {
	b := newBench(t, "rate: 1/s")
	tickets := b.crowd(400, Join{})
	distinct := map[float64]bool{}
	for _, ticket := range tickets[300:] {
		distinct[ticket.PollAfterSeconds] = true
	}
	near, middle, far := tickets[1].PollAfterSeconds, tickets[50].PollAfterSeconds, tickets[399].PollAfterSeconds
	if near > 1 || middle < 5 || middle > 10 || far < 20 || far > 30 || len(distinct) < 20 {
		t.Fatalf("polls after %v, %v and %v s, with %d distinct", near, middle, far, len(distinct))
	}
}

func TestAnIdleRoomKeepsOnlyItsSettingsAndCounts(t *testing.T) {
	for name, settings := range map[string]string{
		"visitors": "rate: 10/s, fair: subject, keep: 5s, session: 1s, claim_within: 1s, absent_after: 1s, hold: 2s",
		"jobs":     "rate: 1/m, fair: subject, keep: 5s, expire_after: 10s" + upstream,
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, settings)
			first := b.join(Join{Claim: true})
			if first.Job {
				b.attempt(first, Outcome{Result: &client.Result{Status: 200}})
				b.discard(b.taskOf(first)) // as asynq does when its handler returns
			}
			for i := range 300 {
				b.join(Join{Subject: string(rune('a' + i))})
			}
			b.run(time.Minute)
			if got := b.leftovers("*{room.r}*"); len(got) > 0 || b.stats().Bytes != 0 {
				t.Fatalf("left behind: %q, %+v", got, b.stats())
			}
		})
	}
}

func TestAResetForgetsEveryTicket(t *testing.T) {
	b := newBench(t, "rate: 1/s")
	tickets := b.crowd(3, Join{})
	b.check(b.catalog.Reset(ctx, "r"))
	for _, ticket := range tickets {
		if _, err := b.Read(ctx, ticket.UUID, true); !errors.Is(err, ErrNotFound) {
			t.Fatalf("read gave %v", err)
		}
	}
	if got := b.join(Join{}); got.Position != 1 {
		t.Fatalf("a reset must not refill the bucket, but got %+v", got.Ticket)
	}
}
