package gate

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"admit/internal/budget"
	"admit/internal/config"
	"admit/internal/gate/route"
	"admit/internal/httpx"
	"admit/internal/visits"
)

// verdict is what is to be done with a request.
type verdict struct {
	outcome outcome
	// refusal is nil if the request may go on.
	refusal *refusal
	// header and cookies go on the answer, whoever gives it. The cookie that matters most is the first.
	header  http.Header
	cookies []string

	// private says that not everyone would be let through, and file that the answer must be no page.
	private, file bool

	// room is the visitors' room that let the request in, and visit is nil unless it did so for a turn, or in its grace.
	room  *room
	visit *visits.Visit
	// hadPass says that the visit did not begin with this request.
	hadPass bool
	// finish says that this request is the last of the visit, and sells how much it takes off the stock.
	finish bool
	sells  int
	// job is the route of a request that has a job room still before it.
	job *config.Route
}

// decide takes a request through its routes: their limits, their rooms for visitors, and the limits that count by visit.
func (g *Gate) decide(r *request, v *verdict) {
	var few [4]route.Match
	matches, err := r.routes(few[:0])
	switch {
	case errors.Is(err, route.ErrTooLong):
		v.refuse(failed, &refusal{Problem: problem(http.StatusRequestURITooLong, err.Error())})
	case err != nil:
		v.refuse(failed, &refusal{Problem: problem(http.StatusBadRequest, err.Error())})
	}
	// A preflight has no credentials. It must spend nothing, and the origin would run a whole page for it.
	if r.isPreflight() && r.site.cors != nil && r.site.cors.OriginAllowed(r.Request) && !r.statusMatters &&
		slices.ContainsFunc(matches, func(m route.Match) bool { return !m.Bypass }) {
		v.refuse(passed, &refusal{Problem: problem(http.StatusNoContent, "")})
	}
	if v.refusal == nil {
		g.hideOpenToken(r, matches, v) // before the limits, or its redirect would be charged too
	}
	g.limits(r, matches, v, false)
	for i, m := range matches {
		v.private, v.file = v.private || m.ByCaller() || len(m.Query) > 0, v.file || len(m.Suffix) > 0
		repeated := slices.ContainsFunc(matches[:i], func(o route.Match) bool { return slices.Equal(o.Rooms, m.Rooms) })
		if v.refusal == nil && len(m.Rooms) > 0 && !repeated && (v.room == nil || !slices.Contains(m.Rooms, v.room.Name)) {
			g.enterRooms(r, m.Route, matches, v)
		}
	}
	g.limits(r, matches, v, true)
	// Outside all routes, a plain client's GET may be a page too.
	if v.refusal == nil && r.Header["Cookie"] != nil && !r.isPrefetch() && (r.wantsPage() || len(matches) == 0 && r.takesRedirect()) {
		g.renewOtherVisits(r, v)
	}
}

func (g *Gate) enterRooms(r *request, rt *config.Route, matches []route.Match, v *verdict) {
	rooms := make([]*room, 0, 4)
	for _, name := range rt.Rooms {
		room, err := g.room(name)
		if err != nil {
			v.refuse(failed, unavailable())
			return
		}
		rooms = append(rooms, room)
	}
	switch {
	case !rooms[0].Settings().HoldsJobs():
		if rt.Path != "/" || !g.wellKnown.decide(r, v) {
			admitToAny(rooms, r, v, matches)
			v.private = v.private || v.visit != nil
		}
	case v.job == nil:
		v.job = rt
	default:
		v.refuse(failed, &refusal{Problem: problem(http.StatusBadRequest, "the path can be read as that of two job rooms")})
	}
}

// conclude counts the purchase of a request that has been let through, and ends its visit, as far as each is called for.
func (v *verdict) conclude(ctx context.Context, sold, finish bool) {
	if v.visit == nil {
		return
	}
	if sold && v.sells > 0 {
		v.room.visits.Sell(ctx, v.visit, v.sells)
	}
	if finish && v.outcome == admitted {
		v.room.visits.Finish(ctx, v.visit, v.room.Now())
	}
}

// rank is that of a request that may go to the origin.
func (v *verdict) rank() budget.Rank {
	if v.outcome == admitted || v.outcome == graced {
		return budget.Inside
	}
	return budget.Bypass
}

func (v *verdict) refuse(why outcome, with *refusal) { v.outcome, v.refusal = why, with }

// fallBack answers with the route's fallback, if it has one.
func (v *verdict) fallBack(rt *config.Route) {
	if rt.Fallback != nil {
		v.outcome, v.refusal.Fallback = fellBack, route.Name(rt)
	}
}

func (v *verdict) headers() http.Header {
	if v.header == nil {
		v.header = http.Header{}
	}
	return v.header
}

// decorate adds the verdict's part to the headers of an answer. If the origin has limit fields of its own, none is mixed with them.
func (v *verdict) decorate(h http.Header) {
	limits := v.header != nil && slices.ContainsFunc(httpx.LimitHeaders[:], func(name string) bool { return h[name] != nil })
	for name, values := range v.header {
		if name == "Link" || h[name] == nil && (!limits || !slices.Contains(httpx.LimitHeaders[:], name)) {
			h[name] = append(h[name], values...)
		}
	}
	if len(v.cookies) > 0 {
		h["Set-Cookie"] = append(h["Set-Cookie"], v.cookies...)
	}
	if len(v.cookies) > 0 || v.header[passHeader] != nil {
		neverStore(h)
	} else if v.private {
		keepPrivate(h)
	}
}
