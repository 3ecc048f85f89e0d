package gate

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"admit/internal/config"
	"admit/internal/queue"
	"admit/pass"
)

// The shop's token arrives as a query parameter or a cookie named tokenName, or in tokenHeader.
const (
	tokenName   = "admit_token"
	tokenHeader = "Admit-Token"
)

// invitation is a token that the shop has signed for one room. Its subject is an account.
type invitation struct {
	jwt.RegisteredClaims
	Lane string `json:"lane"`
}

// invitation returns the first good token that the request carries, or nil.
func (room *room) invitation(r *request, now time.Time) *invitation {
	if r.site.TokenSecret == "" {
		return nil
	}
	linked, _ := cutToken(r.target)
	for _, token := range []string{linked, header(r.Header, tokenHeader), r.read(config.Source{Cookie: tokenName})} {
		if found := room.readInvitation(r, token, now); found != nil {
			return found
		}
	}
	return nil
}

func (room *room) readInvitation(r *request, token string, now time.Time) *invitation {
	if token == "" || len(token) > pass.MaxLength {
		return nil
	}
	var found invitation
	_, err := jwt.ParseWithClaims(token, &found,
		func(*jwt.Token) (any, error) { return []byte(r.site.TokenSecret.Reveal()), nil },
		jwt.WithValidMethods([]string{"HS256"}), jwt.WithAudience(room.Name), jwt.WithExpirationRequired(),
		jwt.WithTimeFunc(func() time.Time { return now }))
	if err != nil || len(found.Subject) > queue.MaxSubjectLength {
		room.gate.Log.Debug("a shop token was refused", "room", room.Name, "error", err)
		return nil
	}
	if _, known := room.Settings().Lanes[found.Lane]; !known && found.Lane != "" && found.Lane != config.DefaultLane {
		room.gate.warn("a shop token names a lane that the room lacks, and gets the default", "room", room.Name, "lane", found.Lane)
		found.Lane = ""
	}
	return &found
}

// outranks reports whether the invitation is worth giving up an ordinary place for.
func (i *invitation) outranks() bool { return i != nil && i.Lane != "" && i.Lane != config.DefaultLane }

// hideToken moves a token from the address bar to a cookie, so that it is not passed on with the link.
// It reports whether it has answered the request.
func (room *room) hideToken(r *request, v *verdict, now time.Time) bool {
	if r.site.TokenSecret == "" {
		return false
	}
	token, target := cutToken(r.target)
	if token == "" || !r.safe() || !r.wantsPage() {
		return false
	}
	if found := room.readInvitation(r, token, now); found != nil {
		v.setCookie(r, tokenName, token, found.ExpiresAt.Sub(now))
	}
	v.refuse(held, redirect(local(target)))
	return true
}

// cutToken returns the token in a target's query, and the target without it.
func cutToken(target string) (token, rest string) {
	if !strings.Contains(target, tokenName+"=") {
		return "", target
	}
	path, query, _ := strings.Cut(target, "?")
	others := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		value, ok := strings.CutPrefix(pair, tokenName+"=")
		if ok {
			token, _ = url.QueryUnescape(value)
		}
		return ok
	})
	return token, strings.TrimSuffix(path+"?"+strings.Join(others, "&"), "?")
}
