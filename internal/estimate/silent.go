package estimate

// These mirror internal/queue/lua/presence.lua.
const (
	// Visitors poll after a fifth of their wait, within these bounds, and are absent a little after AbsentAfter.
	minPoll, maxPoll, absentMargin = 1000, 30_000, 1.05
	// Behind so many places, Redis may not hear of their polls for a quarter of their wait, up to maxLease.
	leasedBehind, maxLease = 1000, 600_000
)

// earlyPrior is the share of the silent who are taken to go as soon as they have joined.
const earlyPrior = 0.5

// undetected is the part of those who leave that still costs a turn: they go silent too late to be found absent.
type undetected struct {
	// ofShare is for a fixed share of leavers.
	ofShare interval
	// ofHazard is for a constant hazard.
	ofHazard float64
}

func (r *Room) undetected(p Place, wait, leaving float64) (u undetected) {
	l := &r.Trends.Leavers
	recent := &l.Recent
	if recent.Missed == 0 || recent.Turns == 0 {
		return u
	}
	// Misses show only the silent who were not found in the waits that have just ended.
	missed, lately := l.missesAmongLeavers(), max(1, recent.Waited/recent.Turns)
	anyTimeLately, _ := r.undetectedIn(lately)
	silent := min(1, missed/anyTimeLately)

	// Those ahead have waited between the head's time and this ticket's.
	age := l.HeadWait
	if p.Score >= 0 {
		age *= max(0, 1-p.places()/float64(max(1, r.Line+r.Gaps)))
	}
	wait *= 1 - leaving*(1-missed)
	const points = 8
	var anyTime, atOnce float64
	for i := range points {
		at := (float64(i) + 0.5) / points
		waited, left := lerp(l.HeadWait, age, at), max(1, wait*at)
		a, b := r.undetectedIn(waited + left)
		anyTime, atOnce = anyTime+a/points, atOnce+b/points
		u.ofHazard += silent * clamp(a*(waited+left)-waited, 0, left) / max(1, wait) * 2 / points
	}
	// Misses show that the silent did not go at once only when the head has waited about twice the time that detecting them takes.
	_, unseen := r.undetectedIn(lately / 2)
	early := unseen * (anyTime - atOnce)
	u.ofShare = interval{anyTime - earlyPrior*early, anyTime - early, anyTime}.times(silent)
	u.ofHazard = min(1, u.ofHazard)
	return u
}

// undetectedIn gives the share of the silent who are not found within a wait: of those who go silent at any time in it,
// and of those who do so at once.
func (r *Room) undetectedIn(wait float64) (anyTime, atOnce float64) {
	// Redis may not hear from a visitor for so long, and allows AbsentAfter on top.
	quiet, allowed := clamp(wait/5, minPoll, maxPoll), r.AbsentAfter*absentMargin
	if wait*r.Rate > leasedBehind {
		quiet += min(wait/4, maxLease)
	}
	// A step, but spread over a quarter of its time, since the wait is itself an estimate.
	atOnce = clamp(0.5+4*(1-wait/(allowed+quiet)), 0, 1)
	return clamp((allowed+quiet/2)/wait, atOnce, 1), atOnce
}
