package queue

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"admit/client"
)

func TestBottleneck(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		settings string
		crowd    int
		limit    Limit
		text     string
	}{
		{"rate: 1/s", 0, LimitNothing, "nobody is waiting"},
		{"rate: 1/s, burst: 1", 31, LimitRate, "The rate of 1/s is the limit; the line of 30 will clear in about 30 seconds."},
		{"rate: 1/s, burst: 1, max_active: 20", 9, LimitRate, "the line of 8 will clear"},
		{"rate: 9/s, burst: 2, max_active: 2", 9, LimitCap, "The cap of 2 at once is the limit; it is too soon to tell"},
		{"rate: 1/s, burst: 1, stock: 3", 31, LimitRate, "the stock of 3 will probably run out"},
		{"rate: 1/s, stock: 0", 0, LimitStock, "has run out"},
		{"rate: 1/s, paused: true", 3, LimitPaused, "the line of 3 will not move until it is resumed"},
		{"rate: 1/s, opens_at: 2040-01-02T00:00:00Z", 3, LimitOpening, "until it opens"},
	} {
		t.Run(c.settings, func(t *testing.T) {
			b := newBench(t, c.settings)
			b.crowd(c.crowd, Join{})
			got := new(Bottlenecks).Find(b.Room, new(b.stats()), b.Settings().Rate)
			if got.Limit != c.limit || !strings.Contains(got.Text, c.text) {
				t.Errorf("got %s: %s", got.Limit, got.Text)
			}
		})
	}
}

func TestJobsThatWaitAsideNameTheirOwnLimit(t *testing.T) {
	b := newBench(t, "rate: 10/s"+upstream)
	var scheduled Stats
	scheduled.Uncounted.Scheduled = 4
	for _, c := range []struct {
		stats Stats
		want  Limit
	}{
		{scheduled, LimitSchedule},
		{Stats{Waiting: 9, Backlogged: 9, Reason: client.ReasonPerSubject}, LimitPerSubject},
		{Stats{Waiting: 9, Backlogged: 9, Reason: client.ReasonQuota}, LimitQuota},
		{Stats{Waiting: 900, Backlogged: 8, WaitMillis: 89_000}, LimitRate},
		{Stats{Waiting: 2, Away: 2}, LimitUpstream},
	} {
		if got := new(Bottlenecks).Find(b.Room, &c.stats, b.Settings().Rate); got.Limit != c.want {
			t.Errorf("%+v gave %s, want %s", c.stats, got.Limit, c.want)
		}
	}
}

func TestSubjectsAreTheLimitOnlyWhileTheyLeaveTheRoomIdle(t *testing.T) {
	for subjects, want := range map[int]Limit{3: LimitPerSubject, 8: LimitRate} {
		t.Run(string(want), func(t *testing.T) {
			w := &workload{bench: newBench(t, "rate: 10/s, per_subject: {rate: 2/s}"+upstream)}
			for i := range subjects {
				w.crowd(10, Join{Subject: string(rune('a' + i))})
			}
			for range 20 {
				w.work(70 * time.Millisecond)
				if stats := w.stats(); new(Bottlenecks).Find(w.Room, &stats, w.Settings().Rate).Limit != want {
					t.Fatalf("after %v: %+v", w.time(), new(Bottlenecks).Find(w.Room, &stats, w.Settings().Rate))
				}
			}
		})
	}
}

// The rate keeps four slots filled with visits of two seconds.
func TestTheBottleneckDoesNotAlternate(t *testing.T) {
	t.Parallel()
	for mean, want := range map[time.Duration]Limit{time.Second: LimitRate, 2 * time.Second: LimitCap, 4 * time.Second: LimitCap} {
		t.Run(mean.String(), func(t *testing.T) {
			b := newBench(t, "rate: 2/s, burst: 1, max_active: 4, absent_after: 1h, claim_within: 10m")
			line, random := b.crowd(150, Join{}), rand.New(rand.NewPCG(1, 2))
			var finder Bottlenecks
			var limits []Limit
			ends := map[*Ticket]time.Time{}
			for step := range 240 {
				b.run(250 * time.Millisecond)
				for b.peek(line[0]).State == client.Admitted {
					ends[line[0]], line = b.now().Add(time.Duration((0.2+1.6*random.Float64())*float64(mean))), line[1:]
				}
				if limit := finder.Find(b.Room, new(b.stats()), b.Settings().Rate).Limit; step >= 60 {
					limits = append(limits, limit)
				}
				for visit, end := range ends {
					if !end.After(b.now()) {
						b.end(visit)
						delete(ends, visit)
					}
				}
			}
			if limits = slices.Compact(limits); !slices.Equal(limits, []Limit{want}) {
				t.Errorf("the limit was %v, want %s throughout", limits, want)
			}
		})
	}
}
