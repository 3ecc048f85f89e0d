package chaos

import "fmt"

// Violation is evidence that a promise was broken.
type Violation struct {
	Promise  int
	Evidence string
}

// Verdict is what Check found.
type Verdict struct {
	Violations []Violation
	// Figures says how near the run came to each bound, with no allowance for noise.
	Figures []string
}

// Check holds a history to all six promises. A bound on time is widened by the noise that was
// measured at that moment, and by nothing else.
func Check(h *History) Verdict {
	var verdict Verdict
	for _, room := range h.Rooms {
		c := checker{History: h, Room: room, verdict: &verdict, requests: room.requestsByTicket()}
		c.neverTooFast()
		c.neverTooMany()
		c.neverIdle()
		c.inOrder()
		if room.Gate {
			c.placedOnce()
		} else {
			c.nothingLost()
		}
		if room.SubjectRate > 0 {
			c.eachSubjectApart()
		}
		c.honestEstimate()
		c.boundedResults()
	}
	if len(h.Leftovers) > 0 {
		verdict.Violations = append(verdict.Violations, Violation{6, fmt.Sprint("an idle Redis holds ", h.Leftovers)})
	}
	return verdict
}

// checker judges one room.
type checker struct {
	*History
	*Room
	requests map[string][]Request
	verdict  *Verdict
}

func (c checker) broke(promise int, format string, args ...any) {
	c.verdict.Violations = append(c.verdict.Violations, Violation{promise, c.Name + ": " + fmt.Sprintf(format, args...)})
}

func (c checker) figure(format string, args ...any) {
	c.verdict.Figures = append(c.verdict.Figures, c.Name+": "+fmt.Sprintf(format, args...))
}

func (c checker) boundedResults() {
	for _, t := range c.Tickets {
		if size := t.last().ResultBytes; size > c.MaxResult {
			c.broke(6, "%s has a result of %d bytes", t.ID, size)
		}
	}
}
