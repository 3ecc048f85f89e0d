package queue

import (
	"context"
	"errors"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"admit/client"
	"admit/internal/bucket"
	"admit/internal/store/storetest"
)

var unreachable = Outcome{Error: "down", Retry: true, Outage: true, Unreachable: true, Pause: time.Second}

func declined(pause time.Duration) Outcome {
	return Outcome{Error: "429", Status: 429, Retry: true, Outage: true, Hold: client.ReasonUpstreamBusy, HoldFor: pause, Pause: time.Second}
}

func TestADeadWorkersJobIsRepeatedOnlyIfThatIsSafe(t *testing.T) {
	b := newBench(t, "rate: 10/s, burst: 2"+upstream)
	safe, unsafe := b.join(Join{}), b.join(Join{})
	zombie, _ := b.begin(safe, true)
	b.begin(unsafe, false)
	b.run(6001 * time.Millisecond)
	b.check(zombie.Finish(ctx, Outcome{}))
	b.expect(safe, client.Admitted, "")
	if got := b.peek(unsafe); got.State != client.Failed || !got.Error.OutcomeUnknown {
		t.Fatalf("got %+v", got)
	}
	if failures, _ := b.Failures(ctx, 10); len(failures) != 1 || failures[0].Code != CodeOf(unsafe.UUID) {
		t.Fatalf("the failures are %+v", failures)
	}
}

func TestAnUnknownOutcomeStaysUnknown(t *testing.T) {
	b := newBench(t, "rate: 10/s, upstream: {url: 'http://127.0.0.1:9', attempts: 2}")
	job := b.join(Join{})
	b.attempt(job, Outcome{Error: "timeout", Retry: true, Unknown: true, Pause: time.Second})
	b.expect(job, client.Waiting, client.ReasonRetry)
	b.run(1001 * time.Millisecond)
	b.attempt(job, unreachable)
	if got := b.peek(job); got.State != client.Failed || !got.Error.OutcomeUnknown || got.Attempts != 2 {
		t.Fatalf("got %+v", got)
	}
}

func TestAHoldStopsTheRoomAndCostsNoAttempt(t *testing.T) {
	b := newBench(t, "rate: 10/s, burst: 2"+upstream)
	jobs := b.crowd(3, Join{})
	b.attempt(jobs[0], declined(3*time.Second))
	if _, reply := b.begin(jobs[1], false); reply.OK {
		t.Fatal("a turn given before the hold started during it")
	}
	if got := b.peek(jobs[0]); got.Position != 1 || got.Attempts != 0 || *got.WaitSeconds != 3 {
		t.Fatalf("got %+v", got)
	}
	b.run(2999 * time.Millisecond)
	b.expect(jobs[0], client.Waiting, client.ReasonUpstreamBusy)
	b.run(2 * time.Millisecond)
	b.expect(jobs[0], client.Admitted, "")
}

// serve runs every job that has a turn, and returns how many attempts that made.
func (b *bench) serve(d time.Duration, jobs []*Ticket, outcome func(*Ticket) Outcome) (attempts int) {
	for end := b.now().Add(d); b.now().Before(end); b.advance(100 * time.Millisecond) {
		b.tick()
		for _, job := range jobs {
			if b.peek(job).State == client.Admitted {
				b.attempt(job, outcome(job))
				attempts++
			}
		}
	}
	return attempts
}

func TestADeadUpstreamLosesNoJobAndGetsFewProbes(t *testing.T) {
	b := newBench(t, "rate: 10/s"+upstream)
	jobs := b.crowd(10, Join{})
	if attempts := b.serve(30*time.Second, jobs, func(*Ticket) Outcome { return unreachable }); attempts > 5+4 {
		t.Fatalf("%d attempts in 30 s", attempts)
	}
	b.expect(jobs[9], client.Waiting, client.ReasonUpstreamDown)
	b.serve(8*time.Second, jobs, func(*Ticket) Outcome { return Outcome{} })
	if got := b.stats(); got.Totals.Done != 10 || got.Totals.Trips != 1 || got.Breaker != "closed" {
		t.Fatalf("%+v", got)
	}
}

func TestBadJobsCannotKeepTheBreakerOpen(t *testing.T) {
	b := newBench(t, "rate: 10/s"+upstream)
	bad, good := b.crowd(5, Join{Subject: "bad"}), b.crowd(3, Join{})
	b.serve(90*time.Second, append(bad, good...), func(job *Ticket) Outcome {
		if slices.Contains(bad, job) {
			return Outcome{Error: "504", Retry: true, Outage: true, Pause: time.Second}
		}
		return Outcome{}
	})
	for _, job := range good {
		b.expect(job, client.Done, "")
	}
}

func TestTheEstimateWaitsForTheQuota(t *testing.T) {
	b := newBench(t, spending("rate: 1/s"+upstream, "{quota: 3/day}"))
	jobs := b.crowd(8, Join{})
	_, err := b.release(ctx, Readiness{Quota: &bucket.Standing{Remaining: 2, Limit: 3, Reset: time.Hour, Window: 24 * time.Hour}})
	b.check(err)
	for i, want := range map[int]float64{2: 2, 3: 3600, 5: 3602, 6: 25 * 3600} {
		if got := b.peek(jobs[i]); *got.WaitSeconds != want || (got.Reason == client.ReasonQuota) != (i > 2) {
			t.Errorf("job %d waits %v s (%q), want %v", i, *got.WaitSeconds, got.Reason, want)
		}
	}
}

func TestRequestsHaveAByteBudgetAndGoWithTheirTickets(t *testing.T) {
	b := newBench(t, "rate: 1/h, max_bytes: 2MiB, expire_after: 1m, max_wait: 30d, paused: true, keep_failed: off"+upstream)
	big := Join{Job: &Job{Body: make([]byte, 900<<10)}}
	jobs := b.crowd(2, big)
	b.refused(big, MaxBytes)
	b.end(jobs[0])
	if got := b.storedRequests(); got != 1 {
		t.Fatalf("%d requests are stored after a refusal and a cancellation", got)
	}
	b.join(big)
	b.run(61 * time.Second)
	b.expect(jobs[1], client.Expired, client.ReasonTooLong)
	if got := b.storedRequests(); got != 0 {
		t.Fatalf("%d requests outlived their tickets", got)
	}
}

func (b *bench) parkOrphan() {
	orphan := &batchJoin{call: joinCall{ID: toRaw(uuid.New()), More: &extras{}}}
	b.parkAll(ctx, []*batchJoin{orphan})
	b.check(orphan.err)
}

// expectSweeps sweeps once for each count of tasks that should be left, and lets orphans come of age between.
func (b *bench) expectSweeps(sweeper *Sweeper, left ...int) {
	b.t.Helper()
	for _, want := range left {
		b.check(sweeper.Sweep(ctx))
		if got := b.storedRequests(); got != want {
			b.t.Fatalf("%d tasks are left, want %d", got, want)
		}
		b.advance(orphanAge + time.Second)
	}
}

func TestTheSweepDeletesOnlyOrphans(t *testing.T) {
	b := newBench(t, "rate: 1/s, paused: true"+upstream)
	for range 120 {
		b.join(Join{})
		b.parkOrphan() // a front end died before the commit
	}
	b.check(b.store.Client.ConfigSet(ctx, "maxmemory", "1").Err()) // it must give memory back when that counts most
	sweeper := Sweeper{Room: b.Room}
	b.expectSweeps(&sweeper, 240, 120)
}

func TestARoomWithoutJobsCanBeSwept(t *testing.T) {
	b := newBench(t, "rate: 1/s"+upstream)
	b.expectSweeps(&Sweeper{Room: b.Room}, 0)
}

func TestARoomThatNoLongerTakesJobsIsStillSwept(t *testing.T) {
	b := newBench(t, "rate: 1/s")
	sweeper := Sweeper{Room: b.Room}
	b.check(sweeper.Sweep(ctx))
	b.set("rate: 1/s" + upstream)
	b.parkOrphan()
	b.set("rate: 1/s")
	b.expectSweeps(&sweeper, 1, 0)
}

func TestTurnsKeepComingForATenthOfASecondWhileNoneStarts(t *testing.T) {
	b := newBench(t, "rate: 200/s"+upstream)
	b.crowd(40, Join{})
	b.run(time.Second)
	if got := b.stats().Active; got != 21 {
		t.Fatalf("%d turns are on their way", got)
	}
}

// listen runs the room's asynq server, and hands each attempt over until the test answers it.
func (b *bench) listen(t *testing.T) (attempts chan *Attempt, outcomes chan Outcome) {
	attempts, outcomes = make(chan *Attempt), make(chan Outcome)
	serving, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() {
		stopped <- b.Serve(serving, serving, func(a *Attempt) {
			a.cancel(nil) // it renews no lease
			attempts <- a
			b.check(a.Finish(ctx, <-outcomes))
		})
	}()
	t.Cleanup(func() { stop(); b.check(<-stopped) })
	return attempts, outcomes
}

func TestATurnReachesAWorkerWhateverHappenedToItsTask(t *testing.T) {
	b := newBench(t, "rate: 10/s"+upstream)
	attempts, outcomes := b.listen(t)
	job := b.join(Join{Job: &Job{Method: "PUT", Body: []byte("order")}})
	<-attempts // and its worker hangs, holding the task
	for range 60 {
		b.tick()
		b.advance(100 * time.Millisecond)
	}
	b.check(b.store.Client.Del(ctx, "asynq:queues").Err())
	_, err := b.Tick(ctx, Readiness{})
	b.check(err)
	if second := <-attempts; string(second.Job.Body) != "order" || second.Failures != 1 {
		t.Fatalf("the second attempt is %+v", second)
	}
	close(outcomes)
	storetest.Await(t, "both tasks to go", func() bool { return b.storedRequests() == 0 })
	b.expect(job, client.Done, "")
}

func TestATaskThatFiresWithoutATurnIsKeptAndNotSent(t *testing.T) {
	b := newBench(t, "rate: 10/s, paused: true"+upstream)
	b.listen(t)
	task := b.taskOf(b.join(Join{}))
	b.promote(ctx, task)
	storetest.Await(t, "the task to be put back", func() bool { return len(b.keys("asynq:*:retry")) == 1 })
}

func TestAJobWhoseRequestIsLostFails(t *testing.T) {
	b := newBench(t, "rate: 10/s"+upstream)
	b.attempt(b.join(Join{}), Outcome{})
	job := b.join(Join{})
	b.discard(b.taskOf(job))
	b.advance(time.Second)
	_, err := b.Tick(ctx, Readiness{})
	b.check(err)
	if got := b.peek(job); got.State != client.Failed || got.Error.OutcomeUnknown {
		t.Fatalf("got %+v", got)
	}
}

func TestAPathStaysUnderTheBase(t *testing.T) {
	base, _ := url.Parse("http://up.example/base/?k=v")
	for path, want := range map[string]string{
		"": "/base/?k=v", "/a b/%2F?x=1 2": "/base/a%20b//?k=v&x=1%202", "/a%2Fb": "/base/a%2Fb?k=v", "?x": "/base/?k=v&x", "/a..b/...c": "/base/a..b/...c?k=v",
		"/../x": "", "/a/%2e%2E/x": "", "/%252e%252e/x": "", `/..\x`: "", "/..;/x": "", "/..%2fx": "", "/..": "",
		"//evil.example": "", "@evil.example": "", "http://evil.example/": "", "/a\r\nb": "", "/%zz": "", "/a#b": "",
	} {
		target, err := (&Job{Path: path}).Target(base)
		if invalid, _ := errors.AsType[*InvalidError](err); want == "" && invalid == nil || want != "" && (err != nil || target.RequestURI() != want) {
			t.Errorf("%q gave %v, %v; want %q", path, target, err, want)
		}
	}
}

func FuzzJobPath(f *testing.F) {
	for _, path := range []string{"/a?b=c", "/a/../..", "//x", "/%2e%2e/", "?/../"} {
		f.Add(path)
	}
	base, _ := url.Parse("http://up.example/base")
	f.Fuzz(func(t *testing.T, text string) {
		target, err := (&Job{Path: text}).Target(base)
		if err != nil {
			return
		}
		sent, err := url.Parse(target.String())
		if err != nil || sent.Host != base.Host || !strings.HasPrefix(path.Clean(sent.Path)+"/", "/base/") {
			t.Fatalf("%q goes to %v (%v)", text, target, err)
		}
	})
}

func FuzzTaskName(f *testing.F) {
	const seed = "1700000000000000.6ba7b810-9dad-11d1-80b4-00c04fd430c8"
	if task, err := parseTaskRef(seed); err != nil || task.String() != seed {
		f.Fatalf("the seed reads as %v: %v", task, err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, name string) {
		if task, err := parseTaskRef(name); err == nil {
			if again, err := parseTaskRef(task.String()); err != nil || again != task {
				t.Fatalf("%q does not read back: %v", name, err)
			}
		}
	})
}

func TestAnAttemptWaitsToHearOfTheSettingsThatItBeganUnder(t *testing.T) {
	b := newBench(t, "rate: 1/s"+upstream)
	known := b.queue.revision.Load()
	began := time.Now()
	b.newAttempt(ctx, attemptCall{ID: toRaw(uuid.New())}, attemptReply{Revision: known + 1}, nil).cancel(nil)
	if _, reply := b.begin(b.join(Join{}), false); reply.Revision != known || time.Since(began) < 250*time.Millisecond {
		t.Errorf("it began under revision %d of %d, after %v", reply.Revision, known, time.Since(began))
	}
}
