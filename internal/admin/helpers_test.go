package admin

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"

	"admit/client"
	"admit/internal/alert"
	"admit/internal/api/apitest"
	"admit/internal/bucket"
	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/metrics"
	"admit/internal/notify/callback"
	"admit/internal/queue"
)

const sharedToken = "the-shared-token"

// Each operator's token is the name of their role.
const operators = `
operators:
  wall: {token: viewer, role: viewer}
  desk: {token: support, role: Support}
  lead: {token: admin, role: admin}
callbacks: {allow: [127.0.0.1]}
`

// fixture is an admin server beside the API and a worker, on a Redis of their own.
type fixture struct {
	*apitest.Stack
	t       *testing.T
	server  *Server
	handler http.Handler
	file    atomic.Pointer[config.Config]
}

func start(t *testing.T, text string) *fixture {
	t.Parallel()
	f := &fixture{Stack: apitest.Start(t, text+operators), t: t}
	f.reload(text)
	log := slog.New(slog.DiscardHandler)
	limiter := bucket.New(f.Store, f.Catalog, log)
	source := metrics.Source{Store: f.Store, Catalog: f.Catalog, Queue: f.Queue, Limiter: limiter, Callbacks: f.Callbacks}
	f.server = &Server{
		Token: sharedToken, Catalog: f.Catalog, Queue: f.Queue, Limiter: limiter, History: metrics.NewHistory(f.Store), Callbacks: f.Callbacks,
		Alerter: alert.New(f.Store, must(callback.NewSigner(apitest.Secret)), f.file.Load(), log), Metrics: metrics.Handler(source), File: f.file.Load,
	}
	f.handler = f.server.Handler()
	f.Run(metrics.NewSampler(source, log, f.server.Alerter.Follow).Run)
	return f
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (f *fixture) reload(text string) {
	f.file.Store(must(config.Parse("admit.yaml", []byte(text+operators))))
	must(0, f.Catalog.Publish(f.t.Context(), f.file.Load()))
}

// send makes a call such as "GET /v1/me" with a token, and holds its reply to the OpenAPI document.
func (f *fixture) send(token, call, body string, headers ...string) (status int, reply string) {
	f.t.Helper()
	method, target, _ := strings.Cut(call, " ")
	request, recorder := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+token)
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	f.handler.ServeHTTP(recorder, request)
	if err := checkReply(request, recorder); err != nil {
		f.t.Errorf("%s answered %d, which is not as /openapi.json says: %v", call, recorder.Code, err)
	}
	return recorder.Code, recorder.Body.String()
}

// call makes an admin's call, which must succeed.
func call[Reply any](f *fixture, call, body string) (reply Reply) {
	f.t.Helper()
	status, text := f.send("admin", call, body)
	if err := json.Unmarshal([]byte(text), &reply); err != nil || status != http.StatusOK {
		f.t.Fatalf("%s %s: %d %s: %v", call, body, status, text, err)
	}
	return reply
}

// refused makes an admin's call, which must get the status and a problem that holds the text.
func (f *fixture) refused(call, body string, status int, text string) {
	f.t.Helper()
	if got, reply := f.send("admin", call, body); got != status || !strings.Contains(reply, text) {
		f.t.Errorf("%s %.200s: %d %s, want %d and %s", call, body, got, reply, status, text)
	}
}

// logged wants the newest entry of the audit log to read so.
func (f *fixture) logged(actor, detail string) {
	f.t.Helper()
	if got := call[List[catalog.Event]](f, "GET /v1/audit", "").Items[0]; got.Actor != actor || got.Detail != detail {
		f.t.Errorf("the log has %q: %q, want %q: %q", got.Actor, got.Detail, actor, detail)
	}
}

func (f *fixture) awaitState(ticket *client.Ticket, state client.State) *client.Ticket {
	f.t.Helper()
	return f.Await(ticket, "the state "+string(state), func(t *client.Ticket) bool { return t.State == state })
}

func codeOf(ticket *client.Ticket) string { return queue.CodeOf(uuid.MustParse(ticket.ID)).String() }

func pathOf(ticket *client.Ticket) string {
	return "/v1/rooms/" + ticket.Room + "/tickets/" + codeOf(ticket)
}

// answering runs an upstream that gives every request one status.
func answering(t *testing.T, status int) string {
	return apitest.Serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, http.StatusText(status))
	})
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
