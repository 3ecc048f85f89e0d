package pass_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"admit/pass"
)

const ticket = "0b9d6c1e-52a7-4f0e-9c3b-7d1f2a6e8b44"

var (
	noon = time.Date(2027, 3, 5, 12, 0, 0, 0, time.UTC)
	keys = pass.NewKeys([]byte("thirty-two bytes of test secret!"))
)

func sign(t *testing.T, k *pass.Keys, now time.Time, life time.Duration) string {
	t.Helper()
	token, err := k.Sign(pass.Claims{Ticket: ticket, Room: "sale", Epoch: 7, Admitted: noon, Expires: now.Add(life)}, now)
	if err != nil {
		t.Fatal(err)
	}
	return token
}

func TestAnotherNodeReadsTheClaims(t *testing.T) {
	node := pass.NewKeys([]byte("thirty-two bytes of test secret!"))
	got, err := node.Verify(sign(t, keys, noon, 1500*time.Millisecond), "sale", noon)
	if err != nil || got.Ticket != ticket || got.Epoch != 7 || !got.Admitted.Equal(noon) || !got.Expires.Equal(noon.Add(2*time.Second)) {
		t.Fatalf("Verify = %+v, %v", got, err)
	}
}

func TestBadPassesAreRefused(t *testing.T) {
	good := sign(t, keys, noon, time.Minute)
	parts := strings.Split(good, ".")
	encode := base64.RawURLEncoding.EncodeToString
	public := keys.JWKS(noon).Keys[0]
	symmetric := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"iss": "admit", "aud": "sale", "exp": noon.Unix() + 60})
	symmetric.Header["kid"] = public.ID
	confused, _ := symmetric.SignedString([]byte(public.X))
	for name, token := range map[string]string{
		"empty":                "",
		"too long":             good + strings.Repeat("A", pass.MaxLength),
		"another secret":       sign(t, pass.NewKeys([]byte("other")), noon, time.Minute),
		"changed claims":       parts[0] + "." + strings.Split(sign(t, keys, noon, time.Hour), ".")[1] + "." + parts[2],
		"no signature":         encode([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".",
		"public key as secret": confused,
	} {
		if _, err := keys.Verify(token, "sale", noon); !errors.Is(err, pass.ErrInvalid) {
			t.Errorf("%s: err = %v", name, err)
		}
	}
	if _, err := keys.Verify(good, "other", noon.Add(time.Hour)); !errors.Is(err, pass.ErrInvalid) {
		t.Errorf("another room: err = %v", err)
	}
	if got, err := keys.Verify(good, "sale", noon.Add(time.Minute)); !errors.Is(err, pass.ErrExpired) || got.Ticket != ticket {
		t.Errorf("expired: %+v, %v", got, err)
	}
}

func TestAnEmptySecretSignsNothing(t *testing.T) {
	none := pass.NewKeys(nil)
	if _, err := none.Sign(pass.Claims{}, noon); err == nil || len(none.JWKS(noon).Keys) > 0 {
		t.Fatal("keys that anybody could derive were used")
	}
}

func TestKeysRotateWithoutAGap(t *testing.T) {
	fetched := keys.JWKS(noon)
	tomorrow := noon.Add(pass.KeyPeriod)
	if keys.JWKS(tomorrow).Keys[0] == fetched.Keys[0] {
		t.Fatal("the key did not change")
	}
	if _, err := fetched.Verify(sign(t, keys, tomorrow, time.Minute), "sale", tomorrow); err != nil {
		t.Errorf("a day-old key set: %v", err)
	}
	long := sign(t, keys, noon, 1000*time.Hour)
	if got, err := keys.Verify(long, "sale", tomorrow.Add(-time.Second)); err != nil || !got.Expires.Equal(tomorrow) {
		t.Errorf("yesterday's pass: %+v, %v", got, err)
	}
	if _, err := keys.Verify(long, "sale", tomorrow.Add(pass.KeyPeriod)); !errors.Is(err, pass.ErrUnknownKey) {
		t.Errorf("a retired key: %v", err)
	}
}

func TestABackendLearnsTheVisitButNotTheTicket(t *testing.T) {
	document, _ := json.Marshal(keys.JWKS(noon))
	var fetched pass.JWKS
	if err := json.Unmarshal(document, &fetched); err != nil {
		t.Fatal(err)
	}
	token := sign(t, keys, noon, time.Minute)
	first, err := fetched.Verify(token, "sale", noon)
	renewed, _ := fetched.Verify(sign(t, keys, noon.Add(time.Minute), time.Minute), "sale", noon)
	if err != nil || first.Ticket != "" || first.Visit == "" || first.Visit != renewed.Visit {
		t.Fatalf("first = %+v, renewed = %+v, err = %v", first, renewed, err)
	}
	for _, encoded := range []string{strings.Split(token, ".")[1], first.Visit} {
		if plain, _ := base64.RawURLEncoding.DecodeString(encoded); strings.Contains(string(plain), ticket[:8]) {
			t.Errorf("the ticket shows in %q", plain)
		}
	}
	_, err = jwt.Parse(token, func(*jwt.Token) (any, error) {
		key, err := base64.RawURLEncoding.DecodeString(fetched.Keys[0].X)
		return ed25519.PublicKey(key), err
	}, jwt.WithAudience("sale"), jwt.WithIssuer("admit"), jwt.WithExpirationRequired(), jwt.WithTimeFunc(func() time.Time { return noon }))
	if err != nil {
		t.Errorf("a plain JWT library: %v", err)
	}
}

func TestExpiry(t *testing.T) {
	for _, c := range []struct{ session, maxVisit, want time.Duration }{
		{4 * time.Second, 0, 5 * time.Second},
		{time.Hour, 0, 61 * time.Minute},
		{time.Hour, 10 * time.Minute, 9 * time.Minute},
	} {
		if got := pass.Expiry(noon, noon.Add(-time.Minute), c.session, c.maxVisit).Sub(noon); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
