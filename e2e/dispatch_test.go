package e2e

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"

	"admit/client"
	"admit/e2e/harness"
	"admit/internal/store/storetest"
	"admit/internal/tasks"
)

const jobGate = "gate: {routes: [{path: /, room: orders}]}\n"

// nginxOverHTTP2 runs an upstream that resets the stream of each request which it has read, and logs it.
func nginxOverHTTP2(t *testing.T) (url, certificate, log string) {
	dir, address := t.TempDir(), "127.0.0.1:"+storetest.FreePort(t)
	borrowed := httptest.NewTLSServer(nil)
	borrowed.Close()
	key, err := x509.MarshalPKCS8PrivateKey(borrowed.TLS.Certificates[0].PrivateKey)
	for name, text := range map[string][]byte{
		"cert.pem": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: borrowed.Certificate().Raw}),
		"key.pem":  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		"nginx.conf": []byte(`daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
			http {
				access_log access.log; client_body_temp_path tmp; proxy_temp_path tmp;
				fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
				server { listen ` + address + ` ssl http2; ssl_certificate cert.pem; ssl_certificate_key key.pem; return 444; }
			}`),
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	program, missing := exec.LookPath("nginx")
	if missing != nil {
		program = "/usr/sbin/nginx" // which is on root's PATH alone
	}
	nginx := exec.CommandContext(t.Context(), program, "-p", dir, "-c", filepath.Join(dir, "nginx.conf"), "-e", "stderr")
	if err = errors.Join(err, nginx.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = nginx.Wait() })
	storetest.Await(t, "nginx", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "https://" + address, filepath.Join(dir, "cert.pem"), filepath.Join(dir, "access.log")
}

func TestAnUpstreamThatOffersHTTP2GetsAPostOnce(t *testing.T) {
	t.Parallel()
	url, certificate, log := nginxOverHTTP2(t)
	stack := harness.New(t, jobRoom("rate: 100/s", url)+jobGate)
	stack.Env = append(stack.Env, "SSL_CERT_FILE="+certificate)
	front := stack.Serve()
	stored := front.Await(front.Join("orders", `{"request": {"path": "/stored", "body": "order", "headers": {"X-Note": "ends in a space "}}}`), client.Failed)
	if proxied := front.Call(http.MethodPost, front.Gate+"/proxied", "order"); !stored.Error.OutcomeUnknown || !strings.Contains(proxied.Body, "may or may not") {
		t.Errorf("stored: %+v; proxied: %+v", stored.Error, proxied)
	}
	var seen []byte
	storetest.Await(t, "nginx's log", func() bool {
		seen, _ = os.ReadFile(log)
		return bytes.Contains(seen, []byte("/proxied"))
	})
	if bytes.Count(seen, []byte("POST")) != 2 {
		t.Errorf("nginx saw:\n%.1000s", seen)
	}
}

func TestA503WhileTheWorkGoesOnIsNotSentAgain(t *testing.T) {
	t.Parallel()
	var orders atomic.Int64
	upstream := httptest.NewServer(http.TimeoutHandler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		orders.Add(1)
		<-r.Context().Done()
	}), 50*time.Millisecond, ""))
	t.Cleanup(upstream.Close)
	front := harness.New(t, jobRoom("rate: 100/s", upstream.URL)).Serve()
	if got := front.Await(front.Join("orders", ""), client.Failed); !got.Error.OutcomeUnknown || got.Error.Status != 503 || got.Attempts != 1 || orders.Load() > 1 {
		t.Errorf("after %d orders: %+v", orders.Load(), got.Error)
	}
}

func TestTheCallersKeyReachesTheUpstream(t *testing.T) {
	t.Parallel()
	upstream := harness.Record(t, nil)
	front := harness.New(t, jobRoom("rate: 100/s", upstream.URL)).Serve()
	front.Join("orders", `{"request": {"headers": {"idempotency-key": "order-7"}}}`, "Idempotency-Key", "the join's")
	if got := upstream.Await(1)[0].Header.Values("Idempotency-Key"); len(got) != 1 || got[0] != "order-7" {
		t.Errorf("the upstream saw %q", got)
	}
}

func TestTheClientsGiveOnlyAWholeAnswer(t *testing.T) {
	t.Parallel()
	upstream := harness.Record(t, func(w http.ResponseWriter, seen harness.Seen) {
		size, _ := strconv.Atoi(seen.URI[1:])
		w.Header().Set("Content-Length", strconv.Itoa(max(size, 1)))
		_, _ = io.WriteString(w, strings.Repeat("x", size))
	})
	front := harness.New(t, jobRoom("rate: 100/s", upstream.URL)).Serve()
	c := client.New(front.API, harness.APIKey)
	for size, want := range map[int]string{200_000: "200000", 1<<20 + 1: "max_result", 0: "broke off"} {
		join := client.Join{Request: &client.Request{Path: fmt.Sprint("/", size)}}
		result, err := c.Do(t.Context(), "orders", join)
		got := fmt.Sprint(err)
		if err == nil {
			got = strconv.Itoa(len(result.Bytes()))
		}
		if !strings.Contains(got, want) || errors.Is(err, client.ErrTruncated) != (want == "max_result") {
			t.Errorf("for %d bytes, Go gave %s", size, got)
		}

		php := exec.Command("php", "-r", `require "../examples/php/Admit.php";
			try { echo strlen(Admit::answer(json_decode(stream_get_contents(STDIN), true))); } catch (AdmitProblem $e) { echo $e->getMessage(); }`)
		php.Stdin = strings.NewReader(front.CallAPI(http.MethodPost, "/v1/rooms/orders/tickets", fmt.Sprintf(`{"request": {"path": "/%d"}}`, size), "Prefer", "wait=50").Body)
		if out, err := php.CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
			t.Errorf("for %d bytes, PHP gave %.200s (%v)", size, out, err)
		}
	}
}

func TestResumeLiftsAHold(t *testing.T) {
	t.Parallel()
	upstream := harness.Record(t, func(w http.ResponseWriter, seen harness.Seen) {
		if seen.Earlier == 0 {
			w.Header().Set("Retry-After", "3600")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	sh := newShell(t, jobRoom("rate: 100/s, fair: subject", upstream.URL))
	job := sh.node.Join("orders", `{"subject": "ann"}`)
	storetest.Await(t, "the hold", func() bool { return sh.node.Poll(job).Reason == client.ReasonUpstreamBusy })
	sh.run("resume orders")
	sh.node.Await(job, client.Done)
	sh.run("audit", "lift")
}

func TestAShutdownAnswersEveryHeldRequest(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	upstream := harness.Record(t, func(w http.ResponseWriter, _ harness.Seen) {
		<-release
		fmt.Fprint(w, "placed")
	})
	stack := harness.New(t, jobRoom("rate: 100/s, max_active: 1, paused: true", upstream.URL)+jobGate)
	front, other := stack.Serve("--no-worker"), stack.Serve()
	replies := make(chan harness.Reply, 11)
	for range cap(replies) {
		go func() { replies <- front.Call(http.MethodPost, front.Gate+"/", "order") }()
	}
	storetest.Await(t, "the line", func() bool { return roomNow(t, other, "orders").Waiting == cap(replies) })
	other.CallAdmin(http.MethodPatch, "/v1/rooms/orders", `{"paused": false}`)
	upstream.Await(1)
	front.Signal(syscall.SIGTERM)
	for range 10 {
		if got := <-replies; got.Status != http.StatusServiceUnavailable || got.Header.Get("Retry-After") == "" || !strings.Contains(got.Body, "nothing was sent") {
			t.Errorf("a held request got %+v", got)
		}
	}
	time.Sleep(6 * time.Second) // longer than other requests are given
	close(release)
	if got := <-replies; got.Body != "placed" {
		t.Errorf("the running request got %+v", got)
	}
	storetest.Await(t, "the room to be empty", func() bool {
		room := roomNow(t, other, "orders")
		return room.Waiting+room.Active == 0 && room.Totals.Done == 1
	})
}

func TestARoomThatIsResetAndRemovedLeavesNoRequest(t *testing.T) {
	t.Parallel()
	stack := harness.New(t, jobRoom("rate: 1/s, paused: true", "http://127.0.0.1:9"), "--rename-command", "MEMORY", "")
	front := stack.Serve()
	// An old request, so that the test need not wait for one to age.
	parked := fmt.Sprint(time.Now().Add(-time.Minute).UnixMicro(), ".", uuid.New())
	if err := tasks.New(stack.Redis.Open(t), slog.Default()).Queue("room.orders", "admit:job").Park(t.Context(), tasks.Task{ID: parked}); err != nil {
		t.Fatal(err)
	}
	front.CallAdmin(http.MethodPost, "/v1/rooms/orders/reset", "")
	stack.WriteConfig("rooms: {other: {rate: 1/s}}")
	front.Signal(syscall.SIGHUP)
	storetest.Await(t, "the room to go", func() bool {
		return front.CallAdmin(http.MethodGet, "/v1/rooms/orders", "").Status == http.StatusNotFound
	})
	if left := stack.Redis.Client.Keys(t.Context(), "asynq:{room.orders}:*").Val(); len(left) > 0 {
		t.Errorf("Redis holds %v", left)
	}
}
