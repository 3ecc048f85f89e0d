package estimate

const (
	// Real workers give turns up to so much early or late, and keep to the rate within this share.
	jitter, rateError = 50, 0.005
	// maxWait is a century, so that any wait fits a time.Duration.
	maxWait = 100 * 365 * 24 * 3600 * 1000
)

// Wait is a likely wait, and a range that is meant to hold the real one 9 times in 10.
type Wait struct {
	Likely, Low, High float64
	// These say that the quota sets the wait, or the pace of the ticket's own subject.
	Quota, Subject bool
}

// Wait estimates the time until a ticket's turn. Known is false if a cap holds the ticket up and no visit
// has ended yet. Then w takes each visit to last a session, and w.Low is what the rate alone allows.
func (r *Room) Wait(p Place) (w Wait, known bool) {
	if r.Rate <= 0 {
		return Wait{}, false
	}
	pace := r.pace(p)
	var wait, turns interval
	if own := p.Own; own != nil && r.PerSubject != nil {
		wait, turns, w.Subject = r.byRounds(p, &pace)
		known = r.Trends.Visits.Ended > 0 || own.Rate > 0 || own.MaxActive == 0 || p.Position+own.Active <= own.MaxActive
	} else {
		wait, turns, known = r.byLine(p, &pace)
	}
	if r.Quota != nil {
		work, unit := turns.times(pace.cost), pace.unit()
		if r.SpendVaries {
			work = work.product(around(1, 1/(1+turns.likely)))
		}
		byQuota := interval{
			likely: r.Quota.Wait(r.Now, work.likely, p.cost(), unit),
			low:    r.Quota.Wait(r.Now, work.low, p.cost(), unit),
			high:   r.Quota.Wait(r.Now, work.high, p.cost(), unit),
		}
		w.Quota = byQuota.likely > wait.likely
		wait, known = wait.atLeast(byQuota), known || w.Quota
	}
	w.Likely, w.Low, w.High = min(wait.likely, maxWait), clamp(wait.low-jitter, 0, maxWait), min(wait.high+jitter, maxWait)
	return w, known
}

// byLine estimates the wait of a ticket that stands in the line, and the turns before it.
func (r *Room) byLine(p Place, pace *pace) (wait, turns interval, known bool) {
	turns, share := r.turnsAhead(p, pace)
	byRate, byCap := r.byRate(p, pace, turns), r.byCap(p, pace, turns)
	known = r.Trends.Visits.Ended > 0 || byCap.likely <= byRate.likely || pace.byCap <= pace.byRate
	wait = byRate.atLeast(byCap)
	if !known {
		wait.low = byRate.likely
	}
	if r.reorders() && wait.likely > 0 {
		stretch := r.overtaken(p, wait.likely, share*pace.unit(), pace.cost).times(1 / wait.likely)
		wait, turns = wait.product(stretch), turns.product(stretch)
	}
	return wait, turns, known
}

// Staying estimates how many of those ahead will take a turn.
func (r *Room) Staying(p Place) float64 {
	if r.Rate <= 0 {
		return p.present()
	}
	pace := r.pace(p)
	turns, _ := r.turnsAhead(p, &pace)
	return turns.likely
}

// pace is how fast the line ahead of a ticket moves.
type pace struct {
	// byRate and byCap are the times between turns that each allows.
	byRate, byCap float64
	// cost is the mean cost of a turn.
	cost  float64
	visit visitLength
}

func (r *Room) pace(p Place) (pace pace) {
	pace.cost = r.meanCost(p)
	pace.byRate = pace.cost / r.Rate / (1 - r.Trends.Lateness.share())
	if r.MaxActive > 0 {
		pace.visit = r.Trends.Visits.length(r.Session)
		pace.byCap = pace.visit.mean / float64(r.MaxActive)
	}
	return pace
}

// unit is the time that a unit of work takes.
func (p *pace) unit() float64 { return max(p.byRate, p.byCap) / p.cost }

// reorders says whether a newcomer can get ahead of those who wait.
func (r *Room) reorders() bool { return r.Fair || len(r.Lanes) > 0 }

// turnsAhead takes the leavers off those ahead. How many leave depends on all that makes the wait long.
func (r *Room) turnsAhead(p Place, pace *pace) (turns interval, share float64) {
	work := p.present() * pace.cost
	wait := work * pace.unit()
	if r.reorders() && wait > 0 && r.Trends.Leavers.Loss > 1 {
		wait = r.overtaken(p, wait, pace.unit(), pace.cost).likely
	}
	return r.staying(p, max(wait, r.Quota.Wait(r.Now, work, p.cost(), pace.unit())))
}

func (r *Room) byRate(p Place, pace *pace, turns interval) interval {
	step := around(pace.byRate, square(rateError+r.Trends.Lateness.share()/3))
	return turns.product(step).plus(max(0, p.Held, r.NextTurn))
}

func (r *Room) byCap(p Place, pace *pace, turns interval) interval {
	exits := turns.plus(float64(1 + r.Active - r.MaxActive)).atLeast(interval{})
	if r.MaxActive == 0 || exits.high == 0 {
		return interval{}
	}
	step := around(pace.byCap, pace.visit.variance(max(1, exits.likely), float64(r.MaxActive)))
	return exits.product(step).plus(p.Held)
}
