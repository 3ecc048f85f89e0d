package app_test

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"go.uber.org/goleak"

	"admit/client"
	"admit/internal/app"
	"admit/internal/notify/callback"
	"admit/internal/store/storetest"
)

const anyPort = "127.0.0.1:0"

// Nobody leaves the line of "stuck" or "stuck-jobs", so whoever waits there still does at the shutdown.
const leakConfig = `
rooms:
  shop: {rate: 100/s, adaptive: {min: 10/s, query: load, target: 1}}
  jobs: {rate: 100/s, upstream: {url: "PEER"}}
  stuck: {rate: 1/s, paused: true}
  stuck-jobs: {rate: 1/s, paused: true, upstream: {url: "PEER"}}
prometheus: {url: "PEER"}
callbacks: {allow: [127.0.0.1/32]}
alerts:
  channels:
    ops: {type: webhook, url: "PEER/alert"}
gate:
  origin: PEER
  routes: [{path: /shop, room: shop}, {path: /jobs, room: jobs}, {path: /stuck, room: stuck}, {path: /stuck-jobs, room: stuck-jobs}]
`

var secrets = app.Secrets{APIKey: "leak-test-api-key-0123456789", AdminToken: "leak-test-admin-token-0123456789", CallbackSecret: callback.NewSecret()}

func TestAShutdownLeavesNoGoroutine(t *testing.T) {
	// The peer is every server that admit calls. It and Redis outlive admit, which must close its own connections.
	var called sync.Map
	peer := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { called.Store(r.URL.Path, true) }))
	defer peer.Close()
	redis, file := storetest.Start(t), filepath.Join(t.TempDir(), "admit.yaml")
	if err := os.WriteFile(file, []byte(strings.ReplaceAll(leakConfig, "PEER", peer.URL)), 0o600); err != nil {
		t.Fatal(err)
	}
	before := goleak.IgnoreCurrent()

	serve := &app.Serve{Config: file, Redis: redis.URL, Listen: anyPort, AdminListen: anyPort, GateListen: anyPort, NoWorker: true}
	urls, stopFrontEnd := start(t, serve.Start)
	_, stopWorker := start(t, (&app.Work{Redis: redis.URL}).Start)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	jar, _ := cookiejar.New(nil) // it has no error to give
	caller := &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}
	call := func(method, url string, header http.Header, want int) string {
		status, body, err := send(ctx, caller, method, url, header)
		if err != nil || status != want {
			t.Errorf("%s %s: got %d %s (%v), want %d", method, url, status, body, err, want)
		}
		return body
	}
	asAdmin := http.Header{"Authorization": {"Bearer " + secrets.AdminToken}}
	api := client.New(urls["api"], secrets.APIKey)
	api.HTTP = caller

	if _, err := api.Do(ctx, "jobs", client.Join{Request: &client.Request{}, CallbackURL: peer.URL + "/callback"}); err != nil {
		t.Fatal(err)
	}
	call(http.MethodGet, urls["gate"]+"/shop", nil, http.StatusOK)
	call(http.MethodGet, urls["gate"]+"/stuck", nil, http.StatusTooManyRequests)
	call(http.MethodPost, urls["admin"]+"/v1/alerts/test", asAdmin, http.StatusOK)
	for _, path := range []string{"/callback", "/alert", "/api/v1/query"} {
		storetest.Await(t, "a call to "+path, func() bool { _, ok := called.Load(path); return ok })
	}

	ticket, err := api.Submit(ctx, "stuck", client.Join{})
	if err != nil {
		t.Fatal(err)
	}
	socket, _, err := websocket.DefaultDialer.DialContext(ctx, "ws"+strings.TrimPrefix(urls["api"], "http")+ticket.URL+"/ws", nil) //nolint:bodyclose // the socket has it
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	var waiting sync.WaitGroup
	defer waiting.Wait()
	defer cancel()
	waiting.Go(func() {
		call(http.MethodGet, urls["api"]+ticket.URL, http.Header{"Prefer": {"wait=60"}}, http.StatusOK)
	})
	waiting.Go(func() { call(http.MethodGet, urls["gate"]+"/stuck-jobs", nil, http.StatusServiceUnavailable) })
	storetest.Await(t, "a socket, a long poll and a held request", func() bool {
		metrics := call(http.MethodGet, urls["admin"]+"/metrics", asAdmin, http.StatusOK)
		return strings.Contains(metrics, `admit_connections{kind="socket"} 1`) && strings.Contains(metrics, `admit_connections{kind="long_poll"} 1`) &&
			strings.Contains(metrics, "admit_gate_held_requests 1")
	})
	call(http.MethodGet, urls["gate"]+"/jobs", nil, http.StatusOK)

	stopWorker()
	stopFrontEnd()
	waiting.Wait()
	// A goroutine may be slow to return on a busy machine. Find pauses between its own tries.
	for deadline := time.Now().Add(10 * time.Second); ; {
		if err := goleak.Find(before); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// start runs a process until stop is called, and returns the URLs of its listeners once it is ready.
func start(t *testing.T, process func(context.Context, app.Secrets, app.Controls) error) (urls map[string]string, stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	urls = map[string]string{}
	ready, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		ended <- process(ctx, secrets, app.Controls{
			Listening: func(name, addr string) { urls[name] = "http://" + addr },
			Ready:     func() { close(ready) },
		})
	}()
	select {
	case <-ready:
	case err := <-ended:
		t.Fatal(err)
	}
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return urls, stop
}

func send(ctx context.Context, caller *http.Client, method, url string, header http.Header) (status int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return 0, "", err
	}
	maps.Copy(request.Header, header)
	reply, err := caller.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	return reply.StatusCode, string(text), err
}
