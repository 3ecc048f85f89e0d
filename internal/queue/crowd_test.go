package queue

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"admit/internal/store/storetest"
)

// calls prepares joins that go round the given ones, each under a new id.
func (b *bench) calls(size int, joins ...Join) (calls []joinCall) {
	for i := range size {
		call, err := b.prepare(new(joins[i%len(joins)]))
		b.check(err)
		if b.Settings().HoldsJobs() {
			call.More.Task, call.More.Bytes, call.NotAfter = int64(i+1), 100, b.now().Add(time.Second).UnixMilli()
		}
		calls = append(calls, call)
	}
	return calls
}

type crowdStep struct {
	name  string
	calls []joinCall
	short bool
}

// compareCrowds sends each step as a batch to one room, and call by call to its twin.
func compareCrowds(t *testing.T, together *bench, settings string, steps []crowdStep) {
	apart := benchOn(t, storetest.New(t), settings)
	near := cmp.Comparer(func(a, b millis) bool { return math.Abs(float64(a-b)) < 200 })
	for _, step := range steps {
		views, err := together.joinCrowd(ctx, step.calls)
		together.check(err)
		if (views != nil) != step.short {
			t.Fatalf("%s: the short way gave %v", step.name, views)
		}
		if views == nil {
			views, err = together.joinAll(ctx, step.calls)
			together.check(err)
		}
		for i, call := range step.calls {
			want, err := apart.joins.Do(ctx, call)
			apart.check(err)
			if diff := cmp.Diff(want, views[i], near); diff != "" {
				t.Fatalf("%s, call %d: %s", step.name, i, diff)
			}
		}
	}
	for range 3 {
		if diff := cmp.Diff(apart.stats(), together.stats()); diff != "" {
			t.Fatal(diff)
		}
		together.run(10 * time.Second)
		apart.run(10 * time.Second)
	}
}

func TestACrowdIsLinedUpAsItsMembersWouldBeOneByOne(t *testing.T) {
	const settings = "rate: 2/s, max_waiting: 50, max_wait: 22s"
	b := newBench(t, settings)
	crowd, twins := b.calls(10, Join{}), b.calls(9, Join{})
	compareCrowds(t, b, settings, []crowdStep{
		{"an empty room", b.calls(10, Join{}), false},
		{"a line", crowd, true},
		{"a lost reply", crowd, false},
		{"two tabs", append(twins, twins[0]), false},
		{"the line again", b.calls(8, Join{}), true},
		{"max_wait", b.calls(10, Join{}), false},
		{"max_waiting", b.calls(10, Join{}), false},
	})
}

func TestACrowdKeepsItsMembersFields(t *testing.T) {
	const settings = "rate: 1/m, absent_after: 1s, paused: true"
	b := newBench(t, settings)
	mixed := b.calls(9, Join{}, Join{Subject: "ann", Exact: true}, Join{CallbackURL: "https://shop.example"})
	changed := slices.Clone(mixed)
	changed[1].More = nil
	compareCrowds(t, b, settings, []crowdStep{
		{"an empty room", b.calls(2, Join{}), false},
		{"subjects and callbacks", mixed, true},
		{"a repeat that differs", changed, false},
		{"a cost", b.calls(8, Join{}, Join{Cost: 2}), false},
		{"one who will not wait", b.calls(8, Join{}, Join{IfFree: true}), false},
	})
}

func TestACrowdOfJobsKeepsToTheByteBudgetAndIsNotLate(t *testing.T) {
	const settings = "rate: 1/s, paused: true, max_bytes: 2MiB" + upstream
	b := newBench(t, settings)
	late, heavy := b.calls(8, Join{}), b.calls(8, Join{})
	late[3].NotAfter = b.now().UnixMilli() - 1
	heavy[2].More.Bytes, heavy[5].More.Bytes = 1<<20, 1<<20
	compareCrowds(t, b, settings, []crowdStep{
		{"an empty room", b.calls(2, Join{}), false},
		{"jobs", b.calls(8, Join{}, Join{Subject: "ann"}), true},
		{"one is late", late, false},
		{"max_bytes", heavy, false},
	})
}

func TestACrowdIsNotToldAStraightLineAcrossAStepOrABend(t *testing.T) {
	for settings, quota := range map[string]*Quota{
		"rate: 1/s, stock: 10":                   nil,
		"rate: 1/s, max_active: 10, session: 1h": nil,
		"rate: 1/s" + upstream:                   {Remaining: 10, Limit: 100, Reset: 10 * time.Hour, Period: 24 * time.Hour},
	} {
		b := benchOn(t, storetest.New(t), settings)
		b.crowd(2, Join{})
		_, err := b.release(ctx, Readiness{Quota: quota})
		b.check(err)
		calls := b.calls(16, Join{})
		views, err := b.joinAll(ctx, calls)
		b.check(err)
		for i, call := range calls {
			read, err := b.reads.Do(ctx, readCall{ID: call.ID})
			b.check(err)
			if diff := cmp.Diff(read, views[i]); diff != "" {
				t.Fatalf("%s, call %d: %s", settings, i, diff)
			}
		}
	}
}
