package promise

import (
	"math"
	"slices"
)

// Wait is what a newcomer was told, and how long they then waited, in seconds.
type Wait struct {
	Told, Low, High float64
	// Plain is position ÷ rate, for comparison.
	Plain float64
	Real  float64
}

// Accuracy sums up waits. Errors and widths are shares of the real wait.
type Accuracy struct {
	Count int
	// Error and PlainError are at the 90th percentile.
	Error, PlainError float64
	// Held is the share of waits that lay in their range.
	Held float64
	// Spread is the median distance from the middle of a range to its ends.
	Spread float64
}

// Score sums up waits. A real wait may be off by up to blur seconds, and still count as in its range.
func Score(waits []Wait, blur float64) Accuracy {
	if len(waits) == 0 {
		return Accuracy{}
	}
	held := 0
	var errors, plain, spreads []float64
	for _, w := range waits {
		errors = append(errors, math.Abs(w.Told-w.Real)/w.Real)
		plain = append(plain, math.Abs(w.Plain-w.Real)/w.Real)
		spreads = append(spreads, (w.High-w.Low)/2/w.Real)
		if w.Low-blur <= w.Real && w.Real <= w.High+blur {
			held++
		}
	}
	return Accuracy{
		Count: len(waits), Error: quantile(errors, 0.9), PlainError: quantile(plain, 0.9),
		Held: float64(held) / float64(len(waits)), Spread: quantile(spreads, 0.5),
	}
}

func quantile(values []float64, q float64) float64 {
	slices.Sort(values)
	return values[int(math.Ceil(q*float64(len(values))))-1]
}
