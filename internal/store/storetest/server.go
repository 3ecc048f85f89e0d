// Package storetest runs real Redis servers for tests. Each ends with its test,
// or with the test process if that is killed.
//
// ADMIT_REDIS_SERVER names the server's binary, to run the tests on another version or on Valkey.
package storetest

import (
	"context"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"admit/internal/freeport"
	"admit/internal/store"
	"admit/internal/store/redisproc"
)

const (
	host      = "127.0.0.1"
	waitLimit = 90 * time.Second // how long anything may take on a busy machine
)

// Server is one Redis on loopback.
type Server struct {
	URL        string
	Addr, Port string
	Client     *redis.Client // for a test's own commands to this one server

	t       testing.TB
	dir     string
	args    []string
	process *redisproc.Process
}

// New returns a Store on a fresh Redis.
func New(t testing.TB) *store.Store {
	t.Helper()
	return Start(t).Open(t)
}

// Start runs a Redis that keeps nothing on disk. extraArgs are further server
// options; with "--appendonly", "yes" the data survives Restart.
func Start(t testing.TB, extraArgs ...string) *Server {
	t.Helper()
	s := newServer(t)
	s.start(append([]string{"--port", s.Port, "--save", "", "--repl-diskless-sync-delay", "0"}, extraArgs...)...)
	return s
}

func newServer(t testing.TB) *Server {
	s := &Server{Port: FreePort(t), t: t, dir: t.TempDir()}
	s.Addr = net.JoinHostPort(host, s.Port)
	s.URL = "redis://" + s.Addr
	s.Client = redis.NewClient(&redis.Options{Addr: s.Addr, Protocol: 2, MaxRetries: -1, DialerRetries: 1, PoolSize: 1000})
	t.Cleanup(func() {
		_ = s.Client.Close()
		s.Kill()
	})
	return s
}

func (s *Server) start(args ...string) {
	s.t.Helper()
	s.args = append(args, "--bind", host)
	s.Restart()
}

// Open returns a Store on the server, closed when the test ends.
func (s *Server) Open(t testing.TB) *store.Store {
	t.Helper()
	return open(t, s.URL)
}

// Kill ends the server as kill -9 does.
func (s *Server) Kill() {
	if s.process != nil {
		s.process.Kill()
		s.process = nil
	}
}

// Restart kills the server if it runs, starts it at the same address, and waits until it answers.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	process, err := redisproc.Start(ctx, s.dir, s.args)
	if err != nil {
		s.t.Fatal(err)
	}
	s.process = process
}

// Freeze stops the server in its tracks, with its connections open.
func (s *Server) Freeze() { s.process.Signal(syscall.SIGSTOP) }

// Thaw lets a frozen server carry on.
func (s *Server) Thaw() { s.process.Signal(syscall.SIGCONT) }

func open(t testing.TB, url string) *store.Store {
	t.Helper()
	s, err := store.Open(context.Background(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// info returns one field of the server's INFO, or "" if it does not answer.
func (s *Server) info(section, field string) string {
	return s.Client.InfoMap(context.Background(), section).Item(section, field)
}

// do runs a command that must succeed.
func (s *Server) do(args ...any) *redis.Cmd {
	s.t.Helper()
	cmd := s.Client.Do(context.Background(), args...)
	if cmd.Err() != nil {
		s.t.Fatalf("%s: %v: %v", s.Addr, args, cmd.Err())
	}
	return cmd
}

// inStep reports whether the server is a replica that follows its master.
func (s *Server) inStep() bool { return s.info("Replication", "master_link_status") == "up" }

// FreePort reserves an unused loopback port until the test ends, so that nothing takes it while its server is down.
func FreePort(t testing.TB) string {
	t.Helper()
	port, lock, err := freeport.Reserve()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = lock.Close() })
	return port
}

// Await polls until done reports true, and fails the test if it never does.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitLimit); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}
