package gate_test

import (
	"fmt"
	"strings"
	"testing"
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
	query := "?a=1;2&admit_token=" + token + "&admit_code=" + token + "&b=%zz"
	s.stranger().send("GET", "/page/script?admit_token="+token, "", "Accept", "application/json").expect(200, "")
	s.expectNoTrace(token, "/page/script")
	for _, path := range []string{"/page/form", "/bank"} {
		s.stranger().send("POST", path+query, "", "Referer", s.url+"/"+query).expect(200, "")
		s.expectNoTrace(token, path, "Referer")
		equal(t, "the rest of the query", s.requests(path)[0].URL.RawQuery, "a=1;2&b=%zz")
	}

	// A link to an open page hides its token too, and keeps it for the room.
	v := s.visitor()
	equal(t, "the address", v.open("/login?a=1&admit_token="+token).expect(200, "").Request.URL.RequestURI(), "/login?a=1")
	v.open("/page/").expect(200, "")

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
