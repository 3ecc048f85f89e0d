package apitest

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"admit/client"
	"admit/internal/api"
	"admit/internal/bucket"
	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/dispatch"
	"admit/internal/notify"
	"admit/internal/notify/callback"
	"admit/internal/queue"
	"admit/internal/store"
	"admit/internal/store/storetest"
	"admit/internal/worker"
)

// The secrets of every Stack.
const (
	Key    = "api-key-for-tests"
	Secret = "whsec_YSBjYWxsYmFjayBzZWNyZXQgZm9yIHRlc3RzIG9ubHk="
)

// waitLimit is how long anything may take on a busy machine.
const waitLimit = time.Minute

// Stack is the API and a worker, in the test's process and on a Redis of their own.
type Stack struct {
	URL string
	// Client has the API key, and holds every reply to the OpenAPI document.
	Client *client.Client

	Redis     *storetest.Server
	Store     *store.Store
	Catalog   *catalog.Catalog
	Queue     *queue.Queue
	Hub       *notify.Hub
	Callbacks *callback.Sender
	// StopHub and StopCallbacks end those parts as a shutdown does, and wait for them.
	StopHub, StopCallbacks func()

	t       *testing.T
	logPath string
}

// Start runs a Stack until the test ends. Each of tune is called before any part runs.
func Start(t *testing.T, configText string, tune ...func(*Stack)) *Stack {
	t.Helper()
	s := &Stack{t: t, Redis: storetest.Start(t), logPath: filepath.Join(t.TempDir(), "log")}
	logFile := must(os.Create(s.logPath))
	t.Cleanup(func() { logFile.Close() })
	log := slog.New(slog.NewTextHandler(logFile, &slog.HandlerOptions{Level: slog.LevelDebug}))
	cfg := must(config.Parse("admit.yaml", []byte(configText)))

	s.Store = s.Redis.Open(t)
	s.Catalog = must(catalog.Open(t.Context(), s.Store))
	must(0, s.Catalog.Publish(t.Context(), cfg))
	limiter := bucket.New(s.Store, s.Catalog, log, bucket.WithTimeout(waitLimit))
	s.Queue = queue.New(s.Store, s.Catalog, limiter, log)
	s.Hub = notify.NewHub(s.Queue, log)
	s.Callbacks = callback.NewSender(s.Store, s.Queue, must(callback.NewSigner(Secret)), log)
	server := api.New(api.Options{Queue: s.Queue, Limiter: limiter, Hub: s.Hub, Key: Key, Log: log})
	drain := worker.New(worker.Options{
		Queue: s.Queue, Catalog: s.Catalog, Relay: s.Callbacks.Enqueue, Log: log,
		Dispatcher: dispatch.New(log),
	})
	server.Configure(cfg)
	s.Hub.Configure(cfg)
	s.Callbacks.Configure(cfg)
	for _, f := range tune {
		f(s)
	}

	listener := httptest.NewServer(server)
	t.Cleanup(listener.Close)
	s.URL, s.Client = listener.URL, client.New(listener.URL, Key)
	s.Client.HTTP.Transport = Transport{s.Client.HTTP.Transport}
	s.Run(s.Catalog.Run)
	s.Run(limiter.Run)
	s.Run(drain.Run)
	s.StopHub, s.StopCallbacks = s.Run(s.Hub.Run), s.Run(s.Callbacks.Run)
	<-drain.Ready()
	return s
}

// Run runs a loop until the test ends, or until stop is called.
func (s *Stack) Run(loop func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := loop(ctx); err != nil {
			s.t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	s.t.Cleanup(stop)
	return stop
}

// Log returns all that has been logged.
func (s *Stack) Log() string { return string(must(os.ReadFile(s.logPath))) }

// Set changes a room's settings with a JSON merge patch.
func (s *Stack) Set(room, patch string) {
	must(0, s.Catalog.Override(s.t.Context(), catalog.Room, room, []byte(patch)))
}

// Join takes a ticket, and fails the test if it gets none.
func (s *Stack) Join(room string, join client.Join) *client.Ticket {
	s.t.Helper()
	t, err := s.Client.Submit(s.t.Context(), room, join)
	if err != nil {
		s.t.Fatal(err)
	}
	return t
}

// Await polls a ticket until it is as wanted.
func (s *Stack) Await(t *client.Ticket, what string, wanted func(*client.Ticket) bool) *client.Ticket {
	s.t.Helper()
	storetest.Await(s.t, what, func() bool {
		var err error
		if t, err = s.Client.Poll(s.t.Context(), t); err != nil {
			s.t.Fatal(err)
		}
		return wanted(t)
	})
	return t
}

// Call sends a request with just the given header names and values, and returns the reply and its body.
func (s *Stack) Call(method, path string, body io.Reader, headers ...string) (*http.Response, string) {
	s.t.Helper()
	request := must(http.NewRequestWithContext(s.t.Context(), method, s.URL+path, body))
	for header := range slices.Chunk(headers, 2) {
		request.Header.Add(header[0], header[1])
	}
	reply := must(s.Client.HTTP.Do(request))
	defer reply.Body.Close()
	return reply, strings.TrimSpace(string(must(io.ReadAll(reply.Body))))
}

// Serve runs an upstream or a receiver until the test ends, and returns its URL. Its requests' contexts end then too.
func Serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.BaseContext = func(net.Listener) context.Context { return t.Context() }
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

// Receive returns the next value on a channel, and fails the test if none comes.
func Receive[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(waitLimit):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}
