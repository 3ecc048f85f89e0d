package queue

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"admit/client"
	"admit/internal/store/storetest"
)

func near(got, want time.Duration) bool { return (got - want).Abs() <= 30*time.Millisecond }

func TestASubjectAtItsLimitHoldsUpNobodyElse(t *testing.T) {
	w := &workload{bench: newBench(t, "rate: 100/s, per_subject: {rate: 2/s, overrides: {vip: {rate: 10/s}}}"+upstream)}
	ann, vip := w.crowd(10, Join{Subject: "ann"}), w.crowd(10, Join{Subject: "vip"})
	if last := ann[9]; last.Position != 9 || last.Reason != client.ReasonPerSubject || math.Abs(*last.WaitSeconds-4.5) > 0.1 {
		t.Errorf("the last of ann's: %+v after %v s", last.Ticket, *last.WaitSeconds)
	}
	w.work(time.Second + 100*time.Millisecond)
	if bob := w.join(Join{Subject: "bob"}); bob.State != client.Admitted {
		t.Errorf("a newcomer is %s", bob.State)
	}
	if stats := w.stats(); stats.Backlogged != 7 || math.Abs(stats.WaitMillis-3400) > 500 {
		t.Errorf("%+v", stats)
	}
	w.work(5 * time.Second)
	if !near(w.sentAt(ann[9]), 4500*time.Millisecond) || !near(w.sentAt(vip[9]), 910*time.Millisecond) {
		t.Errorf("the last went at %v and %v", w.sentAt(ann[9]), w.sentAt(vip[9]))
	}
	if keys := slices.Concat(w.keys("*:subject*"), w.keys("*:backlogs")); len(keys) > 0 {
		t.Errorf("idle subjects keep %v", keys)
	}
}

func TestAChangeOfPaceAppliesAtOnce(t *testing.T) {
	w := &workload{bench: newBench(t, "rate: 100/s, per_subject: {rate: 1/h}"+upstream)}
	ann, bob := w.crowd(3, Join{Subject: "ann"}), w.crowd(3, Join{Subject: "bob"})
	w.work(time.Second)
	w.set("rate: 100/s, per_subject: {rate: 1/h, overrides: {ann: {rate: 10/s}, x: {burst: 2}, y: {burst: 2}}}" + upstream)
	w.work(time.Second)
	if len(w.order(ann)) != 3 || len(w.order(bob)) != 1 {
		t.Fatalf("sent %v of ann's and %v of bob's", w.order(ann), w.order(bob))
	}
	w.set("rate: 100/s" + upstream)
	if w.work(time.Second); !slices.Equal(w.order(bob), []int{0, 1, 2}) {
		t.Errorf("without per_subject, sent %v of bob's", w.order(bob))
	}
}

// Whatever the upstream does, each subject keeps its rate, its cap and, with a cap of 1, its order. No job goes
// outside its times, and each that is kept and run again goes again.
func TestSubjectsKeepTheirPaceAndTheirOrder(t *testing.T) {
	t.Parallel()
	st := storetest.New(t)
	rapid.Check(t, func(t *rapid.T) {
		if err := st.Client.FlushAll(ctx).Err(); err != nil {
			t.Fatal(err)
		}
		perSecond, burst, maxActive := rapid.SampledFrom([]int{2, 20}).Draw(t, "rate"), rapid.IntRange(1, 3).Draw(t, "burst"), rapid.IntRange(1, 2).Draw(t, "cap")
		w := &workload{bench: benchOn(t, st, fmt.Sprintf("rate: %d/s, burst: 3, per_subject: {rate: %d/s, burst: %d, max_active: %d}, upstream: {url: 'http://127.0.0.1:9', attempts: 2}",
			rapid.SampledFrom([]int{5, 200}).Draw(t, "room's rate"), perSecond, burst, maxActive))}
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		w.length = func() time.Duration { return time.Duration(random.IntN(300)) * time.Millisecond }
		w.outcome = func(*send) Outcome {
			outcomes := []Outcome{{}, {}, {}, {Error: "no"}, declined(time.Second), {Error: "502", Retry: true, Outage: true, Pause: time.Second}}
			return outcomes[random.IntN(len(outcomes))]
		}
		joins, plain := map[*Ticket]Join{}, map[string][]*Ticket{}
		for range 12 {
			join := Join{Subject: string(rune('a' + random.IntN(3)))}
			if random.IntN(4) == 0 {
				join.NotBefore = w.now().Add(time.Duration(1+random.IntN(2000)) * time.Millisecond)
				join.Deadline = join.NotBefore.Add(time.Second)
			}
			ticket := w.join(join)
			if joins[ticket] = join; join.NotBefore.IsZero() {
				plain[join.Subject] = append(plain[join.Subject], ticket)
			}
			w.work(time.Duration(random.IntN(3)) * 100 * time.Millisecond)
		}
		drain := func() {
			for i := 0; w.stats().Waiting+w.stats().Active+w.stats().Uncounted.Scheduled > 0; i++ {
				if w.work(5 * time.Second); i > 100 {
					t.Fatalf("jobs are stuck: %+v", w.stats())
				}
			}
		}
		drain()
		for subject, jobs := range plain {
			if order := w.order(jobs); maxActive == 1 && !slices.IsSorted(order) {
				t.Fatalf("%s's went as %v", subject, order)
			}
		}
		var failed []*Ticket
		for ticket, join := range joins {
			for _, s := range w.sends {
				if at := w.start.Add(s.at); s.job == ticket.UUID && !join.NotBefore.IsZero() && (at.Before(join.NotBefore) || at.After(join.Deadline)) {
					t.Fatalf("a job for %v went at %v", join.NotBefore, at)
				}
			}
			if w.peek(ticket).State != client.Done {
				failed = append(failed, ticket)
			}
		}
		before := len(w.order(failed))
		w.outcome = nil
		tally, err := w.ReplayAll(ctx, Filter{}, false, false)
		if drain(); err != nil || tally.Count != len(failed) || len(w.order(failed)) != before+len(failed) || w.stats().Totals.Done != 12 {
			t.Fatalf("of %d that failed, %+v were run again (%v): %+v", len(failed), tally, err, w.stats())
		}
		for i, first := range w.sends {
			count, overlapping := 0, 0
			for _, s := range w.sends[i:] {
				if s.subject != first.subject {
					continue
				}
				if count++; float64(count) > float64(burst)+float64(perSecond)*((s.at-first.at).Seconds()+0.0251) {
					t.Fatalf("%d of %s's went in %v", count, s.subject, s.at-first.at)
				}
			}
			for _, s := range w.sends[:i+1] {
				if s.subject == first.subject && s.ends > first.at {
					overlapping++
				}
			}
			if overlapping > maxActive {
				t.Fatalf("%d of %s's ran at once", overlapping, first.subject)
			}
		}
	})
}

// tenantShape is a room in which so many subjects have each queued some jobs.
type tenantShape struct {
	settings string
	tenants  int
	jobs     func(random *rand.Rand, tenant int) int
	length   time.Duration
}

// errorOfWaits returns the 90th percentile of the estimates' relative errors. It leaves out waits of a few seconds,
// which under a cap are mostly chance.
func (shape tenantShape) errorOfWaits(b *bench, seed uint64) float64 {
	random, w := rand.New(rand.NewPCG(seed, 0)), &workload{bench: b}
	w.length = func() time.Duration { return time.Duration(float64(shape.length) * (0.5 + random.Float64())) }
	var jobs []*Ticket
	for tenant := range shape.tenants {
		jobs = append(jobs, w.crowd(shape.jobs(random, tenant), Join{Subject: strconv.Itoa(tenant)})...)
	}
	w.work(5 * time.Second) // to learn how long a job takes
	asked, told := w.time(), map[*Ticket]float64{}
	for _, job := range jobs {
		if now := w.peek(job); now.State == client.Waiting {
			told[job] = *now.WaitSeconds
		}
	}
	for w.stats().Waiting > 0 {
		w.work(5 * time.Second)
	}
	var errors []float64
	for job, wait := range told {
		if real := (w.sentAt(job) - asked).Seconds(); real > 5 {
			errors = append(errors, math.Abs(wait/real-1))
		}
	}
	slices.Sort(errors)
	return errors[len(errors)*9/10]
}

func TestASubjectsJobsTellATrueWait(t *testing.T) {
	t.Parallel()
	upTo := func(most int) func(*rand.Rand, int) int {
		return func(random *rand.Rand, _ int) int { return 1 + random.IntN(most) }
	}
	for name, shape := range map[string]tenantShape{
		"their own rates":     {"rate: 100/s, per_subject: {rate: 2/s, max_active: 1}", 10, upTo(40), 50 * time.Millisecond},
		"the room's, then":    {"rate: 20/s, per_subject: {rate: 2/s, max_active: 1}", 25, upTo(30), 50 * time.Millisecond},
		"their own caps":      {"rate: 200/s, per_subject: {max_active: 1}", 4, func(random *rand.Rand, _ int) int { return 120 + random.IntN(80) }, 100 * time.Millisecond},
		"one large, one fast": {"rate: 10/s, per_subject: {rate: 3/s, burst: 3, overrides: {'1': {rate: 8/s}}}", 12, func(_ *rand.Rand, tenant int) int { return 5 + 60/(1+tenant) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			got := shape.errorOfWaits(newBench(t, shape.settings+upstream), 1)
			if t.Logf("%.1f%%", 100*got); got > 0.1 {
				t.Errorf("want at most 10%%")
			}
		})
	}
}

func TestACheaperJobDoesNotPassAnotherInItsBatch(t *testing.T) {
	w := &workload{bench: newBench(t, "rate: 1/s, burst: 4, per_subject: {max_active: 1}"+upstream)}
	w.join(Join{Subject: "bob"})
	joined := w.JoinAll(ctx, []Join{{Subject: "ann", Cost: 4}, {Subject: "ann"}})
	if w.work(10 * time.Second); !slices.Equal(w.order([]*Ticket{joined[0].Ticket, joined[1].Ticket}), []int{0, 1}) {
		t.Errorf("the second is %s at the door", joined[1].Ticket.State)
	}
}

// The first release knows no backlogs, and may still run a front end while the workers are upgraded.
func TestABacklogOutlastsJobsThatVanishFromIt(t *testing.T) {
	w := &workload{bench: newBench(t, "rate: 1/s, paused: true, per_subject: {rate: 1/s}"+upstream)}
	jobs := w.crowd(4, Join{Subject: "ann"})
	w.work(time.Second)
	for _, job := range jobs[:2] {
		code := CodeOf(job.UUID)
		w.check(w.store.Client.HDel(ctx, w.key("tickets"), string(code[:])).Err())
		w.check(w.store.Client.ZRem(ctx, w.key("line"), string(code[:])).Err())
	}
	w.stats()
	w.poll(jobs[3])
	w.set("rate: 1/s, per_subject: {rate: 1/s}" + upstream)
	if w.work(2 * time.Minute); !slices.Equal(w.order(jobs), []int{2, 3}) || len(w.keys("*:subject*")) > 0 {
		t.Errorf("sent %v, and %v are left", w.order(jobs), w.keys("*:subject*"))
	}
}

func TestTheRoomsWaitCountsASubjectsNextTurn(t *testing.T) {
	w := &workload{bench: newBench(t, "rate: 100/s, per_subject: {rate: 1/h}"+upstream)}
	jobs := w.crowd(4, Join{Subject: "ann"})
	w.work(time.Minute)
	if got := millis(w.stats().WaitMillis).duration(); (got - 179*time.Minute).Abs() > time.Second {
		t.Errorf("the line clears in %v", got)
	}
	if got := w.list(Filter{State: client.Waiting}, 10); !slices.Equal(got, []Code{CodeOf(jobs[1].UUID), CodeOf(jobs[2].UUID), CodeOf(jobs[3].UUID)}) {
		t.Error("they are not listed in their order")
	}
}
