package gate

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"admit/internal/config"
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
func (r *request) hideOpenToken(v *verdict) {
	if !r.linksToken() || !r.wantsPage() {
		return
	}
	now := time.Now()
	r.moveToken(v, v.outcome, now, func(token string) *invitation {
		if found, err := r.site.parseToken(token, now); err == nil {
			return found
		}
		return nil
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
	if s.TokenSecret != "" {
		_, target = cutParameter(target, tokenName)
	}
	_, target = cutParameter(target, config.CodeParameter)
	return target
}

// cutParameter returns a parameter of a target's query, and the target without it.
func cutParameter(target, name string) (value, rest string) {
	if !strings.Contains(target, name) {
		return "", target
	}
	path, query, _ := strings.Cut(target, "?")
	others := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		escaped, ok := strings.CutPrefix(pair, name+"=")
		if ok {
			value, _ = url.QueryUnescape(escaped)
		}
		return ok
	})
	return value, strings.TrimSuffix(path+"?"+strings.Join(others, "&"), "?")
}

// withParameter adds a parameter to a target's query.
func withParameter(target, name, value string) string {
	separator := "?"
	if strings.Contains(target, "?") {
		separator = "&"
	}
	return target + separator + name + "=" + url.QueryEscape(value)
}
