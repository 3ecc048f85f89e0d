// Package pass signs and verifies the token that an admitted visitor shows.
//
// A pass is an EdDSA JWT whose audience is the room. A backend verifies one
// against the keys at /.well-known/jwks.json, with [JWKS.Verify] or with any
// JWT library. The package does no I/O.
package pass

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// Issuer is the iss claim of every pass.
const Issuer = "admit"

// MaxLength is the size of the longest token that is looked at.
const MaxLength = 2048

var (
	// ErrInvalid is returned for a token that is malformed, forged or meant for another room.
	ErrInvalid = errors.New("the pass is not valid")
	// ErrUnknownKey is an ErrInvalid that fetching the keys again may cure.
	ErrUnknownKey = fmt.Errorf("%w: its key is unknown", ErrInvalid)
	// ErrExpired is returned, with the claims, for a pass whose only fault is its age.
	ErrExpired = errors.New("the pass has expired")
)

// Claims is what a pass says.
type Claims struct {
	// Ticket is the visitor's ticket id. It can renew or end the visit, so it travels
	// encrypted and only [Keys.Verify] fills it in: an old pass in a log is worthless.
	Ticket string
	// Visit is the sub claim: one opaque name for all the passes of a ticket. Sign ignores it.
	Visit string
	// Room is the aud claim.
	Room string
	// Epoch is the room's generation, which a reset raises.
	Epoch int64
	// Admitted is when the visit began, to the second.
	Admitted time.Time
	// Expires is the exp claim. Sign rounds it up to the second, and caps it at one [KeyPeriod] from now.
	Expires time.Time
}

// payload is Claims as the token spells it.
type payload struct {
	jwt.RegisteredClaims
	// Audience hides the embedded field, which would be written as a list.
	Audience string `json:"aud"`
	Epoch    int64  `json:"epoch"`
	Admitted int64  `json:"admitted_at"`
}

// parser leaves the claims to verify, which takes the time as a parameter.
var parser = jwt.NewParser(
	jwt.WithValidMethods([]string{jwt.SigningMethodEdDSA.Alg()}),
	jwt.WithStrictDecoding(),
	jwt.WithoutClaimsValidation(),
)

// verify checks a token against the key that find returns for its kid, which is nil if there is none.
func verify(token, room string, now time.Time, find func(kid string) ed25519.PublicKey) (Claims, error) {
	if len(token) > MaxLength {
		return Claims{}, fmt.Errorf("%w: it is longer than %d bytes", ErrInvalid, MaxLength)
	}
	var p payload
	_, err := parser.ParseWithClaims(token, &p, func(t *jwt.Token) (any, error) {
		if p.Audience != room { // known before the signature is checked, which is the costly part
			return nil, errors.New("it is for another room")
		}
		kid, _ := t.Header["kid"].(string)
		if key := find(kid); key != nil {
			return key, nil
		}
		return nil, ErrUnknownKey
	})
	switch {
	case errors.Is(err, ErrUnknownKey):
		return Claims{}, ErrUnknownKey
	case err != nil:
		return Claims{}, fmt.Errorf("%w: %w", ErrInvalid, err)
	case p.Issuer != Issuer || p.ExpiresAt == nil:
		return Claims{}, fmt.Errorf("%w: it lacks an issuer or an expiry", ErrInvalid)
	}
	claims := Claims{Visit: p.Subject, Room: room, Epoch: p.Epoch, Admitted: time.Unix(p.Admitted, 0), Expires: p.ExpiresAt.Time}
	if !now.Before(claims.Expires) {
		return claims, ErrExpired
	}
	return claims, nil
}

// Expiry returns when a pass that is signed now should expire. It outlasts the room's
// session by a margin, so a busy visitor needs a new one only once in each margin.
// It never outlasts maxVisit, unless that is zero.
func Expiry(now, admitted time.Time, session, maxVisit time.Duration) time.Time {
	expires := now.Add(session + min(session/4, time.Minute))
	if end := admitted.Add(maxVisit); maxVisit > 0 && end.Before(expires) {
		return end
	}
	return expires
}
