package estimate

import (
	"math"
	"slices"
)

const (
	// The sums cover at least so many turns, so long a time, and so many times the wait at the head.
	leaverSamples, leaverMemory, leaverWaits = 1000, 60_000, 2
	// The recent means cover about so many turns, and at least so long a time.
	recentSamples, recentMemory = 100, 5000
	// A share is out of at least so many turns, so that the first few leavers count for little.
	minTurns = 50
	// A shorter wait counts as this, which keeps its logarithm in bounds.
	minWait = 500
)

// leavers learns who leaves before their turn, whether they cancel or go silent.
//
// Loss is −ln of the share that stays, and is modelled as k·wait^θ. At θ = 0 a fixed share leaves
// however long the wait is. At θ = 1 everyone leaves at a constant hazard, and beyond that at a rising one.
type leavers struct {
	// Exposure has the decayed sums of wait^θ over turns, for θ from 0 to 2 in halves.
	Exposure [5]float64
	// Loss and LossLogWait are the decayed sums of loss, and of loss × ln wait, over turns.
	Loss, LossLogWait float64
	// Missed is the decayed count of misses.
	Missed float64
	// Theta and ThetaVariance describe the posterior of θ.
	Theta, ThetaVariance float64
	// Recent has the same counters over a shorter memory.
	Recent struct {
		Turns, Gaps, Waited, Missed float64

		_msgpack struct{} `msgpack:",as_array"`
	}
	// HeadWait is the mean wait of the last turns.
	HeadWait float64

	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // msgpack reads the tag
}

func (l *leavers) observe(elapsed float64, sample Counters) {
	if sample.Turns == 0 && sample.Missed == 0 {
		return
	}
	if sample.Missed > 0 && l.Recent.Missed == 0 && l.Loss <= 1 {
		// A miss shows only once its turn has lapsed. Until the first, the silent looked as if they had stayed.
		*l = leavers{HeadWait: l.HeadWait}
	}
	if sample.Turns > 0 {
		l.HeadWait = sample.Waited / sample.Turns
	}
	kept := math.Exp(-min(sample.Turns/recentSamples, elapsed/recentMemory))
	recent := &l.Recent
	recent.Turns, recent.Gaps = recent.Turns*kept+sample.Turns, recent.Gaps*kept+sample.Gaps
	recent.Waited, recent.Missed = recent.Waited*kept+sample.Waited, recent.Missed*kept+sample.Missed

	wait, loss := max(minWait, l.HeadWait), l.loss(sample)
	kept = math.Exp(-min(sample.Turns/leaverSamples, elapsed/max(leaverMemory, leaverWaits*wait)))
	for i, exposure := range [...]float64{1, math.Sqrt(wait), wait, wait * math.Sqrt(wait), wait * wait} {
		l.Exposure[i] = l.Exposure[i]*kept + sample.Turns*exposure
	}
	l.Loss, l.LossLogWait = l.Loss*kept+loss, l.LossLogWait*kept+loss*math.Log(wait)
	l.Missed = l.Missed*kept + sample.Missed
	l.fitTheta()
}

// loss sums −ln of the share that stayed over a sample's turns.
func (l *leavers) loss(sample Counters) (loss float64) {
	if sample.Gaps > 0 && sample.Turns > 0 {
		// Without the offset, the logarithm is too low in a sample of few turns.
		const offset = 0.44
		loss = sample.Turns * math.Log1p(sample.Gaps/(max(1, sample.Turns)-offset))
	}
	if sample.Missed > 0 {
		// A miss shows only after its turn, so it is weighed at the recent share of misses.
		share := l.missedShare()
		loss += sample.Missed * -math.Log1p(-share) / share
	}
	return loss
}

func (l *leavers) missedShare() float64 {
	const most = 0.9
	return min(most, l.Recent.Missed/max(1, l.Recent.Turns))
}

// missesAmongLeavers is the part of the recent leavers that cost a turn.
func (l *leavers) missesAmongLeavers() float64 {
	if l.Recent.Missed == 0 {
		return 0
	}
	return l.Recent.Missed / (l.Recent.Missed + l.Recent.Gaps)
}

// fitTheta weighs each θ by the Poisson likelihood of the losses, from a uniform prior.
func (l *leavers) fitTheta() {
	if l.Exposure[0] == 0 {
		return
	}
	var logLikelihood [len(l.Exposure)]float64
	for i, exposure := range l.Exposure {
		logLikelihood[i] = float64(i)/2*l.LossLogWait - l.Loss*math.Log(exposure)
	}
	best := slices.Max(logLikelihood[:])
	var total, sum, squares float64
	for i := range logLikelihood {
		theta, weight := float64(i)/2, math.Exp(logLikelihood[i]-best)
		total, sum, squares = total+weight, sum+weight*theta, squares+weight*theta*theta
	}
	l.Theta = sum / total
	l.ThetaVariance = max(0, squares/total-square(l.Theta))
}

// rates gives the loss of each turn at θ = 0, and the hazard at θ = 1. One leaver is discounted, as a one-off.
func (l *leavers) rates() (loss, hazard float64) {
	if l.Loss <= 1 || l.Exposure[0] == 0 {
		return 0, 0
	}
	loss = (l.Loss - 1) / max(minTurns, l.Exposure[0])
	return loss, loss * l.Exposure[0] / l.Exposure[2]
}
