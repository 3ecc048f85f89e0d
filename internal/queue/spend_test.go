package queue

import (
	"context"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"admit/client"
	"admit/internal/bucket"
)

func spending(room, rules string) string {
	return room + ", spend: l" + "\nlimits: {l: {rules: [" + rules + "]}}"
}

func (b *bench) expectWait(t *Ticket, reason client.Reason, want time.Duration) {
	b.t.Helper()
	if t.State != client.Waiting || t.Reason != reason || t.WaitSeconds == nil || math.Abs(*t.WaitSeconds-want.Seconds()) > 0.02*want.Seconds()+0.1 {
		b.t.Fatalf("got %+v (%v s), want %v for %s", t.Ticket, t.WaitRangeSeconds, want, reason)
	}
}

func TestJobsThatWaitForTheirSubjectsSpendStayInOrder(t *testing.T) {
	for name, order := range map[string]string{"by arrival": "", "fair": ", fair: subject", "per_subject": ", per_subject: {max_active: 1}"} {
		t.Run(name, func(t *testing.T) {
			w := &workload{bench: newBench(t, spending("rate: 100/s, max_active: 1"+order+upstream, "{key: subject, rate: 2/s, burst: 1}"))}
			jobs := w.crowd(10, Join{Subject: "ann"})
			if w.work(5 * time.Second); !slices.Equal(w.order(jobs), []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}) {
				t.Errorf("sent %v", w.order(jobs))
			}
		})
	}
}

func TestAJobOverItsSubjectsQuotaIsToldSoAtTheDoor(t *testing.T) {
	settings := "rate: 100/s, burst: 10, max_wait: 3d" + upstream
	w := &workload{bench: newBench(t, spending(settings, "{key: subject, quota: 2/day}"))}
	jobs := w.crowd(5, Join{Subject: "ann"}) // no worker has seen the first two
	w.expectWait(jobs[2], client.ReasonQuota, 24*time.Hour)
	w.expectWait(jobs[4], client.ReasonQuota, 48*time.Hour)
	w.work(time.Second)
	if bob := w.join(Join{Subject: "bob"}); bob.State != client.Admitted {
		t.Errorf("another subject's is %s", bob.State)
	}
	w.work(time.Second)
	if stats := w.stats(); len(w.sends) != 3 || stats.Reason != client.ReasonQuota || stats.WaitMillis < 23*3600e3 {
		t.Errorf("%d were sent: %+v", len(w.sends), stats)
	}
	w.set(spending(settings, "{key: subject, quota: 4/day}"))
	if w.work(time.Second); !slices.Equal(w.order(jobs), []int{0, 1, 2, 3}) {
		t.Errorf("with a higher quota, sent %v", w.order(jobs))
	}
}

// tripCounter is a go-redis hook.
type tripCounter struct{ atomic.Int64 }

func (*tripCounter) DialHook(next redis.DialHook) redis.DialHook { return next }
func (*tripCounter) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (c *tripCounter) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if cmd.Name() == "evalsha" {
			c.Add(1)
		}
		return next(ctx, cmd)
	}
}

// A worker charges a turn again that is not marked as paid within half a second.
func TestABatchIsChargedInOrderAndInFewTrips(t *testing.T) {
	w := &workload{bench: newBench(t, spending("rate: 1000/s, burst: 200, max_wait: 30d"+upstream, "{quota: 50/day}"))}
	var trips tripCounter
	w.store.Client.AddHook(&trips)
	for i, joined := range w.JoinAll(ctx, make([]Join, 200)) {
		if w.check(joined.Err); (joined.Ticket.State == client.Admitted) != (i < 50) {
			t.Fatalf("job %d is %s", i, joined.Ticket.State)
		}
	}
	if trips.Load() > 20 {
		t.Errorf("it took %d trips", trips.Load())
	}
	if w.work(time.Second); len(w.sends) != 50 {
		t.Errorf("%d were sent", len(w.sends))
	}
}

const tokens = "rate: 500/m, burst: 5, upstream: {url: 'http://127.0.0.1:9', usage: 'json:n'}"

func TestRequestsAndTokensAreTwoBudgets(t *testing.T) {
	w := &workload{bench: newBench(t, spending(tokens, "{rate: 10000/m}"))}
	w.invalid(Join{SpendCost: 10_001}, "spend_cost")
	w.invalid(Join{Cost: 10_001}, "cost")
	jobs := w.crowd(5, Join{SpendCost: 4000})
	w.expectWait(jobs[2], client.ReasonQuota, 12*time.Second)
	w.expectWait(jobs[4], client.ReasonQuota, time.Minute)
	if w.work(61 * time.Second); w.sentAt(jobs[1]) > time.Second || !near(w.sentAt(jobs[4]), time.Minute) {
		t.Errorf("sent at %v and %v", w.sentAt(jobs[1]), w.sentAt(jobs[4]))
	}
}

func TestWhatAJobUsedSettlesItsEstimate(t *testing.T) {
	for name, c := range map[string]struct {
		used int64
		last time.Duration
	}{"less": {100, 2 * time.Second}, "more": {8000, 61 * time.Second}} {
		t.Run(name, func(t *testing.T) {
			w := &workload{bench: newBench(t, spending(tokens, "{rate: 10000/m}"))}
			w.length, w.outcome = func() time.Duration { return time.Second }, func(*send) Outcome { return Outcome{Used: &c.used} }
			jobs := w.crowd(3, Join{SpendCost: 4000})
			if w.work(70 * time.Second); (w.sentAt(jobs[2]) - c.last).Abs() > time.Second {
				t.Errorf("the third went at %v", w.sentAt(jobs[2]))
			}
		})
	}
}

func TestAQuotaHoldEndsWithItsCause(t *testing.T) {
	for name, rule := range map[string]string{"the room's": "{quota: 100/day}", "a subject's": "{key: subject, quota: 100/day}"} {
		t.Run(name, func(t *testing.T) {
			w := &workload{bench: newBench(t, spending("rate: 10/s, burst: 5, max_wait: 2d"+upstream, rule))}
			w.join(Join{SpendCost: 50})
			large, small := w.join(Join{SpendCost: 60, Deadline: w.now().Add(time.Second)}), w.join(Join{})
			w.work(3 * time.Second)
			w.expect(large, client.Expired, client.ReasonDeadline)
			w.expect(small, client.Done, "")
		})
	}
}

func TestARoomNoticesAQuotaThatIsGivenBackElsewhere(t *testing.T) {
	w := &workload{bench: newBench(t, spending("rate: 10/s"+upstream, "{quota: 1/day}"))}
	elsewhere, err := w.queue.limiter.Check(ctx, "l", bucket.Call{Cost: 1, Refundable: true})
	w.check(err)
	job := w.join(Join{})
	w.expectWait(job, client.ReasonQuota, 24*time.Hour)
	w.check(w.queue.limiter.Settle(ctx, "l", elsewhere.Receipt, 0))
	w.ready.Quota = w.Quota(ctx)
	w.work(2 * time.Second)
	w.expect(job, client.Done, "")
}

func TestOtherSubjectsDoNotUseUpWhatALargeJobWaitsFor(t *testing.T) {
	w := &workload{bench: newBench(t, spending("rate: 100/s, per_subject: {max_active: 2}"+upstream, "{rate: 10000/m}"))}
	w.join(Join{SpendCost: 10_000})
	for _, subject := range []string{"a", "b", "c"} {
		w.crowd(20, Join{Subject: subject, SpendCost: 500})
	}
	large := w.join(Join{Subject: "d", SpendCost: 4000})
	w.work(45 * time.Second)
	w.expect(large, client.Done, "")
}

func TestAJobThatSpendRefusesCostsItsSubjectNoTurn(t *testing.T) {
	w := &workload{bench: newBench(t, spending("rate: 100/s, per_subject: {rate: 1/m}"+upstream, "{rate: 1/s}"))}
	w.join(Join{Subject: "ann"})
	bob := w.join(Join{Subject: "bob"})
	w.work(2 * time.Second)
	w.expect(bob, client.Done, "")
}
