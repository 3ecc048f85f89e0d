package chaos

import (
	"cmp"
	"slices"

	"admit/client"
)

func (c checker) inOrder() {
	switch {
	case c.SubjectRate > 0: // subjects take turns
	case c.Jobs:
		c.jobsInOrder()
	default:
		c.visitorsInOrder()
	}
}

// jobsInOrder lets a job pass only those that run beside it. One that has failed may step aside.
func (c checker) jobsInOrder() {
	unsent := slices.DeleteFunc(slices.Clone(c.Tickets), func(t *Ticket) bool {
		return t.last().State != client.Done || t.last().Attempts > 0 || len(c.requests[t.ID]) != 1
	})
	slices.SortFunc(unsent, func(a, b *Ticket) int { return cmp.Compare(a.Join.To, b.Join.To) })
	byID := c.ticketsByID()
	for _, request := range c.Requests {
		t := byID[request.Ticket]
		if t == nil || c.requests[t.ID][0] != request {
			continue
		}
		if i := slices.Index(unsent, t); i >= 0 {
			unsent = slices.Delete(unsent, i, i+1)
		}
		if len(unsent) >= c.MaxActive && unsent[c.MaxActive-1].Join.To < t.Join.From {
			c.broke(3, "%s was sent at %v, before %s", t.ID, request.From, unsent[c.MaxActive-1].ID)
		}
	}
}

// visitorsInOrder looks for a visitor who still waited when a later one had been let in.
func (c checker) visitorsInOrder() {
	for _, later := range c.Tickets {
		i := slices.IndexFunc(later.Sights, func(s Sight) bool { return s.State == client.Admitted })
		if i < 0 {
			continue
		}
		stillWaits := func(s Sight) bool { return s.State == client.Waiting && s.From > later.Sights[i].To }
		for _, t := range c.Tickets {
			if t.Join.To < later.Join.From && t.last().To > later.Sights[i].To && slices.ContainsFunc(t.Sights, stillWaits) {
				c.broke(3, "%s was let in before %s", later.ID, t.ID)
			}
		}
	}
}

func (c checker) ticketsByID() map[string]*Ticket {
	tickets := map[string]*Ticket{}
	for _, t := range c.Tickets {
		tickets[t.ID] = t
	}
	return tickets
}

func (c checker) nothingLost() {
	ends := map[client.State]int{}
	for _, t := range c.Tickets {
		if t.Vanished > 0 || !t.last().State.Final() {
			c.broke(4, "%s is lost; it was last seen %s, at %v, and not found at %v", t.ID, t.last().State, t.last().To, t.Vanished)
			continue
		}
		ends[t.last().State]++
		c.oneFinalState(t)
		c.calledBack(t)
		if c.Jobs {
			c.sentAsItSays(t)
		}
	}
	c.figure("%d tickets ended as %v", len(c.Tickets), ends)
	byID := c.ticketsByID()
	for id := range c.requests {
		if byID[id] == nil {
			c.broke(4, "the upstream received %s, which no client holds", id)
		}
	}
}

func (c checker) oneFinalState(t *Ticket) {
	first := t.Sights[slices.IndexFunc(t.Sights, func(s Sight) bool { return s.State.Final() })]
	for _, sight := range t.Sights {
		if sight.State != first.State && (sight.State.Final() || sight.From > first.To) {
			c.broke(4, "%s was %s at %v, and %s at %v", t.ID, first.State, first.To, sight.State, sight.To)
		}
	}
}

func (c checker) calledBack(t *Ticket) {
	final, ids := t.last().State, map[client.State]string{}
	for _, callback := range t.Callbacks {
		if t.Replayed && callback.State == client.Failed {
			ids[client.Failed] = callback.EventID // each run's has an id of its own
			continue
		}
		if callback.State.Final() && callback.State != final {
			c.broke(4, "%s is %s, and its callback says %s", t.ID, final, callback.State)
		}
		if id, repeated := ids[callback.State]; repeated && id != callback.EventID {
			c.broke(4, "the %s event of %s came under two ids", callback.State, t.ID)
		}
		ids[callback.State] = callback.EventID
	}
	if t.WantsCallback && (ids[final] == "" || !c.Jobs && final == client.Done && ids[client.Admitted] == "") {
		c.broke(4, "%s is %s, and has had only the callbacks %v", t.ID, final, ids)
	}
}

func (c checker) sentAsItSays(t *Ticket) {
	taken := slices.DeleteFunc(slices.Clone(c.requests[t.ID]), func(r Request) bool { return r.Declined })
	switch last := t.last(); {
	case len(taken) > 1 && !c.Idempotent:
		c.broke(4, "%s was sent twice, at %v and %v", t.ID, taken[0].From, taken[1].From)
	case last.State == client.Done && !slices.ContainsFunc(taken, func(r Request) bool { return r.Answered }):
		c.broke(4, "%s is done, and the upstream never answered it", t.ID)
	case last.State != client.Done && len(taken) > 0 && !last.OutcomeUnknown:
		c.broke(4, "%s is %s with a known outcome, but the upstream took it at %v", t.ID, last.State, taken[0].From)
	}
}
