package estimate

import "math"

const (
	// The sums cover at least so many visits, so long a time, and so many visits' lengths.
	visitSamples, visitMemory, visitLengths = 600, 30_000, 3
	// The squared coefficient of variation of lengths starts at priorVariation, which counts as so many visits.
	priorVariation, priorVisits = 0.5, 2
	// maxVariation bounds what one very long visit can do to a range.
	maxVariation = 25
	// visitDrift is how far the mean length may move during a wait, as a standard deviation.
	visitDrift = 0.01
)

// visits has decayed sums of the counters of the same names.
type visits struct {
	Begun, Ended, Length, Squares, Occupied float64

	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // msgpack reads the tag
}

func (v *visits) observe(elapsed float64, sample Counters) {
	memory := max(visitMemory, visitLengths*v.Occupied/max(1, v.Ended))
	kept := math.Exp(-min(sample.Ended/visitSamples, elapsed/memory))
	v.Begun = v.Begun*kept + sample.Begun
	v.Ended = v.Ended*kept + sample.Ended
	v.Length = v.Length*kept + sample.Length
	v.Squares = v.Squares*kept + sample.Squares
	v.Occupied = v.Occupied*kept + sample.Occupied
}

// visitLength describes how long a slot is held. Its variances are relative to the square of the mean.
type visitLength struct {
	mean float64
	// variation is the variance of one visit, and uncertainty that of the mean.
	variation, uncertainty float64
}

// length estimates a visit. Until one has ended, it is taken to last a session.
func (v *visits) length(session float64) visitLength {
	if v.Ended == 0 {
		return visitLength{mean: session}
	}
	if v.Length == 0 {
		return visitLength{}
	}
	// Short visits end first, so those still open count too, with the time that they have left. That is
	// the mean residual life once most have ended. Before then, lengths are taken to be exponential.
	open, ended := max(0, v.Begun-v.Ended), v.Length/v.Ended
	settled := min(1, v.Ended/max(1, open))
	left := open * lerp(min(max(session, ended), v.Occupied/v.Ended), v.Squares/v.Length/2, settled)
	mean := max(ended, (v.Occupied+left)/max(1, v.Begun))

	seen := clamp(v.Squares/v.Length/ended-1, 0, maxVariation)
	variation := lerp(priorVariation, seen, settled*v.Ended/(v.Ended+priorVisits))
	// Decayed sums cover more visits than they add up to: as many at first, and twice as many in the end.
	const effective = 1.4
	censored := left / (v.Occupied + left + v.Length) * open / (open + v.Ended)
	return visitLength{mean, variation, variation/(effective*v.Ended) + square(censored) + square(visitDrift)}
}

// variance is that of the time until so many of the slots are freed, relative to its square.
func (l visitLength) variance(exits, slots float64) float64 {
	// Even equal visits end at scattered times, which matters until each slot has been freed once.
	scatter := max(0, 1-l.variation) * slots / (slots + 6*exits)
	return (l.variation+scatter)/exits + l.uncertainty
}
