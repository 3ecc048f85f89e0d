package gate

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"admit/internal/config"
	"admit/internal/gate/route"
	"admit/pass"
)

// hideToken takes a token out of a link to the room, so that it is not passed on with the link,
// and so that a preview of the link spends no visit of an account.
// It reports whether it has answered the request.
func (room *room) hideToken(r *request, v *verdict, now time.Time) bool {
	return r.linksToken() && (r.wantsPage() || room.Settings().VisitsPerAccount > 0) &&
		r.moveToken(v, heldBack, now, func(token string) *invitation { return room.readInvitation(r, token, now) })
}

// hideOpenToken does the same for a page that no room holds back, whose scripts and Referer would show the token to others.
func (g *Gate) hideOpenToken(r *request, matches []route.Match, v *verdict) {
	if !r.linksToken() || !r.wantsPage() || r.onlyForbids() || slices.ContainsFunc(matches, g.holdsBack) {
		return
	}
	now := time.Now()
	r.moveToken(v, passed, now, func(token string) *invitation {
		if found, err := r.site.parseToken(token, now); err == nil && r.site.hasRoomFor(found) {
			return found
		}
		return nil
	})
}

// holdsBack reports whether a route has a room that does more than observe.
func (g *Gate) holdsBack(m route.Match) bool {
	return slices.ContainsFunc(m.Rooms, func(name string) bool {
		room, err := g.room(name)
		return err != nil || !room.Settings().Observe
	})
}

// linksToken reports whether the request may have a token in its address, and can be sent to another.
func (r *request) linksToken() bool {
	return r.site.TokenSecret != "" && r.safe() && strings.Contains(r.target, tokenName)
}

// moveToken moves a token from the address to a cookie by a redirect, and reports whether there was one.
// read returns nil for a token that is not good.
func (r *request) moveToken(v *verdict, counted outcome, now time.Time, read func(string) *invitation) bool {
	token, target := cutParameter(r.target, tokenName)
	if token == "" {
		return false
	}
	if found := read(token); found != nil {
		v.setCookie(r, tokenName, token, found.ExpiresAt.Sub(now))
	} else if read(r.read(config.Source{Cookie: tokenName})) == nil && len(token) <= pass.MaxLength {
		v.setCookie(r, tokenName, url.QueryEscape(token), refusedTokenLife) // so that the next page can say what is wrong with it
	}
	v.refuse(counted, redirect(local(target)))
	return true
}

// withoutInvitation returns an address as an origin or an upstream may log it: with no token and no access code.
func (s *site) withoutInvitation(target string) string {
	_, target = cutParameter(s.withoutToken(target), config.CodeParameter)
	return target
}

func (s *site) withoutToken(target string) string {
	if s.TokenSecret != "" {
		_, target = cutParameter(target, tokenName)
	}
	return target
}

// cutParameter returns a parameter of a target's query, and the target without it.
func cutParameter(target, name string) (value, rest string) {
	path, query, _ := strings.Cut(target, "?")
	if !strings.Contains(query, name) {
		return "", target
	}
	others := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		escaped, ok := strings.CutPrefix(pair, name+"=")
		if ok {
			value, _ = url.QueryUnescape(escaped)
		}
		return ok
	})
	if len(others) == 0 {
		return value, path
	}
	return value, path + "?" + strings.Join(others, "&")
}

// withParameter adds a parameter to a target's query.
func withParameter(target, name, value string) string {
	separator := "?"
	if strings.Contains(target, "?") {
		separator = "&"
	}
	return target + separator + name + "=" + url.QueryEscape(value)
}
