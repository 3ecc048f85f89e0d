package gate

import (
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/google/uuid"

	"admit/client"
	"admit/internal/config"
	"admit/internal/queue"
)

const (
	// enterPath is where a newcomer brings their first cookie back. A redirect to the
	// page that they asked for would go round for ever for a client that keeps none.
	enterPath = config.GatePrefix + "enter"
	// maxEnterURL keeps a redirect well within the request line that proxies accept.
	maxEnterURL = 4000

	// For longLineLasts after a join at position longLine or beyond, a free turn is too unlikely to ask for.
	longLine      = 100
	longLineLasts = time.Second
)

// admitNewcomer deals with a newcomer, who may be a client that keeps no cookies. They get a turn
// if one is free, which lapses unless the pass comes back. Otherwise they get an offer of a place.
func (room *room) admitNewcomer(r *request, v *verdict, c *credentials, now time.Time) {
	invite := room.invitation(r, now)
	if invite == nil && room.Settings().RequireToken {
		v.refuse(heldBack, tokenNeeded())
		return
	}
	join := room.joinAs(r, invite, uuid.New())
	if err := room.gate.guard(r, v, room.Room, join); err != nil {
		room.turnAway(r, v, err)
		return
	}
	// An account has one ticket however often it asks, so it needs no cookie to be given a place.
	// Nor does a form of this site's own, whose page cannot be asked for twice.
	join.IfFree = join.Subject == "" && (r.safe() || !r.wantsPage() || r.ownReferrer() == "")
	if !join.IfFree || now.UnixNano() >= room.longLineUntil.Load() {
		ticket, err := room.Join(r.Context(), join)
		if refused, ok := errors.AsType[*queue.Refusal](err); !ok || refused.Cause != queue.Busy {
			room.answer(r, v, c, place{ticket: join.ID, stage: stageFor(invite)}, ticket, err)
			return
		}
	}
	v.setCookie(r, room.gate.nextOffer(), room.writePlace(place{ticket: join.ID, stage: offered}), room.placeLife(now))
	if next := enterURL(room.Name, local(r.target), r.unsent); r.takesRedirect() && len(next) <= maxEnterURL {
		v.refuse(heldBack, redirect(next))
	} else {
		v.refuse(heldBack, offer())
	}
}

func enterURL(room, to string, unsent bool) string {
	next := enterPath + "?room=" + room + "&to=" + url.QueryEscape(to)
	if unsent {
		return next + "&unsent=1"
	}
	return next
}

// noteLongLine notes that no turn is free. A newcomer's first request then needs no call to Redis, which halves the calls of a rush.
func (room *room) noteLongLine(joined *queue.Ticket, now time.Time) {
	if joined.Position >= longLine || joined.Reason == client.ReasonEarly {
		room.longLineUntil.Store(now.Add(longLineLasts).UnixNano())
	}
}

// enter answers as the page that a newcomer was going to would, and sends them on to it if they may go in.
func (g *Gate) enter(w http.ResponseWriter, in *http.Request) error {
	query := in.URL.Query()
	room, err := g.room(query.Get("room"))
	if err != nil {
		return err
	}
	r := direct(in, g.site.Load())
	r.target, r.cookieSent, r.unsent = local(query.Get("to")), !query.Has("new"), query.Has("unsent")
	if code := query.Get(config.CodeParameter); code != "" { // from the page's form
		r.target = withParameter(r.target, config.CodeParameter, code)
	}
	var v verdict
	room.admit(&r, &v, false, 0)
	// A page keeps its referrer through a reload only at its own address, so one from another site waits there.
	if v.refusal == nil || v.refusal.Ticket != nil && r.Referer() != "" && r.ownReferrer() == "" && !r.unsent {
		v.refusal = redirect(r.target)
	} else {
		g.counts[v.outcome].Add(1)
	}
	v.refusal.Page.ReturnURL = r.target
	g.write(w, &r, &v, sameStatus)
	return nil
}
