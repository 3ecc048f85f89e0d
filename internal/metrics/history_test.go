package metrics

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"admit/internal/store/storetest"
)

func at(after time.Duration, waiting int, joined float64) *reading {
	return &reading{Millis: ten.Add(after).UnixMilli(), Waiting: waiting, Totals: Counts{Joined: joined}}
}

func record(t *testing.T, h *History, subject Subject, readings ...*reading) {
	t.Helper()
	for _, r := range readings {
		if err := h.record(t.Context(), subject, r); err != nil {
			t.Fatal(err)
		}
	}
}

func TestMinutes(t *testing.T) {
	t.Parallel()
	h := NewHistory(storetest.New(t))
	const s, m = time.Second, time.Minute
	reset := func(r *reading) *reading { r.Epoch = 1; return r }
	for _, c := range []struct {
		name, want string
		from       time.Duration
		readings   []*reading
	}{
		{"old totals are not news", "10:00 +3 in 1s", 0, []*reading{at(0, 1, 500), at(s, 1, 503)}},
		{"a repeat and a straggler change nothing", "10:00 +5 in 2s", 0, []*reading{at(0, 1, 0), at(2*s, 1, 5), at(2*s, 1, 5), at(s, 1, 3)}},
		{"a reset keeps both sides", "10:00 +29 in 4s", 0,
			[]*reading{at(0, 1, 0), at(s, 1, 4), at(2*s, 1, 9), reset(at(3*s, 1, 12)), reset(at(4*s, 1, 20))}},
		{"totals that expired start from zero", "10:01 +2 in 2s", 0, []*reading{at(59*s, 0, 70), at(61*s, 0, 2)}},
		{"a gap is left out and caught up", "10:00 +1 in 1s, 10:03 +9 in 180s", 0, []*reading{at(0, 1, 0), at(s, 1, 1), at(3*m+s, 1, 10)}},
		{"a lull is zeros", "10:00 +1 in 60s, 10:01 +0 in 60s, 10:02 +0 in 60s, 10:03 +4 in 2s", 0,
			[]*reading{at(0, 0, 0), at(s, 0, 1), at(3*m+s, 0, 1), at(3*m+2*s, 0, 5)}},
		{"idle ends are trimmed", "11:00 +2 in 60s", 0, []*reading{at(0, 0, 0), at(60*m, 0, 0), at(60*m+s, 0, 2), at(90*m, 0, 2)}},
		{"a span starts from the reading before it", "10:01 +6 in 2s", m, []*reading{at(0, 1, 0), at(59*s, 1, 4), at(61*s, 1, 10)}},
	} {
		subject := Subject{sale.Kind, c.name}
		record(t, h, subject, c.readings...)
		var rows []string
		for _, row := range must(h.Minutes(t.Context(), subject, ten.Add(c.from), ten.Add(2*time.Hour))) {
			rows = append(rows, fmt.Sprintf("%s +%d in %.0fs", row.Time.Format("15:04"), row.Joined, row.Seconds))
		}
		if got := strings.Join(rows, ", "); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestAMinuteKeepsItsPeaks(t *testing.T) {
	t.Parallel()
	h := NewHistory(storetest.New(t))
	for _, level := range []struct{ second, waiting, active int }{
		{0, 0, 0}, {10, 500, 20}, {20, 300, 38}, {30, 7, 5}, {40, 2, 1}, {125, 2, 1}, {126, 0, 3}, {127, 0, 0},
	} {
		r := at(time.Duration(level.second)*time.Second, level.waiting, 0)
		r.Active = level.active
		record(t, h, sale, r)
	}
	var got [][3]int
	for _, row := range must(h.Minutes(t.Context(), sale, ten, ten.Add(time.Hour))) {
		got = append(got, [3]int{row.PeakWaiting, row.PeakActive, row.Active})
	}
	if want := [][3]int{{500, 38, 1}, {2, 1, 1}, {2, 3, 0}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEveryMinuteHasWhatHappenedInIt(t *testing.T) {
	t.Parallel()
	st := storetest.New(t)
	h, random := NewHistory(st), rand.New(rand.NewPCG(1, 2))
	want, r, resets := map[time.Time]int64{}, *at(0, 1, 0), 0
	record(t, h, sale, &r)
	for range 1000 {
		r.Millis += 1 + random.Int64N(3000)
		if random.IntN(50) == 0 {
			r.Epoch, r.Totals, resets = r.Epoch+1, Counts{}, resets+1
		}
		joined := random.Int64N(40)
		r.Totals[Joined] += float64(joined)
		want[r.time().UTC().Truncate(time.Minute)] += joined
		record(t, h, sale, &r)
	}
	rows := must(h.Minutes(t.Context(), sale, ten, r.time()))
	if len(rows) != len(want) {
		t.Errorf("got %d minutes, want %d", len(rows), len(want))
	}
	for _, row := range rows {
		if row.Joined != want[row.Time] {
			t.Errorf("%v: %d joined, want %d", row.Time, row.Joined, want[row.Time])
		}
	}
	seconds, minutes := sale.keys()
	if n := st.Client.ZCard(t.Context(), minutes).Val(); n > int64(2*(len(want)+resets)) {
		t.Errorf("%d readings are kept for %d minutes and %d resets", n, len(want), resets)
	}
	for key, life := range map[string]time.Duration{seconds: RecentLife, minutes: MinutesLife} {
		if ttl := st.Client.TTL(t.Context(), key).Val(); ttl <= 0 || ttl > life {
			t.Errorf("%s expires in %v", key, ttl)
		}
		record(t, h, sale, at(life+time.Hour, 0, 0))
	}
	record(t, h, sale, at(3*MinutesLife, 0, 0))
	if n := st.Client.ZCard(t.Context(), seconds).Val() + st.Client.ZCard(t.Context(), minutes).Val(); n != 2 {
		t.Errorf("%d readings are left, want only the newest in each key", n)
	}
}

func TestRecentHasMeansAndRunsOnThroughALull(t *testing.T) {
	t.Parallel()
	h := NewHistory(storetest.New(t))
	start := time.Now().Add(-30 * time.Second).UnixMilli()
	record(t, h, sale, &reading{Millis: start}, &reading{Millis: start + 1000, Rate: 7, Totals: Counts{Calls: 4, LatencySeconds: 1}})
	samples := must(h.Recent(t.Context(), sale, 10*time.Minute))
	if len(samples) < 27 {
		t.Fatalf("got %d samples for half a minute", len(samples))
	}
	if first := samples[0]; first.Calls != 4 || first.Seconds != 1 || *first.LatencySeconds != 0.25 || first.WaitedSeconds != nil {
		t.Errorf("the first sample is %+v", first)
	}
	for _, s := range samples[1:] {
		if s.Calls != 0 || s.Rate != 7 || s.Seconds <= 0 || s.Seconds > 1 {
			t.Errorf("a sample of the lull is %+v", s)
		}
	}
}

func TestLookBack(t *testing.T) {
	t.Parallel()
	h := NewHistory(storetest.New(t))
	look := func(r *reading) *Status {
		record(t, h, sale, r)
		status := &Status{Subject: sale, reading: *r}
		if err := h.lookBack(t.Context(), status); err != nil {
			t.Fatal(err)
		}
		return status
	}
	for minute := range 41 {
		status := look(at(time.Duration(minute)*time.Minute, 0, float64(10*minute)))
		if want := map[bool]float64{false: -1, true: 10}[minute >= 10]; status.Norm != want {
			t.Fatalf("after %d minutes the norm is %v, want %v", minute, status.Norm, want)
		}
	}
	if status := look(at(41*time.Minute, 0, 900)); status.Norm != 10 || status.Minute.Arrivals() != 500 {
		t.Errorf("in a spike the norm is %v and the minute has %v", status.Norm, status.Minute.Arrivals())
	}
}
