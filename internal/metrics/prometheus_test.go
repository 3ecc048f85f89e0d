package metrics

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"admit/internal/bucket"
	"admit/internal/budget"
	"admit/internal/notify"
	"admit/internal/store/storetest"
)

const everything = `
rooms:
  sale: {rate: 10/s, paused: true, max_active: 5, stock: 9}
  orders: {rate: 120/m, upstream: {url: "http://127.0.0.1:9"}}
limits:
  sms: {rules: [{name: daily, quota: 100/day}, {key: user, rate: 5/s}]}
`

func scrape(t *testing.T, handler http.Handler, want ...string) string {
	t.Helper()
	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for _, line := range want {
		if reply.Code != http.StatusOK || !strings.Contains(reply.Body.String(), "\n"+line+"\n") {
			t.Errorf("the scrape, with status %d, has no line %s", reply.Code, line)
		}
	}
	return reply.Body.String()
}

func TestScrape(t *testing.T) {
	t.Parallel()
	server := storetest.Start(t)
	src := newSource(t, server.Open(t), everything)
	handler := Handler(src, Version("1.2"), Callbacks(src.Callbacks.Stats), Budget(budget.Current().Public), Hub(notify.NewHub(src.Queue, quiet)), Gate(func() map[string]int64 { return map[string]int64{"held": 2} }, func() int64 { return 0 }))
	join(t, src, "sale", 3)
	must(src.Limiter.Check(t.Context(), "sms", bucket.Call{Cost: 4, Keys: map[string]string{"user": "a-caller"}}))
	text := scrape(t, handler, "admit_redis_up 1", `admit_room_waiting{room="sale"} 3`, `admit_room_joined_total{room="sale"} 3`,
		`admit_room_state{room="sale",state="paused"} 1`, `admit_room_rate{room="orders"} 2`, `admit_room_breaker_open{room="orders"} 0`,
		`admit_limit_quota_remaining{limit="sms",rule="daily"} 96`, `admit_limit_rate{limit="sms"} 5`, `admit_gate_requests_total{outcome="held"} 2`,
		`admit_room_bottleneck{cause="paused",room="sale"} 1`, `admit_room_kept_jobs{room="orders"} 0`, `admit_room_wait_seconds_count{room="sale"} 0`,
		`admit_room_kept_evicted_total{room="orders"} 0`)
	if strings.Contains(text, "a-caller") {
		t.Error("a caller's key is in a label")
	}
	check := exec.Command("promtool", "check", "metrics")
	check.Stdin = strings.NewReader(text)
	if out, err := check.CombinedOutput(); err != nil {
		t.Errorf("promtool check metrics: %v\n%s", err, out)
	}

	for _, outage := range []func(){server.Freeze, server.Kill} {
		outage()
		if text := scrape(t, handler, "admit_redis_up 0", `admit_build_info{version="1.2"} 1`); strings.Contains(text, "admit_room_") {
			t.Error("rooms have figures although Redis is away")
		}
	}
}

func TestAClosedJobRoomReadsAsClosed(t *testing.T) {
	t.Parallel()
	src := newSource(t, storetest.New(t), `rooms: {orders: {rate: 1/s, closed: true, upstream: {url: "http://127.0.0.1:9"}}}`)
	if snapshot := src.Catalog.Current(); !must(src.readAll(t.Context(), snapshot, subjects(snapshot)))[0].Closed {
		t.Error("the status does not say that the room is closed")
	}
}

// The rules and the dashboard run against real series in package e2e.
func TestEveryMetricIsInTheManual(t *testing.T) {
	t.Parallel()
	manual := string(must(os.ReadFile("../../docs/monitoring.md")))
	name := regexp.MustCompile(`"(admit_\w+)"`)
	for _, file := range append(must(filepath.Glob("*.go")), "../alert/alerter.go") {
		for _, found := range name.FindAllStringSubmatch(string(must(os.ReadFile(file))), -1) {
			if !strings.HasSuffix(file, "_test.go") && !strings.Contains(manual, "`"+found[1]) {
				t.Errorf("docs/monitoring.md does not have %s", found[1])
			}
		}
	}
}
