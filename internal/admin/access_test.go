package admin

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"admit/client"
	"admit/internal/api/apitest"
	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/store/storetest"
)

func TestEveryRouteAnswersOnlyItsRoles(t *testing.T) {
	f := start(t, `
rooms:
  sale: {rate: 1/h}
  orders: {rate: 100/s, upstream: {url: "`+answering(t, http.StatusInternalServerError)+`"}}
limits: {sms: {rules: [{quota: 50/month}]}}
alerts: {channels: {ops: {type: slack, url: "`+answering(t, http.StatusOK)+`"}}}`)
	f.Join("sale", client.Join{})
	visitor := pathOf(f.Join("sale", client.Join{}))
	job := pathOf(f.awaitState(f.Join("orders", client.Join{Request: &client.Request{Path: "/"}, CallbackURL: answering(t, http.StatusGone)}), client.Failed))
	var callbacks List[struct{ ID string }]
	storetest.Await(t, "a failed callback and a sample", func() bool {
		callbacks = call[List[struct{ ID string }]](f, "GET /v1/callbacks", "")
		return callbacks.Total == 1 && len(call[History](f, "GET /v1/rooms/sale/history", "").Samples) > 0
	})

	untried := maps.Clone(loadContract().Operations)
	for _, step := range []struct{ least, call, body string }{
		{"viewer", "GET /v1/me", ""},
		{"viewer", "GET /v1/rooms", ""},
		{"viewer", "GET /v1/rooms/sale", ""},
		{"viewer", "GET /v1/rooms/sale/history", ""},
		{"viewer", "GET /v1/rooms/sale/history.csv", ""},
		{"viewer", "GET /v1/limits", ""},
		{"viewer", "GET /v1/limits/sms", ""},
		{"viewer", "GET /v1/limits/sms/history", ""},
		{"viewer", "GET /v1/alerts", ""},
		{"viewer", "GET /v1/audit", ""},
		{"viewer", "GET /metrics", ""},
		{"support", "GET /v1/rooms/sale/tickets", ""},
		{"support", "GET " + job, ""},
		{"support", "GET /v1/rooms/orders/failures", ""},
		{"support", "GET /v1/rooms/sale/addresses", ""},
		{"support", "GET /v1/limits/sms/usage", ""},
		{"support", "GET /v1/callbacks", ""},
		{"support", "POST " + visitor + "/front", ""},
		{"admin", "PUT /v1/rooms/extra", `{"rate": "1/s"}`},
		{"admin", "DELETE /v1/rooms/extra", ""},
		{"admin", "PATCH /v1/rooms/orders", `{"paused": true}`},
		{"admin", "POST " + job + "/retry?confirm=true", ""},
		{"admin", "POST /v1/rooms/orders/tickets/retry", ""},
		{"admin", "DELETE " + visitor, ""},
		{"admin", "DELETE /v1/rooms/orders/tickets?state=waiting", ""},
		{"admin", "DELETE /v1/rooms/orders/overrides", ""},
		{"admin", "POST /v1/rooms/sale/blocked", `{"address": "192.0.2.7"}`},
		{"admin", "DELETE /v1/rooms/sale/blocked?address=192.0.2.7", ""},
		{"admin", "POST /v1/rooms/sale/codes", `{"count": 1, "url": "https://shop.example/"}`},
		{"admin", "POST /v1/rooms/sale/reset", ""},
		{"admin", "PATCH /v1/limits/sms", `{"on_outage": "allow"}`},
		{"admin", "DELETE /v1/limits/sms/overrides", ""},
		{"admin", "DELETE /v1/limits/sms/usage", ""},
		{"admin", "POST /v1/callbacks/" + callbacks.Items[0].ID + "/resend", ""},
		{"admin", "POST /v1/alerts/test", ""},
	} {
		method, target, _ := strings.Cut(step.call, " ")
		called := loadContract().Operation(must(http.NewRequest(method, target, nil)))
		maps.DeleteFunc(untried, func(_ string, operation *openapi3.Operation) bool { return operation == called })
		tokens := []string{"", apitest.Key, "viewer", "support", "admin"}
		for i, token := range tokens {
			want := http.StatusOK
			if i < slices.Index(tokens, "viewer") {
				want = http.StatusUnauthorized
			} else if i < slices.Index(tokens, step.least) {
				want = http.StatusForbidden
			}
			before := f.changesByPeople()
			if status, reply := f.send(token, step.call, step.body); status != want {
				t.Errorf("%s as %q: %d %s, want %d", step.call, token, status, reply, want)
			}
			// The bulk retry finds nothing left to do.
			changes := want == http.StatusOK && method != http.MethodGet && !strings.HasSuffix(target, "tickets/retry")
			equal(t, step.call+" as "+token+" is in the audit log", f.changesByPeople() > before, changes)
		}
	}
	equal(t, "the calls that were not tried", strings.Join(slices.Sorted(maps.Keys(untried)), ", "), "GET /healthz, GET /openapi.json, GET /readyz")
	status, _ := f.send("", "GET /openapi.json", "")
	equal(t, "the document without a token", status, http.StatusOK)
}

func (f *fixture) changesByPeople() int {
	events := must(f.Catalog.Events(f.t.Context(), catalog.AuditLog))
	return len(slices.DeleteFunc(events, func(e catalog.Event) bool { return e.Peer == "" }))
}

func TestTheAuditLogNamesTheTokensOwner(t *testing.T) {
	f := start(t, "rooms: {sale: {rate: 1/h}}")
	f.send("admin", "PATCH /v1/rooms/sale", `{"paused": true}`, ActorHeader, "desk")
	f.logged("lead", "paused the room")
	f.send(sharedToken, "PATCH /v1/rooms/sale", `{"paused": false}`, ActorHeader, "\u202elead")
	f.logged("admin token, claiming to be lead at 192.0.2.1", "resumed the room")
	f.send(sharedToken, "POST /v1/rooms/sale/blocked", `{"address": "198.51.100.0/24"}`)
	f.logged("admin token at 192.0.2.1", "blocked 198.51.100.0/24")
	_, reply := f.send("support", "POST /v1/rooms/sale/reset", "")
	equal(t, "a refusal says why", strings.Contains(reply, "this needs the admin role, and desk has the support role"), true)

	f.file.Store(must(config.Parse("admit.yaml", []byte(`operators: {lead: {token: "first-token,second-token", role: viewer}}`))))
	for token, want := range map[string]string{"first-token": `"lead","role":"viewer"`, "second-token": `"lead","role":"viewer"`, "admin": "401"} {
		if _, reply := f.send(token, "GET /v1/me", ""); !strings.Contains(reply, want) {
			t.Errorf("%s after a reload: %s", token, reply)
		}
	}
}

func TestAViewerLearnsOfNoCaller(t *testing.T) {
	f := start(t, `
rooms:
  sale: {rate: 1/h, blocked: [203.0.113.1]}
  sms: {rate: 1/s, per_subject: {overrides: {private-a: {burst: 2}}}, upstream: {url: "http://127.0.0.1:1"}}
limits: {login: {rules: [{key: user, rate: 1000/s}], overrides: {user: {private-b: {block: true}}}}}
alerts: {min_calls: 1}`)
	call[any](f, "POST /v1/rooms/sale/blocked", `{"address": "203.0.113.2"}`)
	call[any](f, "PATCH /v1/rooms/sms", `{"per_subject": {"overrides": {"private-c": {"rate": "10/s"}}}}`)
	call[any](f, "PATCH /v1/limits/login", `{"overrides": {"user": {"private-d": {"exempt": true}}}}`)
	call[any](f, "DELETE /v1/limits/login/usage?key=user&value=private-e", "")
	call[any](f, "PATCH /v1/rooms/sale", `{"paused": true}`)
	storetest.Await(t, "an alert that names a caller", func() bool {
		f.Call(http.MethodPost, "/v1/limits/login/check", strings.NewReader(`{"keys": {"user": "private-f"}}`), "Authorization", "Bearer "+apitest.Key)
		_, reply := f.send("support", "GET /v1/alerts", "")
		return strings.Contains(reply, "private-")
	})
	for _, path := range []string{"/v1/rooms", "/v1/rooms/sale", "/v1/rooms/sms", "/v1/limits", "/v1/limits/login", "/v1/alerts", "/v1/audit"} {
		for token, want := range map[string]bool{"viewer": false, "support": true} {
			if _, reply := f.send(token, "GET "+path, ""); (strings.Contains(reply, "private-") || strings.Contains(reply, "203.0.113")) != want {
				t.Errorf("%s as %s: %s", path, token, reply)
			}
		}
	}
	_, reply := f.send("viewer", "GET /v1/audit", "")
	equal(t, "a viewer reads of the pause", strings.Contains(reply, "paused the room"), true)
}
