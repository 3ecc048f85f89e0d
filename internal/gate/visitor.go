package gate

import (
	"errors"
	"net/http"
	"time"

	"github.com/google/uuid"

	"admit/client"
	"admit/internal/budget"
	"admit/internal/httpx"
	"admit/internal/page"
	"admit/internal/queue"
	"admit/internal/store"
	"admit/internal/visits"
)

// maxOutage is the longest outage that a pass's cookie outlasts.
const maxOutage = 6 * time.Hour

// admit lets a visitor's request in, or says why not. finish and sells are its route's.
func (room *room) admit(r *request, v *verdict, finish bool, sells int) {
	observing, ends := room.Settings().Observe, finish || sells > 0
	switch now := room.Now(); {
	case room.Blocks(r.from()):
		room.turnAway(r, v, queue.ErrBlocked)
	case observing || !room.takeCode(r, v, now) && !room.hideToken(r, v, now):
		room.check(r, v, finish, ends, now)
	}
	if observing && v.refusal != nil {
		v.outcome, v.refusal, v.room, v.visit = observed, nil, room, nil
	}
	if v.refusal != nil {
		room.addPageDetails(r, v.refusal)
	}
	if v.refusal == nil && ends && !r.isRobot() {
		v.finish = finish && v.outcome == admitted
		if v.hadPass || !r.safe() { // whoever only loads a receipt on a new turn has bought nothing
			v.sells = sells
		}
	}
}

// check acts on what a request shows.
func (room *room) check(r *request, v *verdict, finish, ends bool, now time.Time) {
	c := room.credentials(r, now)
	var nonVisit *refusal
	if c.visit == nil && (c.place.ticket == uuid.Nil || r.isPrefetch()) {
		nonVisit = r.nonVisit()
	}
	switch {
	case ends && r.isPrefetch() && (c.visit != nil || c.lapsed != nil):
		v.refuse(heldBack, notPrefetched())
	case c.visit != nil:
		v.outcome, v.room, v.visit, v.hadPass = admitted, room, c.visit, true
		room.renew(r, v, &c, now)
	case room.inGrace(r, &c, finish, now):
		v.outcome, v.room, v.visit, v.hadPass = graced, room, c.lapsed, true
		if !r.safe() {
			room.allowReceipt(r, v, now)
		}
	case c.elsewhere && c.place.ticket == uuid.Nil:
		room.turnAway(r, v, queue.ErrElsewhere)
	case nonVisit != nil:
		v.refuse(heldBack, nonVisit)
	case room.Settings().Observe && room.down.Load():
		v.refuse(failed, unavailable())
	case !budget.Claim(r.Context(), c.rank()):
		v.refuse(failed, overloaded())
	case c.place.ticket != uuid.Nil:
		room.resume(r, v, &c, now)
	case r.cookieSent:
		v.refuse(heldBack, cookiesOff())
	default:
		room.admitNewcomer(r, v, &c, now)
	}
	c.dropUnusedOffers(r, v)
}

// rank is that of a request that has no pass.
func (c *credentials) rank() budget.Rank {
	if c.place.ticket != uuid.Nil && c.place.stage != offered {
		return budget.Waiting
	}
	return budget.Newcomer
}

// renew gives the holder of a pass a newer one, if it would expire too soon.
func (room *room) renew(r *request, v *verdict, c *credentials, now time.Time) {
	// A cookie must outlast the slot. An app has been told to renew its pass half way, and is given that long.
	need := room.Settings().Session.Std()
	if c.cookie == "" {
		need /= 2
	}
	switch newest := room.visits.Renew(c.visit, need, now); {
	case newest == c.visit && !isOffer(c.cookie):
	case c.cookie == "":
		v.headers().Set(passHeader, newest.Token)
	default:
		c.keep(r, v, room, newest.Token, passLife(r, newest, now))
	}
}

// resume deals with the holder of a place, whose ticket may be not made yet, waiting, admitted or gone.
func (room *room) resume(r *request, v *verdict, c *credentials, now time.Time) {
	invite, id := room.invitation(r, now), c.place.ticket
	if c.place.stage != offered {
		ticket, err := room.ReadFrom(r.Context(), queue.Use{Ticket: id, From: r.from()}, true)
		gone := errors.Is(err, queue.ErrNotFound) || err == nil && ticket.State.Final()
		if !gone && (err != nil || !room.improves(invite, c.place, ticket, now)) {
			room.answer(r, v, c, c.place, ticket, err)
			return
		}
		if c.place.stage == queued && invite.outranks() {
			id = room.DeriveID("upgrade", id.String()) // the same for every tab
		}
	}
	if invite == nil && room.Settings().RequireToken {
		v.refuse(heldBack, tokenNeeded())
		return
	}
	join := room.joinAs(r, invite, id)
	join.Claim = true
	ticket, err := room.Join(r.Context(), join)
	if err == nil {
		room.noteLongLine(ticket, now)
		if join.ID != c.place.ticket {
			room.visits.EndLater(queue.Use{Ticket: c.place.ticket, From: r.from()})
		}
	}
	room.answer(r, v, c, place{ticket: join.ID, stage: stageFor(invite)}, ticket, err)
}

// improves reports whether an invitation is worth giving up a place for: it has a lane, or gets a visitor from a crowded address into the draw.
func (room *room) improves(invite *invitation, at place, ticket *queue.Ticket, now time.Time) bool {
	if invite == nil || ticket.State != client.Waiting || invite.Subject != "" && room.accountID(invite) == at.ticket {
		return false
	}
	return invite.outranks() && (at.stage == queued || invite.holder != "") ||
		invite.Subject != "" && ticket.Crowded && now.Before(room.Settings().OpensAt)
}

func (room *room) accountID(invite *invitation) uuid.UUID {
	return room.DeriveID("account", invite.Subject)
}

// joinAs returns the join that an invitation, which may be nil, allows. Its id is the given one unless it names an account.
func (room *room) joinAs(r *request, invite *invitation, id uuid.UUID) queue.Join {
	join := queue.Join{ID: id, Again: true, From: r.from()}
	if invite != nil {
		join.Lane, join.Subject, join.Holder = invite.Lane, invite.Subject, invite.holder
	}
	if join.Subject != "" {
		join.ID = room.accountID(invite)
		// An account that left its turns unclaimed would return to the head of the line after each. But a link may only be previewed.
		linked, _ := cutParameter(r.target, tokenName)
		join.Claim = linked == "" || !r.safe()
	}
	return join
}

func stageFor(invite *invitation) stage {
	if invite != nil {
		return invited
	}
	return queued
}

// answer turns what the room said of a place into the verdict.
func (room *room) answer(r *request, v *verdict, c *credentials, at place, ticket *queue.Ticket, err error) {
	if err != nil {
		room.turnAway(r, v, err)
		return
	}
	now := room.Now()
	if ticket.State != client.Admitted {
		if at.start == 0 {
			at.start = ticket.Shown
		}
		// The cookie of a visit that has just ended is left alone, in case a form is about to be sent.
		if c.lapsed != nil && isOffer(c.cookie) && room.visits.InGrace(r.Context(), c.lapsed, r.from(), false, now) {
			v.setCookie(r, c.cookie, room.writePlace(at), room.placeLife(now))
		} else if at != c.place || isOffer(c.cookie) {
			c.keep(r, v, room, room.writePlace(at), room.placeLife(now))
		}
		v.refuse(heldBack, room.waiting(ticket, at.start))
		return
	}
	claimed := c.place.ticket != uuid.Nil
	visit, err := room.visits.Begin(ticket, r.from(), claimed, now)
	if err != nil {
		room.turnAway(r, v, err)
		return
	}
	v.outcome, v.room, v.visit = admitted, room, visit
	if life := passLife(r, visit, now); claimed {
		c.keep(r, v, room, visit.Token, life)
	} else {
		v.setCookie(r, room.gate.nextOffer(), visit.Token, life)
		// A browser is asked to bring the pass back at once, or it would lose its slot while its owner reads the first page.
		if r.wantsPage() {
			v.headers().Add("Link", "<"+room.path("claim")+">; rel=preload; as=image; nopush")
		}
	}
}

// turnAway refuses a visitor who got no ticket.
func (room *room) turnAway(r *request, v *verdict, err error) {
	refused, ok := errors.AsType[*queue.Refusal](err)
	guard, guarded := errors.AsType[*client.Problem](err)
	switch {
	case guarded && guard.Status == http.StatusTooManyRequests:
		v.refuse(limited, &refusal{Problem: guard, Page: page.Status{State: page.Limited}})
	case !ok:
		room.gate.warn("a visitor could not be given a ticket", "room", room.Name, "error", err)
		f := unavailable()
		f.Problem.Detail = store.Cause(err)
		v.refuse(failed, f)
	case refused.Cause == queue.CodeUsed:
		v.setCookie(r, codeCookie+room.Name, "", 0)
		v.refuse(heldBack, codeRefused(page.CodeUsed, httpx.ProblemOf(refused).Detail, local(r.target)))
	default:
		v.refuse(heldBack, joinRefused(refused, room.Settings().Message))
	}
}

// passLife is how long a pass's cookie must last. An expired pass still counts during the grace, and after an outage.
func passLife(r *request, visit *visits.Visit, now time.Time) time.Duration {
	return visit.Expires.Sub(now) + max(r.site.Grace.Std(), maxOutage)
}

// placeLife is how long a place's cookie must last, since a page that has a socket does not renew it.
func (room *room) placeLife(now time.Time) time.Duration {
	settings := room.Settings()
	return settings.ExpireAfter.Std() + max(0, settings.OpensAt.Sub(now))
}
