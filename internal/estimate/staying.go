package estimate

import "math"

// A miss, which is an unclaimed turn, is counted late. So when the share of misses among leavers changes,
// the share who leave has a standard deviation of this much of the change.
const missError = 0.125

// staying estimates how many of those ahead will take a turn, given the wait if nobody else were to leave.
// It also returns the share of newcomers who will.
func (r *Room) staying(p Place, wait float64) (turns interval, share float64) {
	l, present, places := &r.Trends.Leavers, p.present(), p.places()
	loss, hazard := l.rates()
	leaving := -math.Expm1(-loss)
	// More gaps than the trend predicts widen the range, since more may follow.
	unexplained := square(clamp(float64(p.Gaps)-places*leaving, 0, present) / 4)
	if loss == 0 || present == 0 {
		return interval{present, present - zScore*math.Sqrt(unexplained), present}, 1
	}
	undetected := r.undetected(p, wait, leaving)

	// A fixed share includes those who have left already, so they are not taken off twice.
	gone := leaving * (1 - undetected.ofShare.likely)
	byShare := min(present, places*(1-gone))
	// The variance has two parts: who of those ahead will leave, and the sampling error of the learnt share.
	shareVariance := (places*gone+present-byShare)/2*(1-gone) + square(places*gone*(1-leaving)*loss/leaving)/l.Loss

	// At a constant hazard the line ahead shrinks as dn/dt = −rate − hazard·n.
	x := max(1e-9, hazard*(1-undetected.ofHazard)*wait)
	byHazard := present * math.Log1p(x) / x
	hazardVariance := (present-byHazard)*byHazard/present + square(byHazard-present/(1+x))/l.Loss

	// A rising hazard is extrapolated from those two.
	likely := clamp(lerp(byShare, byHazard, l.Theta), byHazard/2, present)
	moved := min(1, l.Missed/l.Loss*loss/leaving) - l.missesAmongLeavers()
	theta := min(1, l.Theta)
	variance := lerp(shareVariance+unexplained, hazardVariance, theta) + l.ThetaVariance*square(byShare-byHazard) +
		square(missError*moved*places*leaving)
	margin := zScore * math.Sqrt(variance)
	// The range for the silent is a bound and not a variance, so the sampling error is added to each end.
	below, above := undetected.ofShare.times(places * leaving * (1 - theta)).reach()
	return interval{
		likely: likely,
		low:    max(0, likely-below-margin),
		high:   min(present, likely+above+margin),
	}, lerp(1-gone, 1, theta)
}
