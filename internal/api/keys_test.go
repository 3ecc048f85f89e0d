package api_test

import (
	"net/http"
	"strings"
	"testing"

	"admit/internal/api/apitest"
)

const teams = `
rooms:
  sms: {rate: 1/h}
  team-a: {rate: 1/h}
  sale: {rate: 1/h, public: true}
limits:
  calls: {rules: [{key: subject, quota: 100/month}]}
  login: {rules: [{rate: 100/s}]}
api_keys:
  billing: {secret: "billing-old, billing-new", rooms: [sms], limits: [calls], subject: accounts}
  search: {secret: search-key, rooms: [sms, "team-*"]}
`

func as(s *apitest.Stack, key, path, body string, headers ...string) answer {
	return call(s, http.MethodPost, "/v1/"+path, body, append(headers, "Authorization", "Bearer "+key)...)
}

func TestAKeyKeepsToItsScope(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, teams)
	for _, c := range []struct {
		key, path, body string
		status          int
		has             string
	}{
		{"billing-old", "rooms/sms/tickets", "", 200, ""},
		{"billing-new", "rooms/sms/tickets", `{"subject":"accounts"}`, 202, ""},
		{"billing", "rooms/sms/tickets", "", 401, ""},
		{"billing-new", "rooms/sms/tickets", `{"subject":"another"}`, 403, `"field":"subject"`},
		{"billing-new", "rooms/sale/tickets", "", 403, `"field":"room"`},
		{"billing-new", "rooms/nowhere/tickets", "", 403, ""},
		{"billing-new", "rooms/team-a/batch", `{"items":[]}`, 403, ""},
		{"billing-new", "rooms/sms/batch", `{"items":[{"subject":"another"}]}`, 200, `"status":403`},
		{"search-key", "rooms/team-a/tickets", `{"subject":"anyone"}`, 200, ""},
		{"search-key", "rooms/team-b/tickets", "", 404, ""},
		{"search-key", "limits/calls/check", `{"keys":{"subject":"anyone"}}`, 403, `"field":"limit"`},
		{"search-key", "limits/calls/refund", `{"receipt":"x"}`, 403, ""},
		{"search-key", "limits/calls/batch", `{"items":[]}`, 403, ""},
		{"billing-new", "limits/login/check", "", 403, ""},
		{"billing-new", "limits/calls/check", `{"keys":{"subject":"another"}}`, 403, `"field":"keys.subject"`},
		{"billing-new", "limits/calls/batch", `{"items":[{"keys":{"subject":"another"}}]}`, 200, `"status":403`},
		{"billing-new", "limits/calls/check", "", 200, `"remaining":99`},
		{apitest.Key, "limits/calls/check", `{"keys":{"subject":"accounts"}}`, 200, `"remaining":98`},
	} {
		if got := as(s, c.key, c.path, c.body); got.status != c.status || !strings.Contains(got.body, c.has) {
			t.Errorf("%s at %s with %s: got %d %s", c.key, c.path, c.body, got.status, got.body)
		}
	}

	ticketOf := func(key string) string {
		return as(s, key, "rooms/sms/tickets", `{"subject":"accounts"}`, "Idempotency-Key", "order-1").want(t, 202).ticket.ID
	}
	billing, search, root := ticketOf("billing-old"), ticketOf("search-key"), ticketOf(apitest.Key)
	if billing == search || billing == root || search == root || ticketOf("billing-new") != billing {
		t.Errorf("one idempotency key gave billing %s, search %s and ADMIT_API_KEY %s", billing, search, root)
	}
}

func TestATraceReachesTheUpstreamAndTheCallback(t *testing.T) {
	t.Parallel()
	const ids = "-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	seen := make(chan string, 2)
	url := apitest.Serve(t, func(_ http.ResponseWriter, r *http.Request) {
		seen <- strings.TrimSpace(r.Header.Get("Traceparent") + " " + r.Header.Get("Tracestate"))
	})
	s := apitest.Start(t, withJobs(url)+"callbacks: {allow: [127.0.0.1/32]}")
	for _, c := range []struct{ parent, request, upstream, callback string }{
		{"00" + ids, "", "00" + ids + " a=b", "00" + ids},
		{"00" + ids, `,"request":{"headers":{"traceparent":"mine"}}`, "mine", "00" + ids},
		{"07" + ids + "-more", "", "00" + ids + " a=b", "00" + ids},
		{"00" + ids + "-more", "", "", ""},
		{"ff" + ids, "", "", ""},
		{"00" + strings.ToUpper(ids), "", "", ""},
		{"00-" + strings.Repeat("0", 32) + ids[33:], "", "", ""},
	} {
		join(s, "orders", `{"callback_url":"`+url+`"`+c.request+`}`, "Traceparent", c.parent, "Tracestate", "a=b")
		if upstream, callback := apitest.Receive(t, seen), apitest.Receive(t, seen); upstream != c.upstream || callback != c.callback {
			t.Errorf("%s%s: the upstream got %q, and the callback %q", c.parent, c.request, upstream, callback)
		}
	}
}
