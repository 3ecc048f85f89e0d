package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"admit/client"
	"admit/e2e/harness"
	"admit/internal/admin"
	"admit/internal/store/storetest"
)

const controlledSale = `
rooms:
  sale: {rate: 1/h, stock: 100}
limits:
  login: {rules: [{key: ip, rate: 2/h}]}
  partner: {rules: [{key: api_key, rate: 5/h}]}
  sms: {rules: [{quota: 50/month}]}
`

// operate calls the admin API, and returns its reply, which must be a 200.
func operate[Reply any](t *testing.T, node *harness.Node, method, path, body string) (reply Reply) {
	t.Helper()
	got := node.CallAdmin(method, path, body)
	if err := json.Unmarshal([]byte(got.Body), &reply); err != nil || got.Status != http.StatusOK {
		t.Fatalf("%s %s: %d %s: %v", method, path, got.Status, got.Body, err)
	}
	return reply
}

func roomNow(t *testing.T, node *harness.Node, name string) admin.Room {
	t.Helper()
	return operate[admin.Room](t, node, http.MethodGet, "/v1/rooms/"+name, "")
}

// shortCode is what a ticket's page shows of it.
func shortCode(ticket client.Ticket) string {
	return strings.ToUpper(ticket.ID[:4] + "-" + ticket.ID[4:13])
}

func TestWithoutTheAdminTokenOnlyHealthAnswers(t *testing.T) {
	t.Parallel()
	stack := harness.New(t, controlledSale)
	node, worker := stack.Serve(), stack.Worker("--admin-listen", "127.0.0.1:"+storetest.FreePort(t))
	state := func() string { return node.CallAdmin(http.MethodGet, "/v1/audit", "").Body }
	before := state()

	urls := []string{worker.Admin + "/metrics"}
	for path := range strings.FieldsSeq("/metrics /v1/rooms/sale /v1/rooms/nowhere /dashboard/ /dashboard/../v1/rooms /healthz/../v1/rooms") {
		urls = append(urls, node.Admin+path)
	}
	for _, url := range urls {
		for method := range strings.FieldsSeq("GET PUT PATCH POST DELETE OPTIONS") {
			for _, headers := range [][]string{
				{"Origin", "https://elsewhere.example", "Access-Control-Request-Method", "PATCH"},
				{"Authorization", "Bearer "},
				{"Authorization", "Bearer " + harness.APIKey},
				{"Cookie", "token=" + harness.AdminToken},
			} {
				reply := node.Call(method, url+"?token="+harness.AdminToken, `{"paused": true}`, headers...)
				if reply.Status != http.StatusUnauthorized || reply.Header.Get("Access-Control-Allow-Origin") != "" {
					t.Errorf("%s %s with %s: %d %v", method, url, headers[0], reply.Status, reply.Header)
				}
			}
		}
	}
	if after := state(); after != before {
		t.Errorf("the audit log grew to %s", after)
	}
	for _, path := range []string{"/healthz", "/readyz", "/"} {
		if reply := node.Call(http.MethodGet, node.Admin+path, ""); reply.Status != http.StatusOK || strings.Contains(reply.Body, "sale") {
			t.Errorf("%s: %d %s", path, reply.Status, reply.Body)
		}
	}
	for _, n := range []*harness.Node{node, worker} {
		if reply := n.CallAdmin(http.MethodGet, "/metrics", ""); !strings.Contains(reply.Body, "admit_") {
			t.Errorf("/metrics with the token: %d %.200s", reply.Status, reply.Body)
		}
	}
}

func TestAChangeReachesEveryNodeAndOutlastsRestartsAndReloads(t *testing.T) {
	t.Parallel()
	stack := harness.New(t, controlledSale)
	first, second := stack.Serve(), stack.Serve()
	first.Join("sale", "")
	ticket := first.Join("sale", "")

	operate[any](t, first, http.MethodPatch, "/v1/rooms/sale", `{"rate": "6/h", "message": "Soon"}`)
	storetest.Await(t, "the other node's estimate", func() bool {
		ticket = second.Poll(ticket)
		return ticket.Message == "Soon" && ticket.WaitSeconds != nil && *ticket.WaitSeconds <= 600
	})

	operate[any](t, first, http.MethodPut, "/v1/rooms/tenant", `{"rate": "3/h"}`)

	first.Kill()
	second.Kill()
	first.Start()
	stack.WriteConfig(strings.Replace(controlledSale, "rate: 1/h", "rate: 2/h, max_active: 7", 1) + "operators: {desk: {token: desk-token, role: support}}")
	first.Signal(syscall.SIGHUP)
	storetest.Await(t, "the reload", func() bool { return roomNow(t, first, "sale").Settings.MaxActive == 7 })
	storetest.Await(t, "the new operator", func() bool {
		return strings.Contains(first.Call(http.MethodGet, first.Admin+"/v1/me", "", "Authorization", "Bearer desk-token").Body, `"desk"`)
	})
	if ticket := first.Join("tenant", ""); ticket.State != client.Admitted {
		t.Errorf("the room that is in no file gave %+v", ticket)
	}
	room := roomNow(t, first, "sale")
	if got := fmt.Sprintf("%v %s %d", room.Settings.Rate, room.Overridden["rate"].File, room.Waiting); got != `6/h "2/h" 1` {
		t.Errorf("the rate, the file's rate and the line: %s", got)
	}

	room = operate[admin.Room](t, first, http.MethodDelete, "/v1/rooms/sale/overrides?setting=rate", "")
	if room.Settings.Rate.String() != "2/h" || len(room.Overridden) != 1 {
		t.Errorf("after a revert: %v, with %v overridden", room.Settings.Rate, room.Overridden)
	}
}

func TestAClosedJobRoomIsClosedInTheMetrics(t *testing.T) {
	t.Parallel()
	node := harness.New(t, `rooms: {orders: {rate: 1/s, closed: true, upstream: {url: "http://127.0.0.1:9"}}}`).Serve()
	storetest.Await(t, "the room's state", func() bool {
		return strings.Contains(node.CallAdmin(http.MethodGet, "/metrics", "").Body, `admit_room_state{room="orders",state="closed"} 1`)
	})
}
