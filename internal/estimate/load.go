package estimate

import "math"

// CapLoad is the share of MaxActive that the rate would keep filled. Above 1, the cap is the slower of the two.
// It is 0 without a cap, and infinite until a visit has ended.
func (r *Room) CapLoad(p Place) float64 {
	if r.MaxActive > 0 && r.Trends.Visits.Ended == 0 {
		return math.Inf(1)
	}
	pace := r.pace(p)
	return pace.byCap / pace.byRate
}
