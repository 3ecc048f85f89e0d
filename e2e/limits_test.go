package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"admit/client"
	"admit/e2e/harness"
	"admit/internal/store/storetest"
)

// limitReply holds the fields of a verdict and of a problem.
type limitReply struct {
	harness.Reply    `json:"-"`
	Allowed          bool     `json:"allowed"`
	Remaining        *int64   `json:"remaining"`
	DelaySeconds     *float64 `json:"delay_seconds"`
	Degraded         bool     `json:"degraded"`
	Receipt          string   `json:"receipt"`
	Refunded         bool     `json:"refunded"`
	Field            string   `json:"field"`
	ViolatedPolicies []string `json:"violated-policies"`
}

func callLimit(t *testing.T, n *harness.Node, path, body string, status int) limitReply {
	t.Helper()
	reply := limitReply{Reply: n.CallAPI(http.MethodPost, "/v1/limits/"+path, body)}
	if err := json.Unmarshal([]byte(reply.Body), &reply); err != nil || status != 0 && reply.Status != status {
		t.Fatalf("%s %s: got %d %s, want %d", path, body, reply.Status, reply.Body, status)
	}
	return reply
}

func awaitLimitOnRedis(t *testing.T, n *harness.Node, limit string) {
	t.Helper()
	storetest.Await(t, "the limit to be on Redis", func() bool {
		return !callLimit(t, n, limit+"/check", `{"cost": 0, "keys": {"user": "probe"}}`, 0).Degraded
	})
}

var refusedByAB = regexp.MustCompile(`(?s)Complete requests:\s+10000\s+Failed requests:\s+0\s+Non-2xx responses:\s+(\d+)`)

// flood runs ab against all nodes at once, and returns how many calls they allowed.
func flood(t *testing.T, nodes []*harness.Node, limit, body string) int64 {
	t.Helper()
	file := filepath.Join(t.TempDir(), "body.json")
	if err := os.WriteFile(file, []byte(body), 0o600); err != nil {
		t.Fatal(err)
	}
	var allowed atomic.Int64
	var runs sync.WaitGroup
	for _, n := range nodes {
		runs.Go(func() {
			out, err := exec.CommandContext(t.Context(), "ab", "-n", "10000", "-c", "200", "-k", "-l", "-q", "-p", file,
				"-T", "application/json", "-H", "Authorization: Bearer "+harness.APIKey, n.API+"/v1/limits/"+limit+"/check").CombinedOutput()
			match := refusedByAB.FindSubmatch(out)
			if err != nil || match == nil {
				t.Errorf("ab: %v\n%s", err, out)
				return
			}
			refused, _ := strconv.ParseInt(string(match[1]), 10, 64)
			allowed.Add(10000 - refused)
		})
	}
	runs.Wait()
	return allowed.Load()
}

func TestTwoNodesLetThroughExactlyTheLimit(t *testing.T) {
	algorithms := []string{"token_bucket", "leaky_bucket", "fixed_window", "sliding_window", "sliding_log"}
	config := "limits:\n"
	for _, algorithm := range algorithms {
		config += fmt.Sprintf("  %[1]s: {rules: [{key: user, rate: 3000/3000h, algorithm: %[1]s}]}\n", algorithm)
	}
	stack := harness.New(t, config)
	nodes := []*harness.Node{stack.Serve(), stack.Serve()}
	outages := func() int { return strings.Count(nodes[0].Log()+nodes[1].Log(), "deciding without Redis") }
	for _, algorithm := range algorithms {
		// A stall of the whole machine looks like an outage, in which no count is exact. That round is run again.
		for round := 1; ; round++ {
			before := outages()
			allowed := flood(t, nodes, algorithm, fmt.Sprintf(`{"keys": {"user": "%d"}}`, round))
			if allowed == 3000 {
				break
			}
			if outages() == before || round == 3 {
				t.Fatalf("%s let %d through, want 3000", algorithm, allowed)
			}
			awaitLimitOnRedis(t, nodes[0], algorithm)
			awaitLimitOnRedis(t, nodes[1], algorithm)
		}
	}
}

func TestLimitReplies(t *testing.T) {
	const config = `
limits:
  api:
    rules: [{key: user, rate: 3/3h, algorithm: leaky_bucket}]
    overrides: {user: {bad: {block: true}, own: {exempt: true}}}
`
	stack := harness.New(t, config)
	a, b := stack.Serve(), stack.Serve()
	const ada = `{"keys": {"user": "ada"}}`

	first := callLimit(t, a, "api/check", `{"keys": {"user": "ada"}, "cost": 2, "refundable": true}`, http.StatusOK)
	if !first.Allowed || *first.Remaining != 1 || *first.DelaySeconds != 0 || first.Header.Get("RateLimit-Policy") != `"user";q=3;w=10800` {
		t.Fatalf("got %+v", first)
	}
	if second := callLimit(t, b, "api/check", ada, http.StatusOK); *second.Remaining != 0 || *second.DelaySeconds < 7000 {
		t.Fatalf("got %+v", second)
	}
	refusal := callLimit(t, b, "api/check", ada, http.StatusTooManyRequests)
	retry, _ := strconv.Atoi(refusal.Header.Get("Retry-After"))
	if retry < 3400 || retry > 3600 || refusal.Header.Get("X-RateLimit-Remaining") != "0" ||
		refusal.Header.Get("Content-Type") != "application/problem+json" || !slices.Equal(refusal.ViolatedPolicies, []string{"user"}) {
		t.Fatalf("got %+v", refusal)
	}

	refund, _ := json.Marshal(client.Refund{Receipt: first.Receipt, Amount: new(1)})
	if !callLimit(t, a, "api/refund", string(refund), http.StatusOK).Refunded || callLimit(t, b, "api/refund", string(refund), http.StatusOK).Refunded {
		t.Fatal("want only the first refund to count")
	}
	storetest.Await(t, "the refund to be usable", func() bool { return callLimit(t, b, "api/check", ada, 0).Allowed })
	callLimit(t, a, "api/check", ada, http.StatusTooManyRequests)

	stack.WriteConfig(strings.Replace(config, "3/3h", "4/4h", 1))
	a.Signal(syscall.SIGHUP)
	storetest.Await(t, "the new rate", func() bool { return callLimit(t, b, "api/check", ada, 0).Allowed })
	callLimit(t, b, "api/check", ada, http.StatusTooManyRequests)

	if got := callLimit(t, a, "api/check", `{"keys": {"user": "own"}}`, http.StatusOK); got.Remaining != nil || got.Header.Get("RateLimit") != "" {
		t.Errorf("an exempt caller got %+v", got)
	}
	for _, body := range []string{`{"keys": {"user": "bad"}}`, `{"keys": {"user": "x"}, "cost": 5}`} {
		if got := callLimit(t, a, "api/check", body, http.StatusTooManyRequests); got.Header.Get("Retry-After") != "" {
			t.Errorf("%s can never pass, but got %+v", body, got)
		}
	}
	for body, field := range map[string]string{"": "keys.user", `{"cost": -1}`: "cost", `{"cost": 1.5}`: "cost", `{"key": "x"}`: "key"} {
		if got := callLimit(t, a, "api/check", body, http.StatusBadRequest); got.Field != field {
			t.Errorf("%q: got %s, want a fault in %s", body, got.Body, field)
		}
	}
	callLimit(t, a, "api/refund", `{"receipt": "x"}`, http.StatusBadRequest)
	callLimit(t, a, "other/check", ada, http.StatusNotFound)
	for _, route := range []string{"check", "refund"} {
		if got := a.Call(http.MethodPost, a.API+"/v1/limits/api/"+route, ada); got.Status != http.StatusUnauthorized {
			t.Errorf("%s without the key: got %d", route, got.Status)
		}
	}
}

func TestLimitsAnswerWhileRedisHangs(t *testing.T) {
	stack := harness.New(t, `
limits:
  api: {rules: [{rate: 10/10h}]}
  paid: {rules: [{quota: 100/month}]}
`)
	stack.Serve()
	n := stack.Serve()
	stack.Redis.Freeze()
	for i := range 8 {
		if got := callLimit(t, n, "api/check", "", 0); !got.Degraded || got.Allowed != (i < 5) {
			t.Fatalf("call %d got %s, want the first five allowed as this node's half", i, got.Body)
		}
	}
	if got := callLimit(t, n, "paid/check", "", http.StatusTooManyRequests); !got.Degraded || got.Header.Get("Retry-After") != "1" {
		t.Fatalf("got %+v", got)
	}
	stack.Redis.Thaw()
	awaitLimitOnRedis(t, n, "paid")
	if got := callLimit(t, n, "paid/check", "", http.StatusOK); *got.Remaining != 99 {
		t.Fatalf("got %s", got.Body)
	}
}
