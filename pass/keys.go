package pass

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// KeyPeriod is how long each key signs. It verifies for one period before that and one after.
const KeyPeriod = 24 * time.Hour

// Keys signs and verifies passes. Every key follows from one secret and the date, so
// all who hold the secret rotate together without a word. It is safe for concurrent use.
type Keys struct {
	secret []byte
	sealer cipher.AEAD
	latest atomic.Pointer[ring]
}

// ring holds the keys of one period: the previous, the current and the next.
type ring struct {
	period  int64
	signing ed25519.PrivateKey
	public  JWKS
}

// NewKeys returns the keys that follow from secret. With an empty secret nothing is signed or verified.
func NewKeys(secret []byte) *Keys {
	k := &Keys{secret: secret}
	block, _ := aes.NewCipher(k.derive("seal", "")) // fails only on a key of the wrong size
	k.sealer, _ = cipher.NewGCM(block)
	return k
}

// Sign returns a pass that makes the given claims.
func (k *Keys) Sign(c Claims, now time.Time) (string, error) {
	if len(k.secret) == 0 {
		return "", errors.New("there is no secret to sign a pass with")
	}
	expires := c.Expires.Add(time.Second - 1)
	if last := now.Add(KeyPeriod); expires.After(last) {
		expires = last
	}
	token := jwt.NewWithClaims(jwt.SigningMethodEdDSA, payload{
		RegisteredClaims: jwt.RegisteredClaims{
			Issuer:    Issuer,
			Subject:   k.seal(c.Ticket),
			IssuedAt:  jwt.NewNumericDate(now),
			ExpiresAt: jwt.NewNumericDate(expires),
		},
		Audience: c.Room,
		Epoch:    c.Epoch,
		Admitted: c.Admitted.Unix(),
	})
	r := k.ring(now)
	token.Header["kid"] = r.public.Keys[0].ID
	return token.SignedString(r.signing)
}

// Verify returns the claims of a pass for room, its ticket included. The caller compares the epoch.
func (k *Keys) Verify(token, room string, now time.Time) (Claims, error) {
	claims, err := k.JWKS(now).Verify(token, room, now)
	if errors.Is(err, ErrInvalid) {
		return Claims{}, err
	}
	ticket, ok := k.open(claims.Visit)
	if !ok {
		return Claims{}, fmt.Errorf("%w: it holds no ticket", ErrInvalid)
	}
	claims.Ticket = ticket
	return claims, err
}

// JWKS returns the public keys: the current one, then the previous and the next. Do not change the result.
func (k *Keys) JWKS(now time.Time) JWKS {
	if len(k.secret) == 0 {
		return JWKS{Keys: []JWK{}}
	}
	return k.ring(now).public
}

func (k *Keys) ring(now time.Time) *ring {
	period := now.Unix() / int64(KeyPeriod/time.Second)
	if r := k.latest.Load(); r != nil && r.period == period {
		return r
	}
	r := &ring{period: period}
	for _, p := range []int64{period, period - 1, period + 1} {
		key := ed25519.NewKeyFromSeed(k.derive("sign", strconv.FormatInt(p, 10)))
		if p == period {
			r.signing = key
		}
		r.public.Keys = append(r.public.Keys, newJWK(key.Public().(ed25519.PublicKey)))
	}
	k.latest.Store(r)
	return r
}

func (k *Keys) derive(purpose, input string) []byte {
	mac := hmac.New(sha256.New, k.secret)
	mac.Write([]byte("pass\x00" + purpose + "\x00" + input))
	return mac.Sum(nil)
}

// seal encrypts a ticket id. The nonce follows from the id, so a visit keeps one name.
func (k *Keys) seal(ticket string) string {
	nonce := k.derive("nonce", ticket)[:k.sealer.NonceSize()]
	return base64.RawURLEncoding.EncodeToString(k.sealer.Seal(nonce, nonce, []byte(ticket), nil))
}

func (k *Keys) open(visit string) (string, bool) {
	sealed, err := base64.RawURLEncoding.DecodeString(visit)
	size := k.sealer.NonceSize()
	if err != nil || len(sealed) < size {
		return "", false
	}
	ticket, err := k.sealer.Open(nil, sealed[:size], sealed[size:], nil)
	return string(ticket), err == nil
}
