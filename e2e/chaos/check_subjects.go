package chaos

import (
	"slices"

	"admit/client"
)

// eachSubjectApart judges each subject as a room of its own, with a cap of one.
func (c checker) eachSubjectApart() {
	subjects, byID, scheduled, replayed := map[string]*Room{}, c.ticketsByID(), 0, 0
	for _, t := range c.Tickets {
		if subjects[t.Subject] == nil {
			subjects[t.Subject] = &Room{Name: c.Name + ", " + t.Subject, Rate: c.SubjectRate, Burst: 1, MaxActive: 1}
		}
		subjects[t.Subject].Tickets = append(subjects[t.Subject].Tickets, t)
		if requests := c.requests[t.ID]; len(requests) > 0 && requests[0].From < t.NotBefore {
			c.broke(3, "%s was sent at %v, before its time of %v", t.ID, requests[0].From, t.NotBefore)
		}
		if t.NotBefore > 0 {
			scheduled++
		}
		if t.Replayed {
			replayed++
		}
	}
	for _, request := range c.Requests {
		if t := byID[request.Ticket]; t != nil {
			subjects[t.Subject].Requests = append(subjects[t.Subject].Requests, request)
		}
	}
	for _, room := range subjects {
		own := checker{History: c.History, Room: room, requests: c.requests, verdict: c.verdict}
		own.neverTooFast()
		own.neverTooMany()
		own.strictlyInOrder()
	}
	c.figure("%d jobs were scheduled, and %d run again", scheduled, replayed)
}

// strictlyInOrder looks for a job that was sent before an earlier one was done. One that is scheduled or run again
// takes a later place, and so holds nobody up.
func (c checker) strictlyInOrder() {
	for _, earlier := range c.Tickets {
		requests := c.requests[earlier.ID]
		answered := slices.IndexFunc(requests, func(r Request) bool { return r.Answered })
		if earlier.NotBefore > 0 || earlier.Replayed || earlier.last().State != client.Done || answered < 0 {
			continue
		}
		for _, t := range c.Tickets {
			if own := c.requests[t.ID]; earlier.Join.To < t.Join.From && len(own) > 0 && own[0].From < requests[answered].From {
				c.broke(3, "%s was sent at %v, before %s was done", t.ID, own[0].From, earlier.ID)
			}
		}
	}
}
