package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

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
