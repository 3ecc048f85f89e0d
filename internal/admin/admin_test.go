package admin

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"admit/client"
	"admit/internal/store/storetest"
)

const controlledSale = `
rooms:
  sale: {rate: 1/h, stock: 100}
limits:
  login: {rules: [{key: ip, rate: 2/h}]}
  sms: {rules: [{quota: 50/month}]}
`

func TestABadCallNamesItsFaultAndChangesNothing(t *testing.T) {
	f := start(t, controlledSale)
	call[Room](f, "PATCH /v1/rooms/sale", `{"burst": 2}`)
	ticket := pathOf(f.Join("sale", client.Join{}))
	before := f.changesByPeople()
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
		{"POST /v1/rooms/sale", "", "405 "},
		{"DELETE /v1/rooms/sale", "", "409 "},
		{"DELETE /v1/rooms/nowhere", "", "404 "},
		{"PUT /v1/rooms/new", "", "400 "},
		{"PUT /v1/rooms/new", "[1]", "400 "},
		{"PUT /v1/rooms/new", "{rate: [", "400 "},
		{"PUT /v1/rooms/new", "{}", "400 rate"},
		{"PUT /v1/rooms/new", `{"rate": "1/s", "rate": "2/s"}`, "400 rate"},
		{"PUT /v1/rooms/new", "{rate: 1/s, guard: nothing}", "400 guard"},
		{"PUT /v1/rooms/new", "{rate: 1/s, adaptive: {min: 1/m, query: up, target: 1}}", "400 adaptive.query"},
		{"PUT /v1/rooms/new", "{rate: 1/s, challenge: {type: turnstile, site_key: a, secret: b}}", "400 challenge"},
		{"PUT /v1/rooms/new", strings.Repeat(" ", maxSettings+1), "413 "},
		{"PUT /v1/rooms/a%7Db", "{rate: 1/s}", "400 room"},
		{"DELETE /v1/rooms/sale/overrides?setting=burst.x", "", "400 burst.x"},
		{"GET /v1/rooms/sale/tickets?state=lost", "", "400 state"},
		{"GET /v1/rooms/sale/tickets?after=x", "", "400 after"},
		{"DELETE /v1/rooms/sale/tickets", "", "400 state"},
		{"DELETE /v1/rooms/sale/tickets/", "", "404 "},
		{"DELETE /v1/rooms/sale/tickets?confirm=true", "", "400 state"},
		{"DELETE /v1/rooms/sale/tickets?state=admitted&subject=", "", "400 subject"},
		{"DELETE /v1/rooms/sale/tickets?state=admitted&subjcet=a", "", "400 subjcet"},
		{"DELETE /v1/rooms/sale/tickets?state=admitted&state=done", "", "400 state"},
		{"DELETE /v1/rooms/sale/tickets?state=admitted&dry_run", "", "400 dry_run"},
		{"DELETE /v1/rooms/sale/tickets?state=admitted&dry_run=maybe", "", "400 dry_run"},
		{"DELETE /v1/rooms/sale/tickets?state=admitted", `{"subject": "a"}`, "400 "},
		{"DELETE " + ticket + "?dry_run=true", "", "400 dry_run"},
	} {
		status, reply := f.send("admin", tc.call, tc.body)
		var problem client.Problem
		if err := json.Unmarshal([]byte(reply), &problem); err != nil || fmt.Sprint(status, " ", problem.Field) != tc.want {
			t.Errorf("%s %.60s: %d %s, want %s", tc.call, tc.body, status, reply, tc.want)
		}
	}
	equal(t, "changes in the audit log", f.changesByPeople(), before)
	rooms := call[List[Room]](f, "GET /v1/rooms", "")
	equal(t, "the rooms, the stock and those inside", fmt.Sprint(rooms.Total, *rooms.Items[0].Stock, rooms.Items[0].Active), "1 100 1")
}

func TestTheExportAccountsForEveryJoinAndThePeak(t *testing.T) {
	f := start(t, controlledSale)
	storetest.Await(t, "the first sample", func() bool { return len(call[History](f, "GET /v1/rooms/sale/history", "").Samples) > 0 })
	call[Room](f, "PATCH /v1/rooms/sale", `{"message": "=1+1"}`)
	for range 5 {
		f.Join("sale", client.Join{Subject: "=1+1"})
	}
	column := func(name string) (numbers []int) {
		status, text := f.send("viewer", "GET /v1/rooms/sale/history.csv", "")
		rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
		if err != nil || status != http.StatusOK || strings.ContainsAny(text, "=+@") || strings.Contains(text, ",-") {
			t.Fatalf("not a sheet of plain values: %s: %v", text, err)
		}
		for _, row := range rows[1:] {
			numbers = append(numbers, must(strconv.Atoi(row[slices.Index(rows[0], name)])))
		}
		return numbers
	}
	storetest.Await(t, "five joins in the export", func() bool {
		joined := 0
		for _, n := range column("joined") {
			joined += n
		}
		return joined == 5
	})
	call[Tally](f, "DELETE /v1/rooms/sale/tickets?state=waiting", "")
	storetest.Await(t, "an empty line in the export", func() bool {
		waiting := column("waiting")
		return waiting[len(waiting)-1] == 0
	})
	equal(t, "the peaks", fmt.Sprint(slices.Max(column("peak_waiting")), slices.Max(column("peak_active"))), "4 1")
}
