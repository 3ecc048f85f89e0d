package gate_test

import (
	"context"
	"encoding/json"
	"html"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"admit/client"
	"admit/examples/shop"
	"admit/internal/api"
	"admit/internal/bucket"
	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/dispatch"
	"admit/internal/gate"
	"admit/internal/notify"
	"admit/internal/queue"
	"admit/internal/store/storetest"
	"admit/internal/worker"
)

const timeout = time.Minute

// sale is a config for one room, with the given settings, in front of the example shop.
func sale(settings string, gateSettings ...string) string {
	return `
rooms:
  sale: {rate: 1000/s, burst: 1000, ` + settings + `}
  other: {rate: 1000/s, burst: 1000, max_active: 1}
limits:
  twice: {rules: [{key: ip, rate: 2/h}]}
gate:
  origin: ORIGIN
  ` + strings.Join(gateSettings, "\n  ") + `
  routes:
    - {path: /assets/, bypass: true}
    - {path: /bank, methods: POST, bypass: true}
    - {path: /login, limit: twice}
    - {path: /other, room: other}
    - {path: /thanks, room: sale, finish: true}
    - {path: /, room: sale}`
}

// site is a real Redis, an origin, and a node in front of it.
type site struct {
	*node
	t      *testing.T
	redis  *storetest.Server
	origin *httptest.Server
	// mux holds the origin's routes. It has the example shop, and answers "origin" below /page/.
	mux *http.ServeMux
	cfg *config.Config

	mu   sync.Mutex
	seen []*http.Request
	log  logBuffer
}

// logBuffer holds what the gates have logged.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// node is one front end with its worker.
type node struct {
	url, api string
	server   *httptest.Server // the gate's
	gate     *gate.Gate
	queue    *queue.Queue
	hub      *notify.Hub
	catalog  *catalog.Catalog
}

func start(t *testing.T, yaml string) *site {
	t.Helper()
	t.Parallel()
	s := &site{t: t, redis: storetest.Start(t), mux: http.NewServeMux()}
	s.mux.Handle("/", shop.Handler())
	for _, path := range []string{"/page/", "/login", "/bank", "/other", "/api/"} {
		s.mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "public, max-age=60")
			_, _ = io.WriteString(w, "origin")
			_, _ = io.Copy(w, r.Body)
		})
	}
	s.origin = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.seen = append(s.seen, r.Clone(context.Background()))
		s.mu.Unlock()
		s.mux.ServeHTTP(w, r)
	}))
	t.Cleanup(s.origin.Close)
	s.cfg = s.parse(yaml)
	s.node = s.addNode()
	return s
}

func (s *site) parse(yaml string) *config.Config {
	return must(config.Parse("admit.yaml", []byte(strings.ReplaceAll(yaml, "ORIGIN", `"`+s.origin.URL+`"`))))
}

func (s *site) addNode() *node {
	st, log := s.redis.Open(s.t), slog.New(slog.DiscardHandler)
	n := &node{catalog: must(catalog.Open(s.t.Context(), st))}
	limiter := bucket.New(st, n.catalog, log, bucket.WithTimeout(timeout))
	n.queue = queue.New(st, n.catalog, limiter, log)
	hub := notify.NewHub(n.queue, log)
	n.hub = hub
	hub.Configure(s.cfg)
	check(n.catalog.Publish(s.t.Context(), s.cfg))
	dispatcher := dispatch.New(log)
	n.gate = must(gate.New(s.cfg, gate.Options{Dispatcher: dispatcher, Queue: n.queue, Catalog: n.catalog, Limiter: limiter, Hub: hub, Log: slog.New(slog.NewTextHandler(&s.log, nil))}))
	drain := worker.New(worker.Options{Queue: n.queue, Catalog: n.catalog, Dispatcher: dispatcher, Log: log})
	var loops sync.WaitGroup
	for _, run := range []func(context.Context) error{n.catalog.Run, limiter.Run, hub.Run, n.gate.Run, drain.Run} {
		loops.Go(func() { _ = run(s.t.Context()) })
	}
	s.t.Cleanup(loops.Wait)
	<-drain.Ready()
	n.server = httptest.NewServer(n.gate)
	s.t.Cleanup(n.server.Close)
	n.url, n.api = n.server.URL, s.serve(api.New(api.Options{Queue: n.queue, Limiter: limiter, Hub: hub, Key: "key", Log: log}))
	return n
}

func (s *site) serve(handler http.Handler) string {
	server := httptest.NewServer(handler)
	s.t.Cleanup(server.Close)
	return server.URL
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func (s *site) room() *queue.Room  { return must(s.queue.Room("sale")) }
func (s *site) stats() queue.Stats { return must(s.room().Stats(s.t.Context())) }

func (s *site) set(patch string) {
	check(s.catalog.Override(s.t.Context(), catalog.Room, "sale", []byte(patch)))
}

func (s *site) await(what string, done func() bool) {
	s.t.Helper()
	storetest.Await(s.t, what, done)
}

func (s *site) awaitCounts(waiting, active int) {
	s.t.Helper()
	s.await("the room's counts", func() bool { got := s.stats(); return got.Waiting == waiting && got.Active == active })
}

// requests returns what the origin has been sent for a path.
func (s *site) requests(path string) (found []*http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.seen {
		if r.URL.Path == path {
			found = append(found, r)
		}
	}
	return found
}

// visitor is a browser without scripts.
type visitor struct {
	t    *testing.T
	base string
	http.Client
}

func (s *site) visitor() *visitor {
	return &visitor{t: s.t, base: s.url, Client: http.Client{Jar: must(cookiejar.New(nil)), Timeout: timeout}}
}

// stranger keeps no cookies.
func (s *site) stranger() *visitor { return &visitor{t: s.t, base: s.url} }

// inside returns a visitor who has claimed a turn.
func (s *site) inside() *visitor {
	s.t.Helper()
	v := s.visitor()
	v.open("/").expect(200, "")
	v.open("/").expect(200, "")
	return v
}

// inLine returns a visitor who has a place.
func (s *site) inLine() *visitor {
	s.t.Helper()
	v := s.visitor()
	v.open("/").expect(429, "waiting")
	return v
}

// at is the same visitor at another address of the same host.
func (v visitor) at(base string) *visitor {
	v.base = base
	return &v
}

func (v visitor) unredirected() *visitor {
	v.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &v
}

func (v *visitor) open(path string, headers ...string) reply {
	return v.send("GET", path, "", append([]string{"Accept", "text/html"}, headers...)...)
}

func (v *visitor) send(method, path, body string, headers ...string) reply {
	request := must(http.NewRequest(method, v.base+path, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response := must(v.Do(request))
	defer response.Body.Close()
	return reply{v.t, response, string(must(io.ReadAll(response.Body)))}
}

func (v *visitor) getsIn() bool { return v.open("/page/").StatusCode == http.StatusOK }

// cookie returns the value of the visitor's cookie for the sale.
func (v *visitor) cookie() string {
	for _, c := range v.Jar.Cookies(must(url.Parse(v.base))) {
		if c.Name == "admit_sale" {
			return c.Value
		}
	}
	return ""
}

func (v *visitor) ticket() client.Ticket {
	return decode[client.Ticket](v.send("GET", "/_admit/rooms/sale/ticket", ""))
}

type reply struct {
	t *testing.T
	*http.Response
	text string
}

// expect checks the status, and the state that the gate gave. That is empty for the origin's answer.
func (r reply) expect(status int, state string) reply {
	r.t.Helper()
	if got := r.Header.Get("Admit-State"); r.StatusCode != status || got != state {
		r.t.Fatalf("%s: got %d %q, want %d %q: %.200s", r.Request.URL, r.StatusCode, got, status, state, r.text)
	}
	if (state != "" || r.Header.Get("Set-Cookie") != "") && !strings.Contains(strings.Join(r.Header["Cache-Control"], ","), "no-store") {
		r.t.Errorf("%s is personal, but has Cache-Control %q", r.Request.URL, r.Header["Cache-Control"])
	}
	return r
}

func (r reply) contains(text string) reply {
	r.t.Helper()
	if !strings.Contains(r.text, text) {
		r.t.Fatalf("%s lacks %q: %s", r.Request.URL, text, r.text[max(0, len(r.text)-1500):])
	}
	return r
}

// returnsTo checks where a waiting page will take its visitor, with scripts or without.
func (r reply) returnsTo(target string) {
	r.t.Helper()
	r.contains(`data-return="` + html.EscapeString(target) + `"`)
	if strings.Contains(r.text, `http-equiv="refresh"`) {
		r.contains("; url=" + html.EscapeString(target) + `"`)
	}
}

func decode[T any](r reply) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.text), &value); err != nil {
		r.t.Fatalf("%s: %v in %.200s", r.Request.URL, err, r.text)
	}
	return value
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
