package pass

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"time"
)

// JWKS is the JSON document at /.well-known/jwks.json. It holds the next key
// too, so a copy stays good for a whole [KeyPeriod].
type JWKS struct {
	Keys []JWK `json:"keys"`
}

// JWK is one public key, in the form of RFC 8037.
type JWK struct {
	Type      string `json:"kty"`
	Curve     string `json:"crv"`
	Algorithm string `json:"alg"`
	Use       string `json:"use"`
	ID        string `json:"kid"`
	X         string `json:"x"`
}

func newJWK(key ed25519.PublicKey) JWK {
	digest := sha256.Sum256(key)
	encode := base64.RawURLEncoding.EncodeToString
	return JWK{Type: "OKP", Curve: "Ed25519", Algorithm: "EdDSA", Use: "sig", ID: encode(digest[:9]), X: encode(key)}
}

// Verify returns the claims of a pass for room, but for its ticket. It cannot
// know of a visit that ended early: the pass is good until it expires.
func (s JWKS) Verify(token, room string, now time.Time) (Claims, error) {
	return verify(token, room, now, s.find)
}

func (s JWKS) find(kid string) ed25519.PublicKey {
	for _, k := range s.Keys {
		if k.ID != kid {
			continue
		}
		if key, err := base64.RawURLEncoding.DecodeString(k.X); err == nil && len(key) == ed25519.PublicKeySize {
			return key
		}
	}
	return nil
}
