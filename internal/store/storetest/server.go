// Package storetest runs real Redis servers for tests. Each ends with its test,
// or with the test process if that is killed.
//
// ADMIT_REDIS_SERVER names the server's binary, to run the tests on another version or on Valkey.
package storetest

import (
	"context"
	"net"
	"strconv"
	"syscall"
	"testing"
	"time"

	"admit/internal/store"
	"admit/internal/store/redisproc"
)

// patience is how long anything may take on a busy machine.
const patience = time.Minute

// Server is one Redis on loopback.
type Server struct {
	URL  string
	Addr string // host:port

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
	port := freePort(t)
	s := &Server{Addr: "127.0.0.1:" + port, t: t, dir: t.TempDir()}
	s.URL = "redis://" + s.Addr
	s.args = append([]string{"--bind", "127.0.0.1", "--port", port, "--save", ""}, extraArgs...)
	t.Cleanup(s.Kill)
	s.Restart()
	return s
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
	}
}

// Restart kills the server if it runs, starts it at the same address, and waits until it answers.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	process, err := redisproc.Start(s.dir, s.args)
	if err != nil {
		s.t.Fatal(err)
	}
	s.process = process
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := process.AwaitReady(ctx); err != nil {
		s.t.Fatal(err)
	}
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

func freePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}
