package gate_test

import (
	"net/http"
	"strings"
	"testing"

	"admit/client"
)

func orders(settings string) string {
	return `
rooms:
  sale: {rate: 1000/s, burst: 1000, upstream: {url: ORIGIN}, ` + settings + `}
limits:
  once: {rules: [{rate: 1/h}]}
gate:
  origin: ORIGIN
  routes:
    - {path: /api/, room: sale}
    - {path: /page/, room: sale, fallback: {body: busy}}`
}

func TestAnAPIWaitsInsteadOfRejecting(t *testing.T) {
	s := start(t, orders("max_active: 1"))
	v := s.stranger()
	for range 3 {
		v.send("POST", "/api/orders", " at once").expect(200, "").contains("origin at once")
	}
	s.set(`{"paused": true}`)
	stored := v.send("PUT", "/api/later?x=1", " later", append(forgeries, "X-Own", "kept", "Connection", "X-Hop", "X-Hop", "1")...).expect(202, "")
	ticket := decode[client.Ticket](stored)
	equal(t, "Location", stored.Header.Get("Location"), ticket.URL)
	v.send("GET", "/page/", "").expect(429, "fallback").contains("busy")
	v.send("POST", "/api/big", strings.Repeat("x", 1<<20+1)).expect(413, "")
	v.send("GET", "/_admit/auth", "", "X-Forwarded-Uri", "/api/").expect(501, "")

	s.set(`{"paused": false}`)
	done := decode[client.Ticket](v.send("GET", ticket.URL, "", "Prefer", "wait=50"))
	equal(t, "result", *done.Result.Body, "origin later")
	got := s.requests("/api/later")[0]
	equal(t, "the request", got.Method+" "+got.RequestURI+" "+got.Header.Get("X-Own")+" "+got.Header.Get("X-Forwarded-For"), "PUT /api/later?x=1 kept 127.0.0.1")
	equal(t, "headers that must not arrive", got.Header.Get("X-Hop")+got.Header.Get("X-Original-Url"), "")
	equal(t, "jobs", s.stats().Totals.Done, 4)
}

func TestAnIdempotencyKeyBelongsToItsCaller(t *testing.T) {
	s := start(t, orders("paused: true"))
	submit := func(body string, headers ...string) reply {
		return s.stranger().send("POST", "/api/", body, append(headers, "Idempotency-Key", "1")...)
	}
	for _, c := range []struct {
		first, second []string
		same          bool
	}{
		{nil, nil, false},
		{[]string{"Cookie", "lang=en"}, []string{"Cookie", "lang=en"}, false},
		{[]string{"Authorization", "ann"}, []string{"Authorization", "bob"}, false},
		{[]string{"Authorization", "ann"}, []string{"Authorization", "ann"}, true},
		{[]string{"Cookie", "logged_in=yes; user=ann"}, []string{"Cookie", "logged_in=yes; user=bob"}, false},
		{[]string{"Cookie", "has_session=1; id=ann"}, []string{"Cookie", "has_session=1; id=bob"}, false},
		{[]string{"Cookie", "PHPSESSID=a7; seen=2"}, []string{"Cookie", "PHPSESSID=a7; seen=3"}, true},
	} {
		first, second := decode[client.Ticket](submit("a", c.first...)), decode[client.Ticket](submit("a", c.second...))
		if (first.ID == second.ID) != c.same {
			t.Errorf("%v and %v: one ticket is %v", c.first, c.second, !c.same)
		}
	}
	submit("b", "Authorization", "ann").expect(422, "")

	s.set(`{"paused": false}`)
	s.awaitCounts(0, 0)
	sent := len(s.requests("/api/"))
	equal(t, "a repeat in a free room", decode[client.Ticket](submit("a", "Authorization", "ann").expect(202, "")).State, client.Done)
	equal(t, "requests at the upstream", len(s.requests("/api/")), sent)
}

func TestADirectJobSpendsTheRoomsLimit(t *testing.T) {
	s := start(t, orders("spend: once"))
	s.stranger().send("POST", "/api/", "").expect(200, "")
	equal(t, "reason", decode[client.Ticket](s.stranger().send("POST", "/api/", "").expect(202, "")).Reason, client.ReasonQuota)
	equal(t, "requests at the upstream", len(s.requests("/api/")), 1)
}

func TestAnUpstreamsRetryAfterHoldsTheRoom(t *testing.T) {
	s := start(t, orders("max_active: 5"))
	s.mux.HandleFunc("/api/busy", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	s.stranger().send("POST", "/api/busy", "").expect(429, "")
	s.await("the hold", func() bool { return s.stats().Reason == client.ReasonUpstreamBusy })
	s.stranger().send("POST", "/api/", "").expect(202, "")
}
