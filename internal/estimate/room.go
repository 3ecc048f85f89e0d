// Package estimate tells how long a ticket will wait, from a snapshot of its room.
//
// Times are in milliseconds and rates are per millisecond. Nothing here changes its
// receiver or its arguments, so everything is safe for concurrent use.
// docs/estimate.md has the method and the measured error.
package estimate

// Room is a snapshot of a room.
type Room struct {
	Now, Rate, Session, AbsentAfter float64
	// MaxActive is zero without a cap.
	MaxActive int
	// Waiting includes tickets that are away from the line, and Line does not.
	// Gaps counts the places of leavers that the head has yet to pass.
	Waiting, Line, Gaps, Active int
	// Work is the cost of all that are waiting.
	Work float64
	// VirtualTime is the highest score that has had its turn, and Tail the highest given out.
	VirtualTime, Tail float64
	// Drawn says that the room has had a draw, whose scores lie in [-1, 0).
	Drawn bool
	// NextTurn is the time until the rate allows a turn of cost 1.
	NextTurn float64
	// Quota is nil without one.
	Quota *Quota
	// SpendVaries says that jobs take different amounts of it, of which it has the mean.
	SpendVaries bool
	// Lanes is nil without lanes. The default lane is "default".
	Lanes map[string]Lane
	// Fair says that subjects take turns.
	Fair bool
	// Subjects counts those whose last score is above VirtualTime.
	Subjects int
	// Backlogs has the last scores of the 1st, 2nd, 4th, 8th... deepest of them.
	Backlogs []float64
	// PerSubject is nil unless each subject has a pace of its own. Fair is then set too.
	PerSubject *PerSubject
	Trends     Trends
}

// Lane is a lane's weight, and the score of its last ticket.
type Lane struct {
	Weight float64 `msgpack:"weight"`
	Last   float64 `msgpack:"last"`
}

// Quota allows Limit units of work in each Period. Renews is a time on the clock of Room.Now.
type Quota struct {
	Remaining float64 `msgpack:"remaining"`
	Limit     float64 `msgpack:"limit"`
	Renews    float64 `msgpack:"renews"`
	Period    float64 `msgpack:"period"`
	// Drains says that it comes back evenly, and is whole at Renews.
	Drains bool `msgpack:"drains"`
}

// Place is where a ticket stands.
type Place struct {
	// Position counts from 1. Gaps counts the places of leavers ahead.
	Position, Gaps int
	Score          float64
	// Cost 0 means 1.
	Cost int
	// Lane "" means the default lane.
	Lane string
	// Held is how long the upstream's hold keeps the ticket from any turn.
	Held float64
	// Own is set under Room.PerSubject, where Position counts the subject's jobs alone.
	Own *Own
}

func (p Place) present() float64 { return float64(max(0, p.Position-1)) }
func (p Place) places() float64  { return p.present() + float64(p.Gaps) }
func (p Place) cost() float64    { return float64(max(1, p.Cost)) }

func (p Place) lane() string {
	if p.Lane == "" {
		return "default"
	}
	return p.Lane
}

// meanCost is the mean cost of the places ahead. Scores add it up, except in a draw and under Fair.
func (r *Room) meanCost(p Place) float64 {
	if p.Own != nil {
		return max(1, r.Work/float64(max(1, r.Waiting)))
	} else if r.Work <= float64(r.Waiting) || p.places() == 0 {
		return 1
	}
	others := r.Work - p.cost()
	if r.Fair || p.Score <= r.VirtualTime || r.Drawn && r.VirtualTime == 0 {
		return max(1, others/float64(max(1, r.Waiting-1)))
	}
	work := p.Score - r.VirtualTime
	if len(r.Lanes) > 0 {
		work = 0
		for name, lane := range r.Lanes {
			last := min(p.Score, lane.Last)
			if name == p.lane() {
				last = p.Score
			}
			work += max(0, last-r.VirtualTime) * lane.Weight
		}
	}
	return max(1, min((work-p.cost())/p.places(), others))
}
