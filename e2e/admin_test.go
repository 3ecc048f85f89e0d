package e2e

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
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
	code := shortCode(node.Join("sale", ""))
	state := func() string { return node.CallAdmin(http.MethodGet, "/v1/audit", "").Body }
	before := state()

	urls := []string{worker.Admin + "/metrics"}
	for path := range strings.FieldsSeq(`/metrics /v1/rooms /v1/rooms/sale /v1/rooms/nowhere /v1/rooms/sale/overrides /v1/rooms/sale/reset
		/v1/rooms/sale/tickets/` + code + ` /v1/rooms/sale/failures /v1/rooms/sale/history /v1/rooms/sale/history.csv
		/v1/limits /v1/limits/sms /v1/limits/sms/overrides /v1/limits/sms/usage /v1/limits/sms/history
		/v1/callbacks /v1/callbacks/x/resend /v1/alerts /v1/alerts/test /v1/audit /dashboard/ /dashboard/../v1/rooms /healthz/../v1/rooms`) {
		urls = append(urls, node.Admin+path)
	}
	for _, url := range urls {
		for method := range strings.FieldsSeq("GET PATCH POST DELETE OPTIONS") {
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

	first.Kill()
	second.Kill()
	first.Start()
	stack.WriteConfig(strings.Replace(controlledSale, "rate: 1/h", "rate: 2/h, max_active: 7", 1))
	first.Signal(syscall.SIGHUP)
	storetest.Await(t, "the reload", func() bool { return roomNow(t, first, "sale").Settings.MaxActive == 7 })
	room := roomNow(t, first, "sale")
	if got := fmt.Sprintf("%v %s %d", room.Settings.Rate, room.Overridden["rate"].File, room.Waiting); got != `6/h "2/h" 1` {
		t.Errorf("the rate, the file's rate and the line: %s", got)
	}

	room = operate[admin.Room](t, first, http.MethodDelete, "/v1/rooms/sale/overrides?setting=rate", "")
	if room.Settings.Rate.String() != "2/h" || len(room.Overridden) != 1 {
		t.Errorf("after a revert: %v, with %v overridden", room.Settings.Rate, room.Overridden)
	}
}

func TestABadAdminCallNamesItsFaultAndChangesNothing(t *testing.T) {
	t.Parallel()
	node := harness.New(t, controlledSale).Serve()
	operate[any](t, node, http.MethodPatch, "/v1/rooms/sale", `{"burst": 2}`)
	before := node.CallAdmin(http.MethodGet, "/v1/audit", "").Body
	for _, tc := range []struct{ call, body, want string }{
		{"PATCH /v1/rooms/sale", `{"rate": 100, "stock": 5}`, "400 rate"},
		{"PATCH /v1/rooms/sale", `{"paused": true, "stock": -1}`, "400 stock"},
		{"PATCH /v1/rooms/sale", `{"pause": true}`, "400 pause"},
		{"PATCH /v1/rooms/sale", `{"rate": "1/s", "rate": "2/s"}`, "400 rate"},
		{"PATCH /v1/rooms/sale", `{"upstream": {"url": "http://127.0.0.1:1"}}`, "400 upstream"},
		{"PATCH /v1/rooms/sale", `[1]`, "400 "},
		{"PATCH /v1/rooms/sale", ``, "400 "},
		{"PATCH /v1/rooms/sale", `{"message": "` + strings.Repeat("x", 70_000) + `"}`, "413 "},
		{"PATCH /v1/rooms/nowhere", `{"paused": true}`, "404 "},
		{"PUT /v1/rooms/sale", `{}`, "409 "},
		{"PATCH /v1/limits/login", `{"rules": {"ip": {"quota": "5/day"}}}`, "400 rules[0].algorithm"},
		{"PATCH /v1/limits/sale", `{}`, "404 "},
		{"DELETE /v1/rooms/sale/overrides?settings=rate", "", "400 settings"},
		{"DELETE /v1/rooms/sale/overrides?setting=rate", "", "400 rate"},
		{"DELETE /v1/limits/sms/usage?ip=192.0.2.1", "", "400 ip"},
		{"DELETE /v1/limits/sms/usage?value=192.0.2.1", "", "400 key"},
		{"GET /v1/limits/login/usage?key=ip", "", "400 value"},
		{"GET /v1/rooms?count=-1", "", "400 count"},
		{"GET /v1/rooms/sale/tickets/xyz", "", "400 code"},
		{"GET /v1/rooms/sale/tickets/0000-0000-0000", "", "404 "},
		{"GET /v1/rooms/sale/history?span=1h", "", "400 step"},
		{"GET /v1/rooms/sale/history.csv?from=2027-03-05T10:00", "", "400 from"},
		{"GET /v1/audit?log=other", "", "400 log"},
		{"POST /v1/callbacks/none/resend", "", "404 "},
	} {
		method, path, _ := strings.Cut(tc.call, " ")
		reply := node.CallAdmin(method, path, tc.body)
		var problem client.Problem
		if err := json.Unmarshal([]byte(reply.Body), &problem); err != nil || fmt.Sprint(reply.Status, " ", problem.Field) != tc.want {
			t.Errorf("%s %.60s: %d %s, want %s", tc.call, tc.body, reply.Status, reply.Body, tc.want)
		}
	}
	if after := node.CallAdmin(http.MethodGet, "/v1/audit", "").Body; after != before || *roomNow(t, node, "sale").Stock != 100 {
		t.Errorf("something changed: %s", after)
	}
}

func TestAClosedJobRoomIsClosedInTheMetrics(t *testing.T) {
	t.Parallel()
	node := harness.New(t, `rooms: {orders: {rate: 1/s, closed: true, upstream: {url: "http://127.0.0.1:9"}}}`).Serve()
	storetest.Await(t, "the room's state", func() bool {
		return strings.Contains(node.CallAdmin(http.MethodGet, "/metrics", "").Body, `admit_room_state{room="orders",state="closed"} 1`)
	})
}

func TestTheExportAccountsForEveryJoin(t *testing.T) {
	t.Parallel()
	node := harness.New(t, controlledSale).Serve()
	storetest.Await(t, "the first sample", func() bool {
		return len(operate[admin.History](t, node, http.MethodGet, "/v1/rooms/sale/history", "").Samples) > 0
	})
	operate[any](t, node, http.MethodPatch, "/v1/rooms/sale", `{"message": "=1+1"}`)
	for range 5 {
		node.Join("sale", `{"subject": "=1+1"}`)
	}
	storetest.Await(t, "five joins in the export", func() bool {
		text := node.CallAdmin(http.MethodGet, "/v1/rooms/sale/history.csv", "").Body
		rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
		if err != nil || strings.ContainsAny(text, "=+@") || strings.Contains(text, ",-") {
			t.Fatalf("not a sheet of plain values: %s: %v", text, err)
		}
		joined := 0
		for _, row := range rows[1:] {
			n, _ := strconv.Atoi(row[slices.Index(rows[0], "joined")])
			joined += n
		}
		return joined == 5 && rows[len(rows)-1][slices.Index(rows[0], "waiting")] == "4"
	})
}
