package gate

// outcome is what became of a request.
type outcome int

const (
	passed   outcome = iota // it met no room for visitors
	admitted                // it came from a visitor who has a turn
	graced                  // it came just after the end of a visit
	observed                // it would have been held, by a room that only observes
	heldBack                // a room held it back or turned it away
	limited                 // a limit refused it
	fellBack                // it got a route's fallback
	stored                  // it was stored as a job
	failed                  // it was malformed, or Redis was away
)

var outcomeNames = [...]string{"passed", "admitted", "graced", "observed", "held", "limited", "fallback", "stored", "failed"}

// Requests returns how many requests this gate has decided since it started, by outcome.
func (g *Gate) Requests() map[string]int64 {
	counts := make(map[string]int64, len(outcomeNames))
	for i, name := range outcomeNames {
		counts[name] = g.counts[i].Load()
	}
	return counts
}
