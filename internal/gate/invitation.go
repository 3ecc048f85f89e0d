package gate

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"admit/internal/config"
	"admit/internal/page"
	"admit/internal/queue"
	"admit/pass"
)

// The shop's token arrives as a query parameter or a cookie named tokenName, or in tokenHeader.
const (
	tokenName   = "admit_token"
	tokenHeader = "Admit-Token"
)

// clockLeeway is how far ahead the shop's clock may be.
const clockLeeway = time.Minute

const refusedTokenLife = 5 * time.Minute

// invitation is a token that the shop has signed for one room, or an access code. Its subject is an account.
type invitation struct {
	jwt.RegisteredClaims
	Lane string `json:"lane"`
	// holder names the browser that has an access code.
	holder string
}

// invitation returns the request's access code or its first good token, or nil.
func (room *room) invitation(r *request, now time.Time) *invitation {
	// While the room is open to all ahead of its draw, a code is kept for the draw.
	if found := room.cookieCode(r); found != nil && (room.Settings().RequireToken || !room.Settings().IsOpenBeforeDraw(now)) {
		return found
	}
	if r.site.TokenSecret == "" {
		return nil
	}
	linked, _ := cutParameter(r.target, tokenName)
	for _, token := range []string{linked, header(r.Header, tokenHeader), r.read(config.Source{Cookie: tokenName})} {
		if found := room.readInvitation(r, token, now); found != nil {
			r.notice = ""
			return found
		}
	}
	return nil
}

// readInvitation returns nil for a token that is not good, and notes why in the request.
func (room *room) readInvitation(r *request, token string, now time.Time) *invitation {
	if token == "" || len(token) > pass.MaxLength {
		return nil
	}
	var found invitation
	_, err := jwt.ParseWithClaims(token, &found,
		func(*jwt.Token) (any, error) { return []byte(r.site.TokenSecret.Reveal()), nil },
		jwt.WithValidMethods([]string{"HS256"}), jwt.WithAudience(room.Name), jwt.WithExpirationRequired(),
		jwt.WithTimeFunc(func() time.Time { return now }), jwt.WithLeeway(clockLeeway))
	switch {
	case errors.Is(err, jwt.ErrTokenExpired), err == nil && !now.Before(found.ExpiresAt.Time):
		r.notice, err = page.TokenExpired, jwt.ErrTokenExpired
	case errors.Is(err, jwt.ErrTokenNotValidYet):
		r.notice = page.TokenEarly
	case errors.Is(err, jwt.ErrTokenInvalidAudience) && slices.ContainsFunc(found.Audience, func(name string) bool { return r.site.file.Rooms[name] != nil }):
		return nil // it is another room's
	case err != nil:
		r.notice = page.TokenInvalid
	case len(found.Subject) > queue.MaxSubjectLength:
		r.notice, err = page.TokenInvalid, errors.New("its sub is too long")
	default:
		found.Lane = room.knownLane(found.Lane)
		return &found
	}
	room.gate.warn("a shop token was refused", "room", room.Name, "error", err)
	return nil
}

// knownLane returns an invitation's lane if the room has it, and otherwise the default.
func (room *room) knownLane(lane string) string {
	if _, known := room.Settings().Lanes[lane]; !known && lane != "" && lane != config.DefaultLane {
		room.gate.warn("an invitation names a lane that the room lacks, and gets the default", "room", room.Name, "lane", lane)
		return ""
	}
	return lane
}

// outranks reports whether the invitation is worth giving up an ordinary place for.
func (i *invitation) outranks() bool { return i != nil && i.Lane != "" && i.Lane != config.DefaultLane }

// hideToken moves a token from the address bar to a cookie, so that it is not passed on with the link,
// and so that a preview of the link spends no visit of an account.
// It reports whether it has answered the request.
func (room *room) hideToken(r *request, v *verdict, now time.Time) bool {
	if r.site.TokenSecret == "" {
		return false
	}
	token, target := cutParameter(r.target, tokenName)
	if token == "" || !r.safe() || !r.wantsPage() && room.Settings().VisitsPerAccount == 0 {
		return false
	}
	if found := room.readInvitation(r, token, now); found != nil {
		v.setCookie(r, tokenName, token, found.ExpiresAt.Sub(now))
	} else if room.readInvitation(r, r.read(config.Source{Cookie: tokenName}), now) == nil && len(token) <= pass.MaxLength {
		v.setCookie(r, tokenName, url.QueryEscape(token), refusedTokenLife) // so that the next page can say what is wrong with it
	}
	v.refuse(heldBack, redirect(local(target)))
	return true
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
