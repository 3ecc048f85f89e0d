package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"admit/client"
	"admit/e2e/harness"
	"admit/internal/admin"
	"admit/internal/store/storetest"
)

// shell runs admit's commands against one node.
type shell struct {
	t     *testing.T
	stack *harness.Stack
	node  *harness.Node
}

func newShell(t *testing.T, config string) shell {
	stack := harness.New(t, config)
	node := stack.Serve()
	stack.Env = append(stack.Env, "ADMIT_ADMIN="+node.Admin, "ADMIT_ACTOR=night-shift",
		"GORACE=atexit_sleep_ms=0") // or each command of a race build lingers for a second
	return shell{t, stack, node}
}

// run runs a command, which must succeed and print each of wanted, give or take the spaces between columns.
func (s shell) run(command string, wanted ...string) string {
	s.t.Helper()
	out, err := s.stack.Command("admit", strings.Fields(command)...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("admit %s: %v\n%s", command, err, out)
	}
	for _, want := range wanted {
		if !strings.Contains(strings.Join(strings.Fields(string(out)), " "), want) {
			s.t.Errorf("admit %s does not print %q:\n%s", command, want, out)
		}
	}
	return string(out)
}

func TestRunningARoomFromTheShell(t *testing.T) {
	t.Parallel()
	sh := newShell(t, controlledSale)
	inside, waiting := sh.node.Join("sale", ""), sh.node.Join("sale", `{"subject": "user-42"}`)

	sh.run("rooms", "sale visitors open 1/h 1 1")
	sh.run("pause sale", "sale visitors paused")
	sh.run("set sale rate=2/h max_active=9 stock=0", "sold_out 2/h 1 1/9 - 0 max_active,paused,rate", "rate 2/h (overridden; the file has 1/h)")
	sh.run("set sale stock=", "paused 2/h 1 1/9 - - max_active")
	sh.run("resume sale", "open 2/h")
	sh.run("ticket sale "+strings.ToLower(shortCode(waiting)), "state waiting", "position 1", "subject user-42")
	sh.run("front sale "+shortCode(waiting), "position 1")
	if out := sh.run("ticket sale --json "+shortCode(inside), `"state": "admitted"`); strings.Contains(out, inside.ID) || strings.Contains(out, "pass") {
		t.Errorf("a look-up shows a credential: %s", out)
	}
	sh.run("revert sale rate", "open 1/h", "max_active 9 (overridden; the file has none)")
	sh.run("close sale", "closed")
	sh.node.Await(waiting, client.Expired)
	sh.run("reopen sale", "open")
	sh.run("export sale", "minute_utc,waiting,active")

	expectFailure(t, sh.stack, "add --yes", "admit", "reset", "sale")
	expectFailure(t, sh.stack, "write 5/s, 5/m or 5/h", "admit", "set", "sale", "rate=5")
	expectFailure(t, sh.stack, `no such room: "sael"`, "admit", "pause", "sael")
	expectFailure(t, sh.stack, "there is no such route", "admit", "rooms", "--admin", sh.node.API)
	sh.run("reset sale --yes", "open 1/h 0 0/9 0s 100")
	if reply := sh.node.CallAPI(http.MethodGet, inside.URL, ""); reply.Status != http.StatusNotFound {
		t.Errorf("a ticket from before the reset: %d %s", reply.Status, reply.Body)
	}

	sh.run("revert sale")
	var list admin.List[admin.Room]
	if err := json.Unmarshal([]byte(sh.run("rooms --json")), &list); err != nil || list.Total != 1 || list.Items[0].Overridden != nil {
		t.Errorf("rooms --json: %+v, %v", list, err)
	}
	sh.run("audit sale", "claiming to be night-shift at 127.0.0.1 reset sale", "changed rate from 1/h to 2/h", "paused the room",
		"changed the stock from 100 to 0", "removed the stock (it was 0)")
}

func TestRunningLimitsFromTheShell(t *testing.T) {
	t.Parallel()
	sh := newShell(t, controlledSale)
	check := func(status int) {
		t.Helper()
		storetest.Await(t, "a check to answer "+http.StatusText(status), func() bool {
			return sh.node.CallAPI(http.MethodPost, "/v1/limits/login/check", `{"keys": {"ip": "192.0.2.7"}}`).Status == status
		})
	}
	check(http.StatusTooManyRequests)
	expectFailure(t, sh.stack, "name one, such as ip, and its value", "admit", "usage", "login")
	sh.run("usage login ip 192.0.2.7", "ip 2 2 0")
	sh.run("usage login ip 192.0.2.7 --clear", "ip 0 2 2")
	check(http.StatusOK)
	sh.run("set --limit login rules.ip.rate=9/h", "login ip=9/h")
	sh.run("override login ip 192.0.2.7 block", `{"192.0.2.7":{"block":true}}`)
	sh.run("usage login ip 192.0.2.7", "blocked")
	check(http.StatusTooManyRequests)
	sh.run("override login ip 192.0.2.7 rate=100/h", `{"192.0.2.7":{"rate":"100/h"}}`)
	check(http.StatusOK)
	sh.run("override login ip 192.0.2.7 Rate=200/h", `{"192.0.2.7":{"rate":"200/h"}}`)
	if out := sh.run("override login ip 192.0.2.7 none"); strings.Contains(out, "overrides") {
		t.Errorf("a trace of the override is left:\n%s", out)
	}
	sh.run("revert --limit login", "login ip=2/h")
	sh.run("limits", "sms global=50/month 0 0 50/50")
	storetest.Await(t, "the heaviest caller", func() bool { return strings.Contains(sh.run("limits login"), "192.0.2.7") })

	sh.run("usage partner api_key sk-live-1234 --clear")
	sh.run("override partner api_key sk-live-1234 block")
	if out := sh.run("audit", "clear usage partner", "set partner", "changed rules[0].rate from 2/h to 9/h"); strings.Contains(out, "sk-live") {
		t.Errorf("the audit log holds a credential:\n%s", out)
	}
}

// failingShop returns a config whose upstream fails, and a job whose callback's receiver refuses it for good, but only once.
func failingShop(t *testing.T) (config, job string, receiver *harness.Recorder) {
	upstream := harness.Record(t, func(w http.ResponseWriter, _ harness.Seen) { w.WriteHeader(http.StatusInternalServerError) })
	var gone sync.Once
	receiver = harness.Record(t, func(w http.ResponseWriter, _ harness.Seen) { gone.Do(func() { w.WriteHeader(http.StatusGone) }) })
	config = "rooms: {orders: {rate: 9/s, upstream: {url: '" + upstream.URL + "'}}}\n" + allowLoopback
	return config, `{"subject": "<img src=x>", "request": {"path": "/"}, "callback_url": "` + receiver.URL + `"}`, receiver
}

func TestFailuresAndAlertsFromTheShell(t *testing.T) {
	t.Parallel()
	config, job, receiver := failingShop(t)
	chat := harness.Record(t, nil)
	sh := newShell(t, config+"alerts: {channels: {ops: {type: slack, url: '"+chat.URL+"'}, cn: {type: wecom, url: '"+chat.URL+"/cn'}}}")
	ticket := sh.node.Await(sh.node.Join("orders", job), client.Failed)
	sh.run("failures orders", shortCode(ticket)+" <img src=x>", "500")

	sh.run("ticket orders "+shortCode(ticket), "kept true", "Request: POST /", "Last answer: 500")
	sh.run("tickets orders --state failed", shortCode(ticket)+" failed", "POST / true")

	var failed admin.List[struct{ ID string }]
	storetest.Await(t, "the callback to be given up", func() bool {
		return json.Unmarshal([]byte(sh.run("callbacks --json")), &failed) == nil && len(failed.Items) == 1
	})
	sh.run("callbacks", "orders "+shortCode(ticket)+" ticket.failed", "410")
	sh.run("resend "+failed.Items[0].ID, "left: 0")
	if seen := receiver.Await(2); seen[0].Header.Get("webhook-id") != seen[1].Header.Get("webhook-id") {
		t.Error("the callback came again under another id")
	}

	sh.run("pause orders")
	expectFailure(t, sh.stack, "add --confirm", "admit", "retry", "orders", shortCode(ticket))
	expectFailure(t, sh.stack, "1 ticket would be put back in the line; add --yes", "admit", "retry", "orders", "--confirm")
	sh.run("retry orders --confirm --yes", "1 ticket was put back")
	expectFailure(t, sh.stack, "subject is empty", "admit", "remove", "orders", "--state=waiting", "--subject=", "--yes")
	sh.run("remove orders --state waiting --yes", "1 ticket was removed")

	sh.run("create sms rate=5/s per_subject.rate=1/s upstream.url=http://127.0.0.1:1", "sms jobs", "rate 5/s", "in no file")
	sh.run("pace sms acme.com rate=3/s", `"overrides":{"acme.com":{"rate":"3/s"}}`)
	if out := sh.run("pace sms acme.com --revert"); strings.Contains(out, "acme") {
		t.Errorf("a trace of the subject's pace is left:\n%s", out)
	}
	sh.run("retire sms --yes", "sms jobs retired")

	sh.run("alerts")
	expectFailure(t, sh.stack, "not every channel took the message", "admit", "alerts", "--test") // WeCom needs an errcode of 0
	if seen := chat.Seen(); len(seen) < 2 {
		t.Errorf("the channels got %v", seen)
	}
}

func TestTheStarterRunsAndIsNeverOverwritten(t *testing.T) {
	t.Parallel()
	sh := shell{t: t, stack: harness.On(t, "", slowSale)}
	expectFailure(t, sh.stack, "admit.yaml exists", "admit", "init")
	path := filepath.Join(sh.stack.Dir, "admit.yaml")
	if text, _ := os.ReadFile(path); string(text) != slowSale || os.Remove(path) != nil {
		t.Fatalf("the file now holds %s", text)
	}
	sh.stack.Env = append(sh.stack.Env, "ADMIT_CONFIG=") // as good as unset
	sh.run("init", "Wrote admit.yaml")
	sh.run("check")
	sh.run("schema", `"max_active"`)

	// With no token in the environment, the commands find the one that the server made.
	sh.stack.Env = append(sh.stack.Env, "ADMIT_ADMIN_TOKEN=")
	expectFailure(t, sh.stack, "ADMIT_ADMIN_TOKEN is not set", "admit", "rooms")
	sh.run("rooms --admin "+strings.TrimPrefix(sh.stack.Serve().Admin, "http://"), "orders jobs open 20/s", "sale visitors open 300/m")
}
