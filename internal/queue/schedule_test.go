package queue

import (
	"errors"
	"slices"
	"testing"
	"time"

	"admit/client"
)

func (b *bench) invalid(join Join, field string) {
	b.t.Helper()
	_, err := b.Join(ctx, join)
	if invalid, ok := errors.AsType[*InvalidError](err); !ok || invalid.Field != field {
		b.t.Fatalf("join gave %v, want a fault in %s", err, field)
	}
}

func TestScheduledJobsWaitAsideAndThenGoInOrder(t *testing.T) {
	w := &workload{bench: newBench(t, "rate: 10/s, max_wait: 1m, expire_after: 1m, max_waiting: 21"+upstream)}
	later := Join{NotBefore: w.now().Add(5 * time.Minute)}
	jobs := w.crowd(21, later)
	w.refused(later, MaxWaiting)
	w.end(jobs[20])
	if got := jobs[0]; got.State != client.Waiting || got.Reason != client.ReasonScheduled || *got.WaitSeconds != 300 || got.Position != 0 {
		t.Errorf("%+v", got.Ticket)
	}
	if now, stats := w.join(Join{NotBefore: w.now().Add(-time.Hour)}), w.stats(); now.State != client.Admitted || stats.Waiting != 0 || stats.Uncounted.Scheduled != 20 {
		t.Errorf("one that is due is %s, in a room with %+v", now.State, stats)
	}
	w.work(6 * time.Minute)
	if order := w.order(jobs); len(order) != 20 || !slices.IsSorted(order) || !near(w.sentAt(jobs[0]), 5*time.Minute) {
		t.Errorf("sent %v, from %v", order, w.sentAt(jobs[0]))
	}
}

func TestAJobIsNeverSentAfterItsDeadline(t *testing.T) {
	for name, settings := range map[string]string{"in the line": "rate: 1/s", "in a backlog": "rate: 100/s, per_subject: {rate: 1/s}"} {
		t.Run(name, func(t *testing.T) {
			w := &workload{bench: newBench(t, settings+upstream)}
			jobs := w.crowd(30, Join{Deadline: w.now().Add(2500 * time.Millisecond)})
			w.work(4 * time.Second)
			if stats := w.stats(); len(w.sends) != 3 || stats.Waiting != 0 || stats.Kept != 27 {
				t.Errorf("%d were sent: %+v", len(w.sends), stats)
			}
			w.expect(jobs[29], client.Expired, client.ReasonDeadline)

			late := w.join(Join{Deadline: w.now().Add(time.Second)})
			w.advance(time.Second)
			if _, reply := w.begin(late, false); reply.OK {
				t.Error("a turn that was taken up late started")
			}
			w.expect(late, client.Expired, client.ReasonDeadline)
		})
	}
}

func TestTimesThatMakeNoSenseAreRefused(t *testing.T) {
	b := newBench(t, "rate: 1/s"+upstream)
	soon := b.now().Add(time.Second)
	b.invalid(Join{Deadline: b.now().Add(-time.Second)}, "deadline")
	b.invalid(Join{NotBefore: soon, Deadline: soon}, "deadline")
	b.invalid(Join{NotBefore: soon.AddDate(2, 0, 0)}, "not_before")

	once := Join{ID: b.DeriveID("key"), Exact: true, Deadline: soon}
	first := b.join(once)
	if b.advance(time.Minute); b.join(once).ID != first.ID {
		t.Error("a repeat after the deadline does not find its ticket")
	}
	b.set("rate: 1/s")
	b.invalid(Join{NotBefore: soon}, "not_before")
}
