package rehearse

import (
	"context"
	"net/http"
	"time"

	"github.com/google/uuid"

	"admit/client"
	"admit/internal/queue"
)

// cookielessTries is how often a client that drops cookies asks before it gives up.
const cookielessTries = 5

func (c *crowd) arrive(ctx context.Context, p *person) error {
	sent := time.Now()
	if p.joining.from.IsZero() {
		p.joining.from = sent
	}
	if c.held() {
		p.fate = stillWaiting
	}
	r, err := c.requestEntry(ctx, p)
	if err != nil {
		return err
	}
	if r.refusal == string(queue.Wait) { // it may have had a place before the gate gave up
		c.count(func(t *tally) { t.Unsure++ })
	}
	if r.inside || r.ticket != nil {
		c.count(func(t *tally) { t.Tickets++ })
		p.ticketed, p.fate, p.joining.to, p.asked = true, stillWaiting, time.Now(), sent
	}
	switch p.entryRequests++; {
	case p.kind == cookieless && r.ticket == nil && p.entryRequests < cookielessTries:
		p.fate = placeless
		c.after(time.Second, c.far, p, c.arrive)
	case p.kind == cookieless && r.ticket == nil:
		c.end(p, placeless)
	default:
		c.react(ctx, p, r, sent)
	}
	return nil
}

func (c *crowd) poll(ctx context.Context, p *person) (err error) {
	var r reply
	sent := time.Now()
	if p.kind == reloading {
		r, err = c.requestEntry(ctx, p)
	} else {
		r, err = c.call(ctx, p, http.MethodGet, p.url, nil)
	}
	// At the gate it is the return to the shop that claims a turn.
	if err == nil && c.Via == "gate" && !c.room.HoldsJobs() && r.ticket != nil && r.ticket.State == client.Admitted {
		r, err = c.requestEntry(ctx, p)
	}
	if err == nil {
		c.react(ctx, p, r, sent)
	}
	return err
}

func (c *crowd) cancel(ctx context.Context, p *person) error {
	sent := time.Now()
	r, err := c.call(ctx, p, http.MethodDelete, p.url, nil)
	switch {
	case err != nil:
	case r.status == http.StatusConflict: // the job is running
		c.after(time.Second, c.far, p, c.poll)
	case r.ticket != nil && r.ticket.State == client.Done && !c.room.HoldsJobs(): // the turn had just come
		c.end(p, cancelled)
	default:
		c.react(ctx, p, r, sent)
	}
	return err
}

// react decides what a person who is not yet inside does about an answer.
func (c *crowd) react(ctx context.Context, p *person, r reply, sent time.Time) {
	c.noteSilence(p, r.ticket)
	if p.asked = sent; p.fate == asleep {
		p.fate = stillWaiting
	}
	t := r.ticket
	if t != nil {
		p.url = t.URL
		p.id, _ = uuid.Parse(t.ID) // the gate shows none
	}
	switch {
	case t == nil && !r.inside && p.ticketed && r.status == http.StatusNotFound:
		c.end(p, lost)
	case t == nil && !r.inside && p.ticketed && r.refusal != string(queue.Closed): // a limit refused a reload
		p.kind = patient
		c.after(time.Second, c.far, p, c.poll)
	case t == nil && !r.inside:
		c.count(func(t *tally) { t.Refusals[r.refusal]++ })
		c.end(p, refused)
	case c.room.HoldsJobs() && (r.inside || t.State == client.Done):
		c.noteTurn(ctx, p)
		c.end(p, served)
	case r.inside || t.Pass != "":
		p.inside = period{time.Now(), time.Now()}
		c.noteTurn(ctx, p)
		if p.fate = served; p.reseller > 0 {
			c.sharePass(ctx, p)
		}
		c.after(c.stack.shop.pause(p.part), c.near, p, c.shop)
	case t.State.Final():
		c.end(p, map[client.State]fate{client.Cancelled: cancelled, client.Failed: failed, client.Expired: expired, client.Done: expired}[t.State])
	default:
		c.wait(p, t)
	}
}

func (c *crowd) noteEstimate(p *person, t *client.Ticket) {
	p.drawn = p.drawn || t.Reason == client.ReasonEarly
	p.noteEstimate(t, time.Now(), c.stack.start.Add(c.warm()), c.room.Rate.PerSecond())
}

func (c *crowd) wait(p *person, t *client.Ticket) {
	c.noteEstimate(p, t)
	if pause := seconds(t.PollAfterSeconds); p.quits.IsZero() || time.Until(p.quits) > pause {
		if p.socket && c.takeSocket() {
			c.after(0, c.longLived, p, c.listen)
			return
		}
		actions := c.far
		if pause <= 2*time.Second {
			actions = c.near
		}
		c.after(pause, actions, p, c.poll)
		return
	}
	quits := p.quits
	switch p.quits = (time.Time{}); p.kind {
	case cancelling:
		c.after(time.Until(quits), c.far, p, c.cancel)
	case sleeping:
		if !c.room.HoldsJobs() { // a job keeps its place whoever watches
			p.maybeAbsent, p.fate = true, asleep
		}
		c.after(seconds(t.PollAfterSeconds)+min(3*c.room.AbsentAfter.Std(), c.room.Hold.Std()/2), c.far, p, c.poll)
	default:
		c.end(p, vanished)
	}
}

// noteSilence marks a visitor who may have been taken for absent, or have missed a turn.
func (c *crowd) noteSilence(p *person, t *client.Ticket) {
	if c.room.HoldsJobs() || !p.ticketed {
		return
	}
	silence, late := time.Since(p.asked), time.Since(p.scheduled)
	nearFront := t == nil || float64(t.Position) < 5+c.room.Rate.PerSecond()
	if late > c.room.AbsentAfter.Std()/2 || silence > c.room.ClaimWithin.Std() && nearFront {
		p.maybeAbsent = true
	}
	if p.kind == reloading && silence > c.room.Hold.Std() {
		c.count(func(t *tally) { t.Unsure++ })
	}
}

// noteTurn asks the room when a person's turn was given, since they only learn of it at their next poll.
func (c *crowd) noteTurn(ctx context.Context, p *person) {
	for _, cookie := range p.cookies {
		if claims, err := c.stack.queue.Passes().Verify(cookie.value, c.Room, time.Now()); err == nil {
			p.id, _ = uuid.Parse(claims.Ticket)
		}
	}
	// A job that the gate passed straight on leaves no record, and so goes unjudged.
	if record, err := c.stack.room.Lookup(ctx, queue.CodeOf(p.id)); err == nil {
		p.turn = record.AdmittedAt
	}
}

// shop loads the next page of a visit.
func (c *crowd) shop(ctx context.Context, p *person) error {
	sent := time.Now()
	const margin = 0.9
	if sent.Sub(p.asked).Seconds() > margin*c.room.Session.Std().Seconds() ||
		sent.Sub(p.turn).Seconds() > margin*c.room.MaxVisit.Std().Seconds() {
		c.end(p, served) // the visit has run out, and another page would begin a new one
		return nil
	}
	r, err := c.browse(ctx, p, p.pages == 1)
	if err != nil {
		return err
	}
	if r.inside || p.pages == 1 && r.ticket != nil && r.ticket.State == client.Done {
		p.asked, p.inside.to = sent, sent
	} else {
		c.count(func(t *tally) { t.Unsure++ })
	}
	if p.pages--; p.pages > 0 && r.inside {
		c.after(c.stack.shop.pause(p.part), c.near, p, c.shop)
		return nil
	}
	c.bought.Add(1)
	c.end(p, served)
	return nil
}
