package estimate

import "math"

// Wait is the time until a ticket fits in the quota behind so much work, or zero if it fits in this period.
// After a renewal, each unit of work takes so long.
func (q *Quota) Wait(now, ahead, cost, unit float64) float64 {
	if q == nil || q.Limit <= 0 || ahead+cost <= q.Remaining {
		return 0
	} else if q.Drains {
		return max(0, max(0, q.Renews-now)+(ahead+cost-q.Limit)*q.Period/q.Limit)
	}
	before := max(0, ahead-q.Remaining)
	periods := math.Floor(before / q.Limit)
	// Without the bound, more work could give a shorter wait where the rate is slower than the quota.
	return q.Renews - now + periods*q.Period + min(q.Period, (before-periods*q.Limit)*unit)
}
