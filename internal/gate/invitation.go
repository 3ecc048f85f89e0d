package gate

import (
	"errors"
	"slices"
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

var errNoToken = errors.New("there is no token")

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
	found, err := r.site.parseToken(token, now, jwt.WithAudience(room.Name))
	switch {
	case errors.Is(err, errNoToken):
		return nil
	case errors.Is(err, jwt.ErrTokenExpired):
		r.notice, err = page.TokenExpired, jwt.ErrTokenExpired
	case errors.Is(err, jwt.ErrTokenNotValidYet):
		r.notice = page.TokenEarly
	case errors.Is(err, jwt.ErrTokenInvalidAudience) && r.site.hasRoomFor(found):
		return nil // it is another room's
	case err != nil:
		r.notice = page.TokenInvalid
	case len(found.Subject) > queue.MaxSubjectLength:
		r.notice, err = page.TokenInvalid, errors.New("its sub is too long")
	default:
		found.Lane = room.knownLane(found.Lane)
		return found
	}
	room.gate.warn("a shop token was refused", "room", room.Name, "error", err)
	return nil
}

// parseToken verifies a token of the shop's. With an error, it returns what claims it could read.
func (s *site) parseToken(token string, now time.Time, options ...jwt.ParserOption) (*invitation, error) {
	if token == "" || len(token) > pass.MaxLength {
		return nil, errNoToken
	}
	var found invitation
	_, err := jwt.ParseWithClaims(token, &found,
		func(*jwt.Token) (any, error) { return []byte(s.TokenSecret.Reveal()), nil },
		append(options, jwt.WithValidMethods([]string{"HS256"}), jwt.WithExpirationRequired(),
			jwt.WithTimeFunc(func() time.Time { return now }), jwt.WithLeeway(clockLeeway))...)
	if err == nil && !now.Before(found.ExpiresAt.Time) { // the leeway is not for the expiry
		err = jwt.ErrTokenExpired
	}
	return &found, err
}

func (s *site) hasRoomFor(i *invitation) bool {
	return slices.ContainsFunc(i.Audience, func(name string) bool { return s.file.Rooms[name] != nil })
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
