package queue

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"admit/client"
)

func (b *bench) expectError(got, want error) {
	b.t.Helper()
	if !errors.Is(got, want) {
		b.t.Fatalf("got %v, want %v", got, want)
	}
}

// skip lets a long time pass in which nothing happens.
func (b *bench) skip(d time.Duration) {
	b.advance(d)
	b.run(2 * time.Minute)
}

func TestAJobThatFailedOnFridayRunsAgainOnMonday(t *testing.T) {
	w := &workload{bench: newBench(t, "rate: 1/s, keep: 1m"+upstream)}
	w.outcome = func(*send) Outcome {
		return Outcome{Error: "the upstream answered 500", Status: 500, Unknown: true, Answer: &client.Result{Status: 500, Body: new("oops")}}
	}
	job := w.join(Join{Subject: "ann", CallbackURL: "https://shop.example/hook", Job: &Job{Path: "/send?key=secret", Body: []byte("hello")}})
	code := CodeOf(job.UUID)
	w.expectError(w.Replay(ctx, code, true), ErrNotKept)
	w.work(time.Second)
	callback := func() *Event {
		w.advance(6 * time.Second) // so that it is offered again
		event := w.event(w.tick().Events[0])
		w.check(errors.Join(event.Confirm(ctx), w.NoteDelivery(ctx, job.UUID, event.State, client.Callback{State: "delivered"})))
		return event
	}
	first := callback()
	w.skip(72 * time.Hour)

	_, err := w.Read(ctx, job.UUID, false)
	w.expectError(err, ErrNotFound)
	record, request, answer, err := w.Inspect(ctx, code)
	if w.check(err); !record.Kept || record.Method != http.MethodPost || record.Path != "/send" || string(request.Body) != "hello" || *answer.Body != "oops" {
		t.Fatalf("%+v with %+v and %+v", record, request, answer)
	}
	w.expectError(w.Replay(ctx, code, false), ErrUnconfirmed)
	w.check(w.Replay(ctx, code, true))
	w.expectError(w.Replay(ctx, code, true), ErrNotKept)
	if got := w.poll(job); got.State != client.Waiting || got.Attempts != 0 {
		t.Errorf("%+v", got.Ticket)
	}
	if w.work(time.Second); callback().ID == first.ID {
		t.Error("the callback of its second failure would be taken for a repeat")
	}
	w.outcome = nil
	w.check(w.Replay(ctx, code, true))
	w.work(time.Second)
	if got := w.poll(job); got.State != client.Done || got.Error != nil || len(w.order([]*Ticket{job})) != 3 {
		t.Errorf("%+v", got.Ticket)
	}
	if callback(); len(w.leftovers("*{room.r}*")) > 0 || w.stats().Bytes != 0 {
		t.Errorf("left behind: %v, %+v", w.leftovers("*{room.r}*"), w.stats())
	}
}

func failAll(*send) Outcome {
	return Outcome{Error: "the upstream answered 401", Status: 401, Rejected: true}
}

func TestKeptJobsGiveWayOldestFirst(t *testing.T) {
	w := &workload{bench: newBench(t, "rate: 10/s, max_bytes: 1MiB, keep: 1m"+upstream), outcome: failAll}
	big := Join{Job: &Job{Body: make([]byte, 300<<10)}}
	failed := w.crowd(3, big)
	w.work(time.Second)
	w.set("rate: 10/s, max_bytes: 1MiB, keep: 1m, paused: true" + upstream)
	w.crowd(2, big)
	w.work(time.Second)
	if stats := w.stats(); stats.Kept != 1 || stats.Totals.Evicted != 2 || stats.Totals.Denied != 3 || w.storedRequests() != 3 {
		t.Errorf("%d requests are stored: %+v", w.storedRequests(), stats)
	}
	w.expect(failed[0], client.Failed, "")
	w.expectError(w.Replay(ctx, CodeOf(failed[1].UUID), false), ErrNotKept)

	w.check(w.store.Client.ConfigSet(ctx, "maxmemory", "1").Err())
	if w.work(20 * time.Second); w.stats().Kept != 0 || w.storedRequests() != 2 {
		t.Errorf("a full Redis keeps %d requests", w.storedRequests())
	}
}

func TestAfterKeepAnIdempotencyKeyIsFreeAgain(t *testing.T) {
	w := &workload{bench: newBench(t, "rate: 10/s, keep: 1m"+upstream), outcome: failAll}
	once := Join{ID: w.DeriveID("key"), Exact: true}
	w.join(once)
	if w.work(time.Second); w.join(once).State != client.Failed {
		t.Error("a repeat within keep is a new job")
	}
	w.skip(time.Hour)
	w.invalid(Join{ID: once.ID, Exact: true, Deadline: w.start}, "deadline")
	if w.stats().Kept != 1 {
		t.Error("a join that was refused has replaced the kept job")
	}
	if again := w.join(once); again.State != client.Admitted || w.stats().Kept != 0 || w.storedRequests() != 1 {
		t.Errorf("a repeat after keep is %s, and %d requests are stored", again.State, w.storedRequests())
	}
}

func (b *bench) list(filter Filter, count int) (codes []Code) {
	b.t.Helper()
	for after, more := "", true; more; more = after != "" {
		var records []Record
		var err error
		if records, after, err = b.List(ctx, filter, after, count); err != nil || len(records) > count {
			b.t.Fatalf("a page of %d: %v", len(records), err)
		}
		for _, record := range records {
			codes = append(codes, record.Code)
		}
	}
	return codes
}

func TestJobsAreListedRunAgainAndRemovedInBulk(t *testing.T) {
	w := &workload{bench: newBench(t, "rate: 1000/s, keep: 1m, paused: true"+upstream), outcome: failAll}
	var jobs []*Ticket
	var codes []Code
	for i := range 250 { // more than a piece, and all with the same times
		jobs = append(jobs, w.join(Join{Subject: strconv.Itoa(i % 5), Deadline: w.now().Add(time.Second)}))
		codes = append(codes, CodeOf(jobs[i].UUID))
	}
	if got := w.list(Filter{State: client.Waiting}, 60); !slices.Equal(got, codes) {
		t.Errorf("%d are listed as waiting, or not in the line's order", len(got))
	}
	for _, pause := range []time.Duration{5 * time.Second, 2 * time.Minute} { // before and after keep
		w.run(pause)
		for filter, want := range map[Filter]int{{}: 250, {State: client.Expired, Subject: "3"}: 50, {State: client.Failed}: 0} {
			got := w.list(filter, 17)
			if slices.SortFunc(got, func(a, b Code) int { return slices.Compare(a[:], b[:]) }); len(got) != want || len(slices.Compact(got)) != want {
				t.Errorf("%+v lists %d, want %d", filter, len(got), want)
			}
		}
	}
	_, _, err := w.List(ctx, Filter{}, "9_00_1", 1)
	w.expectError(err, ErrBadCursor)

	expect := func(want int) func(Tally, error) {
		return func(tally Tally, err error) {
			if t.Helper(); err != nil || tally.Count != want {
				t.Fatalf("%+v, %v; want %d", tally, err, want)
			}
		}
	}
	expect(50)(w.RemoveAll(ctx, Filter{Subject: "0"}, false))
	expect(200)(w.ReplayAll(ctx, Filter{}, false, true))
	expect(200)(w.ReplayAll(ctx, Filter{}, false, false))
	w.set("rate: 1000/s, keep: 1m" + upstream)
	w.work(time.Second)
	if order := w.order(jobs); len(order) != 200 || !slices.IsSorted(order) || len(w.list(Filter{State: client.Failed}, 500)) != 200 {
		t.Errorf("sent %v", order)
	}
	expect(200)(w.RemoveAll(ctx, Filter{State: client.Failed}, false))
	if w.storedRequests() != 0 || len(w.keys("*:tickets")) != 0 {
		t.Errorf("%d requests are left", w.storedRequests())
	}
}

func TestSupportFindsAVisitorForADayAndSendsOneToTheFront(t *testing.T) {
	b := newBench(t, "rate: 1/m, keep: 1m")
	crowd := b.crowd(5, Join{})
	b.expectError(b.SendToFront(ctx, CodeOf(crowd[0].UUID)), ErrNotWaiting)
	b.check(b.SendToFront(ctx, CodeOf(crowd[3].UUID)))
	b.check(b.SendToFront(ctx, CodeOf(crowd[4].UUID)))
	if got := []int{b.poll(crowd[4]).Position, b.poll(crowd[3]).Position, b.poll(crowd[1]).Position}; !slices.Equal(got, []int{1, 2, 3}) {
		t.Errorf("the positions are %v", got)
	}
	b.end(crowd[2])
	b.skip(23 * time.Hour)
	b.expect(crowd[2], client.Cancelled, "")
	_, err := b.Read(ctx, crowd[2].UUID, false)
	b.expectError(err, ErrNotFound)
	b.skip(time.Hour)
	_, err = b.Lookup(ctx, CodeOf(crowd[2].UUID))
	b.expectError(err, ErrNotFound)
}

func TestWaitsAndLatenciesAreCountedBySize(t *testing.T) {
	w := &workload{bench: newBench(t, "rate: 1/s"+upstream), length: func() time.Duration { return 40 * time.Millisecond }}
	w.crowd(3, Join{})
	w.work(3 * time.Second)
	got, err := w.Histograms(ctx)
	at := func(h Histogram, bound float64) uint64 { return h.Counts[slices.Index(h.BoundsMillis, bound)] }
	if w.check(err); at(got.Wait, 5) != 1 || at(got.Wait, 2500) != 1 || at(got.Latency, 50) != 3 || got.Latency.SumMillis != 120 {
		t.Errorf("%+v", got)
	}
}

func TestJobsOutlastTheirRoomsLossOfItsUpstream(t *testing.T) {
	w := &workload{bench: newBench(t, "rate: 1/s, paused: true"+upstream), outcome: failAll}
	code := CodeOf(w.join(Join{}).UUID)
	w.set("rate: 1/s")
	w.work(time.Second)
	w.expectError(w.Replay(ctx, code, false), ErrNotKept)
	w.set("rate: 1/s" + upstream)
	w.check(w.Replay(ctx, code, false))
}
