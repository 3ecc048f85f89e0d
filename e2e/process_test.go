package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"admit/client"
	"admit/e2e/harness"
	"admit/internal/store/storetest"
)

const slowSale = "rooms:\n  sale: {rate: 1/h, public: true}\n"

func expectFailure(t *testing.T, stack *harness.Stack, want string, command ...string) {
	t.Helper()
	out, err := stack.Command(command[0], command[1:]...).CombinedOutput()
	if err == nil || !strings.Contains(string(out), want) {
		t.Errorf("%v gave %v and %s; want a failure with %q", command, err, out, want)
	}
}

func TestThePrivateRedisSurvivesAKill(t *testing.T) {
	t.Parallel()
	stack := harness.On(t, "", slowSale)
	stack.Env = nil
	front := stack.Serve()
	keyFile := filepath.Join(stack.Dir, "admit-data", "api_key")
	key, err := os.ReadFile(keyFile)
	if info, _ := os.Stat(keyFile); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the key's file: %v, %v", info, err)
	}
	join := func() client.Ticket {
		return front.Join("sale", `{"subject": "s"}`, "Authorization", "Bearer "+strings.TrimSpace(string(key)))
	}
	join()
	waiting := join()
	expectFailure(t, stack, "admit-data", "admit", "serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0")
	front.Kill()
	front.Start()
	if got, next := front.Poll(waiting), join(); got.Position != 1 || next.Position != 2 {
		t.Fatalf("after the restart: %+v and %+v", got, next)
	}
	front.Stop()
}

func TestAMistakeStopsTheStart(t *testing.T) {
	t.Parallel()
	stack := harness.New(t, "rooms:\n  sale:\n    rate: 300\n")
	expectFailure(t, stack, "admit.yaml:3: rooms.sale.rate", "admit", "serve")
	expectFailure(t, stack, "300/s", "admit", "check")
	expectFailure(t, stack, "admit init", "admit", "check", "--config", "other.yaml")
	stack.WriteConfig(slowSale)
	if out, err := stack.Command("admit", "check").CombinedOutput(); err != nil || !strings.Contains(string(out), "persistence") {
		t.Errorf("a good file gave %v and %s", err, out)
	}
	stack.Env = nil
	expectFailure(t, stack, "ADMIT_API_KEY is not set", "admit", "serve")
	expectFailure(t, stack, "ADMIT_CALLBACK_SECRET is not set", "worker")
}

func TestEveryMissingVariableIsNamedAtOnce(t *testing.T) {
	t.Parallel()
	stack := harness.On(t, "redis://127.0.0.1:"+storetest.FreePort(t), `
rooms:
  sms: {rate: 1/s, upstream: {url: "http://127.0.0.1:1", headers: {X-Id: "${SMS_ID}", X-Key: "${SMS_USER}:${SMS_KEY}"}}}
operators:
  desk: {role: viewer, token: "${DESK_OLD},${DESK_NEW}"}
gate: {routes: [{path: /sms, room: sms}, {path: /mail, room: misspelt}]}
`)
	stack.Env = nil
	const secrets, headers = "DESK_OLD DESK_NEW ", "SMS_ID SMS_USER SMS_KEY "
	const all = secrets + headers + "ADMIT_API_KEY ADMIT_ADMIN_TOKEN ADMIT_CALLBACK_SECRET"
	for command, names := range map[string]string{
		"admit check":                secrets + headers,
		"admit serve":                all,
		"admit serve --no-worker":    all,
		"worker --config admit.yaml": secrets + "ADMIT_CALLBACK_SECRET",
	} {
		words := strings.Fields(command)
		out, err := stack.Command(words[0], words[1:]...).CombinedOutput()
		for name := range strings.FieldsSeq(names) {
			if err == nil || !strings.Contains(string(out), name) {
				t.Errorf("%s gave %v, and does not name %s:\n%s", command, err, name, out)
			}
		}
	}
}

func TestAnEmptyValueIsRefused(t *testing.T) {
	t.Parallel()
	// Should a value be let through, the file's mistake stops a start, and the admin address is the test's own.
	stack := harness.On(t, "", "rooms: {sale: {}}")
	stack.Env = append(stack.Env, "ADMIT_CONFIG=admit.yaml", "ADMIT_ADMIN=127.0.0.1:"+storetest.FreePort(t))
	for command, name := range map[string]string{
		"admit|check|--redis|":        "--redis",
		"admit|check|--site= ":        "--site",
		"admit|serve|--admin-listen=": "--admin-listen",
		"admit|rehearse|--config|":    "--config",
		"admit|create|sale|--file=":   "--file",
		"admit|usage|login||--clear":  "<key>",
		"admit|revert|sale|rate|":     "<settings>",
		"admit|remove|sale||--yes":    "<code>",
		"worker":                      "ADMIT_REDIS",
		"worker|--admin-listen|":      "--admin-listen",
	} {
		expectFailure(t, stack, name+" is empty", strings.Split(command, "|")...)
	}
	for _, variable := range []string{"ADMIT_LISTEN", "ADMIT_ADMIN_LISTEN", "ADMIT_DATA_DIR"} {
		stack.Env = []string{variable + "="}
		expectFailure(t, stack, variable+" is empty", "admit", "serve")
	}
}

func TestWithRedisDownAJoinIsRefusedAndTheDrainResumes(t *testing.T) {
	t.Parallel()
	upstream := harness.Record(t, nil)
	stack := harness.New(t, jobRoom("rate: 100/s", upstream.URL), "--appendonly", "yes", "--appendfsync", "always")
	front := stack.Serve("--no-worker")
	stored := front.Join("orders", "")
	if stored.Reason != client.ReasonNoWorker || stored.WaitSeconds != nil {
		t.Errorf("with no worker: %+v", stored)
	}
	stack.Redis.Kill()
	if got := front.CallAPI("POST", "/v1/rooms/orders/tickets", ""); got.Status != 503 || got.Header.Get("Retry-After") == "" {
		t.Errorf("a join gave %+v", got)
	}
	for _, base := range []string{front.API, front.Admin} {
		if live, ready := front.Call("GET", base+"/healthz", ""), front.Call("GET", base+"/readyz", ""); live.Status != 200 || ready.Status != 503 {
			t.Errorf("health is %+v and readiness %+v", live, ready)
		}
	}
	expectFailure(t, stack, "Redis", "admit", "health", "--url", front.Admin+"/readyz")
	stack.Redis.Restart()
	storetest.Await(t, "readiness", func() bool { return front.Call("GET", front.API+"/readyz", "").Status == 200 })
	stack.Worker()
	upstream.Await(1)
	front.Await(stored, client.Done)
}

func TestAShutdownLetsRunningJobsFinish(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	upstream := harness.Record(t, func(http.ResponseWriter, harness.Seen) { <-release })
	stack := harness.New(t, jobRoom("rate: 100/s", upstream.URL))
	front, worker := stack.Serve("--no-worker"), stack.Worker()
	job := front.Join("orders", "")
	upstream.Await(1)
	if got := front.CallAPI("DELETE", job.URL, ""); got.Status != http.StatusConflict {
		t.Errorf("cancelling a running job gave %+v", got)
	}
	go func() {
		defer close(release)
		storetest.Await(t, "the worker to begin stopping", func() bool { return strings.Contains(worker.Log(), "stopping") })
	}()
	worker.Stop()
	if got := front.Poll(job); got.State != client.Done {
		t.Fatalf("got %+v", got)
	}
}

func TestAReloadChangesRoomsAndABadFileChangesNothing(t *testing.T) {
	t.Parallel()
	stack := harness.New(t, slowSale)
	front := stack.Serve()
	reload := func(config, logged string) {
		before := strings.Count(front.Log(), logged)
		stack.WriteConfig(config)
		front.Signal(syscall.SIGHUP)
		storetest.Await(t, logged, func() bool { return strings.Count(front.Log(), logged) > before })
	}
	front.Join("sale", "")
	waiting := front.Join("sale", "")
	reload("rooms: {sale: {rate: fast}}", "old settings stay")
	if got := front.Poll(waiting); *got.WaitSeconds < 3000 {
		t.Fatalf("after a bad file: %+v", got)
	}
	reload("rooms: {sale: {rate: 1/s}}", `"reloaded"`)
	second := front.Join("sale", "")
	reload("rooms: {other: {rate: 1/s}}", `"reloaded"`)
	if got := front.CallAPI("POST", "/v1/rooms/sale/tickets", ""); got.Status < 400 || got.Status >= 500 {
		t.Fatalf("a room that is out of the file answered %+v", got)
	}
	front.Await(second, client.Admitted)
}

func TestAStopKeepsTheSiteOpenWhileJobsEnd(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	upstream, shop := harness.Record(t, func(http.ResponseWriter, harness.Seen) { <-release }), harness.Record(t, nil)
	stack := harness.New(t, jobRoom("rate: 100/s", upstream.URL)+"\n  sale: {rate: 5/s}\n"+
		"gate: {origin: "+shop.URL+", routes: [{path: /api, room: orders}]}")
	front := stack.Serve()
	job, proxied := front.Join("orders", ""), make(chan harness.Reply)
	go func() { proxied <- front.Call("POST", front.Gate+"/api", "") }()
	upstream.Await(2)
	go func() {
		defer close(release)
		storetest.Await(t, "the stop to begin", func() bool { return front.Call("GET", front.API+"/readyz", "").Status == 503 })
		front.Join("sale", "")
		front.Await(front.Join("sale", ""), client.Admitted)
		if page, held := front.Call("GET", front.Gate, ""), front.Call("POST", front.Gate+"/api", ""); page.Status != 200 || held.Status != 503 {
			t.Errorf("the shop answered %+v, and a job route %+v", page, held)
		}
	}()
	if err := front.Family()[1].Terminate(); err != nil { // as pkill does
		t.Error(err)
	}
	front.Stop()
	if got := <-proxied; got.Status != 200 {
		t.Errorf("the proxied request got %+v", got)
	}
	front.Start()
	if got := front.Poll(job); got.State != client.Done {
		t.Errorf("the stored job is %+v", got)
	}
}

func TestAStopWaitsNoLongerThanItIsTold(t *testing.T) {
	t.Parallel()
	upstream := harness.Record(t, func(http.ResponseWriter, harness.Seen) { <-t.Context().Done() })
	front := harness.New(t, "rooms: {orders: {rate: 9/s, upstream: {timeout: 1h, url: "+upstream.URL+"}}}").Serve("--stop-timeout", "200ms")
	job := front.Join("orders", "")
	upstream.Await(1)
	front.Stop()
	front.Start()
	if got := front.Await(job, client.Failed); !got.Error.OutcomeUnknown {
		t.Errorf("got %+v", got.Error)
	}
}

func TestTheWorkerOfAFrontEndIsStartedAgainAndDiesWithIt(t *testing.T) {
	t.Parallel()
	receiver := harness.Record(t, nil)
	stack := harness.New(t, jobRoom("rate: 100/s", harness.Record(t, nil).URL))
	front := stack.Serve()
	deliver := func(total string) *process.Process {
		front.Join("orders", `{"callback_url": "`+receiver.URL+`"}`)
		storetest.Await(t, "the front end to count the callback", func() bool {
			return strings.Contains(front.CallAdmin("GET", "/metrics", "").Body, `admit_callback_attempts_total{outcome="delivered"} `+total)
		})
		return front.Family()[1]
	}
	if err := deliver("1").Kill(); err != nil {
		t.Fatal(err)
	}
	worker := deliver("2")
	front.Kill()
	storetest.Await(t, "the worker to die", func() bool {
		status, err := worker.Status()
		return err != nil || status[0] == process.Zombie
	})
	expectFailure(t, stack, "160MiB or more", "admit", "serve", "--memory-limit", "512")
}
