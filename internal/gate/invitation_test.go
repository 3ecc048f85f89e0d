package gate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"
)

// expectNoTrace fails if a request for path reached the origin with text in its address or in the named headers.
func (s *site) expectNoTrace(text, path string, headers ...string) {
	s.t.Helper()
	seen := s.requests(path)
	if len(seen) == 0 {
		s.t.Errorf("the origin got no request for %s", path)
	}
	for _, r := range seen {
		shown := r.RequestURI
		for _, name := range headers {
			shown += fmt.Sprint(" ", r.Header[name])
		}
		if strings.Contains(shown, text) {
			s.t.Errorf("the origin got %s", shown)
		}
	}
}

func TestALinkedTokenStaysOutOfTheOriginsLog(t *testing.T) {
	s := start(t, sale("require_token: true", "token_secret: "+shopSecret))
	token := invite(shopSecret, nil)
	query := "?a=1;2&admit_token=" + token + "&admit_code=C0DE&b=%zz?"
	s.stranger().send("GET", "/page/script?admit_token="+token, "", "Accept", "application/json").expect(200, "")
	s.expectNoTrace(token, "/page/script")
	// An open route may redirect to the room, so it keeps an access code.
	for path, rest := range map[string]string{"/page/form": "a=1;2&b=%zz?", "/bank": "a=1;2&admit_code=C0DE&b=%zz?"} {
		s.stranger().send("POST", path+query, "", "Referer", s.url+"/"+query).expect(200, "")
		equal(t, "the rest of the query", s.requests(path)[0].URL.RawQuery, rest)
		equal(t, "the Referer", s.requests(path)[0].Referer(), s.url+"/?a=1;2&b=%zz?")
	}
	const lookalike = "/page/admit_token?q=admit_token&my_admit_token=why?"
	s.stranger().send("GET", lookalike, "", "Admit-Token", token).expect(200, "")
	equal(t, "an address with no token", s.requests("/page/admit_token")[0].RequestURI, lookalike)

	// A link to an open page hides its token too, and keeps it for the room.
	v := s.visitor()
	equal(t, "the address", v.open("/login?a=1&admit_token="+token).expect(200, "").Request.URL.RequestURI(), "/login?a=1")
	// That was charged once to the route's limit of two. A token for no room does not replace the good one.
	v.open("/login?admit_token="+invite(shopSecret, jwt.MapClaims{"aud": "no room"})).expect(200, "")
	v.open("/page/").expect(200, "")

	// An nginx that relays no refusal could not pass the redirect on.
	s.visitor().unredirected().open("/_admit/auth", "X-Original-URI", "/assets/?admit_token="+token).expect(200, "")

	s.set(`{"observe": true}`)
	equal(t, "the address", s.visitor().open("/page/?admit_token="+token).expect(200, "").Request.URL.RequestURI(), "/page/")
}

func TestAThirdPartyGetsNoToken(t *testing.T) {
	for name, send := range ways {
		t.Run(name, func(t *testing.T) {
			s := start(t, orders("public: true", "headers: {X-Team: shop}")+"\n  token_secret: "+shopSecret)
			token := invite(shopSecret, nil)
			send(s, "POST", "/api/sms?admit_token="+token, "", "Admit-Token", token, "Referer", s.url+"/?admit_token="+token)
			s.expectNoTrace(token, "/api/sms", "Admit-Token", "Referer")
		})
	}
}
