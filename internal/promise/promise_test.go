package promise

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

func TestBusiestAgreesWithTryingEverySpan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	broken := 0
	for range 300 {
		const rate = 10
		burst, at := 1+random.IntN(6), time.Unix(0, 0)
		sends := make([]Send, 1+random.IntN(20))
		for i := range sends {
			at = at.Add(time.Duration(1+random.IntN(600)) * time.Millisecond)
			sends[i] = Send{at, 1 + random.IntN(3)}
		}
		want := math.Inf(-1)
		for i, first := range sends {
			before := 0
			for _, last := range sends[i:] {
				want = max(want, float64(before+min(last.Cost, burst)-burst)-rate*(last.At.Sub(first.At).Seconds()+0.05))
				before += last.Cost
			}
		}
		random.Shuffle(len(sends), func(i, j int) { sends[i], sends[j] = sends[j], sends[i] })
		got := Busiest(sends, rate, burst)
		if math.Abs(got.Seen-got.Allowed-want) > 1e-6 {
			t.Fatalf("the busiest span is %+v, want an excess of %v", got, want)
		}
		if got.TooFast() {
			broken++
		}
	}
	if broken == 0 || broken == 300 {
		t.Errorf("%d of 300 runs were too fast, want some of each kind", broken)
	}
}

func TestScore(t *testing.T) {
	var waits []Wait
	for i := range 10 {
		waits = append(waits, Wait{Told: 100 + float64(i), Low: 95 + float64(i), High: 105 + float64(i), Plain: 150, Real: 100})
	}
	if got, want := Score(waits, 1), (Accuracy{Count: 10, Error: 0.08, PlainError: 0.5, Held: 0.7, Spread: 0.05}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
