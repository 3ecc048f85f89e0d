package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"admit/e2e/harness"
	"admit/internal/metrics/promtest"
	"admit/internal/store/storetest"
)

func deployed(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile("../deploy/" + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// promQL returns the values of a query's series.
func promQL(t *testing.T, prometheus, query string) (values []string) {
	t.Helper()
	reply, err := harness.Try(http.MethodGet, prometheus+"/api/v1/query?query="+url.QueryEscape(query), "")
	var answer struct {
		Data struct{ Result []struct{ Value [2]any } }
	}
	if err != nil || reply.Status != http.StatusOK || json.Unmarshal([]byte(reply.Body), &answer) != nil {
		t.Fatalf("%s: %v %s", query, err, reply.Body)
	}
	for _, series := range answer.Data.Result {
		values = append(values, fmt.Sprint(series.Value[1]))
	}
	return values
}

func TestPrometheusRules(t *testing.T) {
	t.Parallel()
	if out, err := exec.Command("promtool", "test", "rules", "../deploy/prometheus/rules_test.yml").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	tests := deployed(t, "prometheus/rules_test.yml")
	for _, rule := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(deployed(t, "prometheus/rules.yml"), -1) {
		if !strings.Contains(tests, `alertname="`+rule[1]+`"`) {
			t.Errorf("no test makes %s fire", rule[1])
		}
	}
}

func TestPrometheusOnTwoNodes(t *testing.T) {
	t.Parallel()
	sink := harness.Record(t, nil)
	config := func(prometheus, adaptive string) string {
		return fmt.Sprintf(`
rooms:
  sale: {rate: 10/s, paused: true, max_active: 5}
  orders: {rate: 10/s, upstream: {url: %[1]q}}
limits:
  sms: {rules: [{quota: 100/day}, {rate: 50/s}]%[3]s}
gate: {listen: "127.0.0.1:0", origin: %[1]q, routes: [{path: /, room: sale}]}
alerts: {channels: {ops: {type: webhook, url: %[1]q}}}
prometheus: {url: %[2]q}`, sink.URL, prometheus, adaptive)
	}
	stack := harness.New(t, config(sink.URL, ""))
	a, b := stack.Serve(), stack.Serve()
	for range 3 {
		a.Join("sale", "")
	}
	host := func(url string) string { return strings.TrimPrefix(url, "http://") }
	rules, dashboard := deployed(t, "prometheus/rules.yml"), deployed(t, "grafana/admit.json")
	prometheus := promtest.Start(t, map[string]string{
		"admin_token": harness.AdminToken, "rules.yml": rules,
		"prometheus.yml": strings.NewReplacer("15s", "1s", "127.0.0.1:8081", host(a.Admin)+`", "`+host(b.Admin), "127.0.0.1:9093", host(sink.URL)).
			Replace(deployed(t, "prometheus/prometheus.yml")),
	})
	storetest.Await(t, "two scrapes of both nodes", func() bool { return len(promQL(t, prometheus, "rate(admit_room_joined_total[1m])")) == 4 })

	for _, name := range regexp.MustCompile(`[^:\w](admit_\w+)`).FindAllStringSubmatch(rules+dashboard, -1) {
		if !strings.HasSuffix(name[1], "_") && len(promQL(t, prometheus, name[1])) == 0 {
			t.Errorf("admit does not export %s", name[1])
		}
	}
	var grafana struct {
		Panels []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	if err := json.Unmarshal([]byte(dashboard), &grafana); err != nil {
		t.Fatal(err)
	}
	variables := strings.NewReplacer("$job", "admit", "$room", "sale|orders", "$limit", ".*", "$__rate_interval", "1m")
	for _, panel := range grafana.Panels {
		for _, target := range panel.Targets {
			query := variables.Replace(target.Expr)
			storetest.Await(t, "a series from "+query, func() bool { return len(promQL(t, prometheus, query)) > 0 })
			if regexp.MustCompile(`\bsum\b.*admit_(room|limit)_`).MatchString(query) {
				t.Errorf("%s counts the cluster once for each node", query)
			}
			if target.LegendFormat == "{{room}} waiting" && fmt.Sprint(promQL(t, prometheus, query+" > 0")) != "[3]" {
				t.Errorf("three wait, and the dashboard has %v", promQL(t, prometheus, query))
			}
		}
	}

	// The line is now twice as long as this limit likes it.
	stack.WriteConfig(config(prometheus, ", adaptive: {min: 5/s, query: admit_room_waiting, target: 1.5}"))
	a.Signal(syscall.SIGHUP)
	b.Signal(syscall.SIGHUP)
	storetest.Await(t, "the limit to fall", func() bool {
		return strings.Contains(b.CallAdmin(http.MethodGet, "/metrics", "").Body, `admit_limit_rate{limit="sms"} 22.5`) &&
			strings.Contains(a.Log()+b.Log(), "the query gives 3, over 1.5")
	})
}

func TestAnAlertOutlivesTheProcessThatFiredIt(t *testing.T) {
	t.Parallel()
	hook := harness.Record(t, nil)
	stack := harness.New(t, fmt.Sprintf(`
rooms: {orders: {rate: 10/s, upstream: {url: %q}}}
alerts: {stalled_after: 1s, resolve_after: 1s, channels: {ops: {type: webhook, url: %q, only: stalled}}}`, harness.Record(t, nil).URL, hook.URL))
	first := stack.Serve("--no-worker")
	first.Join("orders", "")
	if body := hook.Await(1)[0].Body; !strings.Contains(body, `"alert.firing"`) || !strings.Contains(body, "no worker is running") {
		t.Fatalf("got %s", body)
	}
	second := stack.Serve("--no-worker")
	first.Stop()
	if reply := second.CallAdmin(http.MethodGet, "/v1/alerts", ""); !strings.Contains(reply.Body, `"stalled"`) {
		t.Errorf("the second process lists %s", reply.Body)
	}
	stack.Worker()
	if seen := hook.Await(2); len(seen) != 2 || !strings.Contains(seen[1].Body, `"alert.resolved"`) {
		t.Errorf("got %+v", seen)
	}
}

func TestAnExpiredKeyIsSeenAndASpentQuotaIsNoStall(t *testing.T) {
	t.Parallel()
	hook := harness.Record(t, nil)
	denying := harness.Record(t, func(w http.ResponseWriter, _ harness.Seen) { w.WriteHeader(http.StatusUnauthorized) })
	node := harness.New(t, fmt.Sprintf(`
rooms:
  sms: {rate: 10/s, upstream: {url: %[1]q}}
  daily: {rate: 10/s, spend: one, max_wait: 100d, upstream: {url: %[2]q}}
  paced: {rate: 10/s, per_subject: {rate: 1/h}, upstream: {url: %[2]q}}
limits: {one: {rules: [{quota: 1/month}]}}
alerts: {stalled_after: 1s, overload_after: 1s, channels: {ops: {type: webhook, url: %[3]q, only: [upstream_denied]}}}`,
		denying.URL, harness.Record(t, nil).URL, hook.URL)).Serve()
	for range 3 {
		node.Join("daily", "")
		node.Join("paced", `{"subject": "a"}`)
	}
	for range 30 {
		node.Join("sms", "")
	}
	if body := hook.Await(1)[0].Body; !strings.Contains(body, `"upstream_denied"`) || !strings.Contains(body, `"sms"`) {
		t.Errorf("got %s", body)
	}
	// That takes three seconds, in which the other rooms stand still.
	storetest.Await(t, "the alert to count all thirty, and no stall", func() bool {
		alerts := node.CallAdmin(http.MethodGet, "/v1/alerts", "").Body
		return strings.Contains(alerts, "last 30 answers") && !strings.Contains(alerts, "stalled") && !strings.Contains(alerts, "scale_out")
	})
	text := node.CallAdmin(http.MethodGet, "/metrics", "").Body
	for _, line := range []string{
		`admit_room_upstream_answers_total{class="4xx",room="sms"} 30`, `admit_room_upstream_denied_total{room="sms"} 30`,
		`admit_room_wait_seconds_bucket{room="sms",le="600"} 30`, `admit_room_upstream_latency_seconds_count{room="sms"} 30`,
		`admit_room_bottleneck{cause="quota",room="daily"} 1`, `admit_room_bottleneck{cause="per_subject",room="paced"} 1`,
	} {
		if !strings.Contains(text, line+"\n") {
			t.Errorf("the metrics have no %s", line)
		}
	}
}

func TestARoomAndALimitFollowTheUpstreamsErrors(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	upstream := harness.Record(t, func(w http.ResponseWriter, _ harness.Seen) {
		if calls.Add(1)%2 == 0 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	node := harness.New(t, fmt.Sprintf(`
rooms: {orders: {rate: 40/s, upstream: {url: %q}, adaptive: {min: 10/s}}}
limits: {api: {rules: [{key: user, rate: 8/s}], adaptive: {min: 4/s, room: orders}}}`, upstream.URL)).Serve()
	storetest.Await(t, "both rates to reach their minimum", func() bool {
		node.Join("orders", "")
		text := node.CallAdmin(http.MethodGet, "/metrics", "").Body
		return strings.Contains(text, "admit_room_rate{room=\"orders\"} 10\n") && strings.Contains(text, "admit_limit_rate{limit=\"api\"} 4\n")
	})
	storetest.Await(t, "a reason in the log", func() bool { return strings.Contains(node.Log(), "of calls fail, over 5%") })
}
