package estimate

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/vmihailenco/msgpack/v5"
)

func TestTrendsAreSmallAndSurviveStorage(t *testing.T) {
	for maxBytes, lanes := range map[int][]string{400: nil, 700: {"default", "vip"}} {
		r, _ := busyRoom(lanes...)
		stored, err := msgpack.Marshal(r.Trends)
		if err != nil {
			t.Fatal(err)
		}
		var read Trends
		if err := msgpack.Unmarshal(stored, &read); err != nil {
			t.Fatal(err)
		}
		t.Logf("%d lanes: %d bytes", len(lanes), len(stored))
		if len(stored) > maxBytes || !reflect.DeepEqual(read, r.Trends) {
			t.Errorf("%d bytes, want at most %d; stored %+v, read %+v", len(stored), maxBytes, r.Trends, read)
		}
	}
}

func TestObserveLeavesItsReceiverAlone(t *testing.T) {
	r, counters := busyRoom("default", "vip")
	before := slices.Clone(r.Trends.Arrivals)
	counters.Flows["vip"] = Flow{1000, 2000}
	after := r.Trends.Observe(r.Now+second, counters)
	if !slices.Equal(r.Trends.Arrivals, before) || slices.Equal(after.Arrivals, before) {
		t.Errorf("from %+v, the receiver has %+v and the result %+v", before, r.Trends.Arrivals, after.Arrivals)
	}
}

func TestObserveWithNothingNew(t *testing.T) {
	r, counters := busyRoom()
	want, _ := r.Wait(farBack)
	for name, elapsed := range map[string]float64{"at once": 0, "a clock set back": -second, "an outage": 5 * 3600 * second} {
		later := r
		later.Trends = r.Trends.Observe(r.Now+elapsed, counters)
		if got, _ := later.Wait(farBack); got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestObserveForgetsAfterAReset(t *testing.T) {
	r, _ := busyRoom("default", "vip")
	fresh := Counters{Turns: 5, Waited: second, Flows: map[string]Flow{"vip": {1, 1}}}
	if got, want := r.Trends.Observe(r.Now, fresh), (Trends{}).Observe(r.Now, fresh); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAnyHistoryGivesAFiniteOrderedRange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	// draw gives zero, or a whole number of any magnitude up to the limit.
	draw := func(limit float64) float64 {
		return float64(random.IntN(2)) * math.Floor(math.Pow(limit, random.Float64()))
	}
	for range 3000 {
		r, c := backlog(int(draw(1e7))), Counters{Flows: map[string]Flow{}}
		r.Rate, r.AbsentAfter, r.Session = (1+draw(1e8))/1e6, draw(1e6), draw(1e6)
		r.MaxActive, r.Active, r.Gaps, r.Work = int(draw(1e4)), int(draw(1e4)), int(draw(1e6)), r.Work+draw(1e6)
		switch random.IntN(4) {
		case 0:
			r.Lanes = map[string]Lane{"light": {1 + draw(100), draw(1e4)}, "heavy": {1, draw(1e4)}}
		case 1:
			r.Fair, r.Subjects, r.Backlogs = true, int(draw(8)), []float64{100 + draw(1e4), draw(100)}
		case 2:
			r.Quota = &Quota{draw(100), draw(100), epoch + draw(1e6), draw(1e6), draw(2) < 1}
		}
		for range 10 {
			for _, count := range []*float64{&c.Turns, &c.Gaps, &c.Missed, &c.Begun, &c.Ended} {
				*count += draw(1e5)
			}
			for _, sum := range []*float64{&c.Waited, &c.Paced, &c.Late, &c.Length, &c.Squares, &c.Occupied} {
				*sum += draw(1e9)
			}
			for _, name := range []string{"light", "heavy"} {
				count := draw(1e4)
				c.Flows[name] = Flow{c.Flows[name].Count + count, c.Flows[name].Work + count*(1+draw(10))}
			}
			r.Now += draw(1e8)
			r.Trends = r.Trends.Observe(r.Now, c)
			p := Place{Position: int(draw(1e7)), Gaps: int(draw(1e6)), Score: draw(1e7) - 1, Cost: int(draw(10)), Held: draw(1e6)}
			w, _ := r.Wait(p)
			staying := r.Staying(p)
			if !(0 <= w.Low && w.Low <= w.Likely && w.Likely <= w.High && w.High <= maxWait && 0 <= staying && staying <= p.present()) {
				t.Fatalf("got %+v and %v staying, at %+v in %+v", w, staying, p, r)
			}
		}
	}
}

func BenchmarkObserve(b *testing.B) {
	for name, lanes := range map[string][]string{"plain": nil, "two lanes": {"default", "vip"}} {
		b.Run(name, func(b *testing.B) {
			r, counters := busyRoom(lanes...)
			counters.Turns, counters.Gaps, counters.Ended = counters.Turns+5, counters.Gaps+1, counters.Ended+5
			for b.Loop() {
				r.Trends.Observe(r.Now+500, counters)
			}
		})
	}
}
