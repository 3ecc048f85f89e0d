// Package redisproc runs a Redis server as a child process that cannot outlive its parent.
package redisproc

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

// watchdog stops the process $1 once its own input ends. Only the parent holds
// the other end of that pipe, so this also happens when the parent is killed
// outright. Unlike Linux's parent-death signal, it works on macOS.
const watchdog = `read _; kill -KILL "$1"`

const keptLogLines = 12

var readyLine = regexp.MustCompile(`(?i)ready to accept connections|\+monitor master`)

// Process is a running server.
type Process struct {
	server *exec.Cmd
	ready  chan struct{}
	exited chan struct{}
	err    error // set before exited is closed
}

// Find returns the path of the server's binary: the one that ADMIT_REDIS_SERVER
// names, or else redis-server or valkey-server on PATH.
func Find() (string, error) {
	names := []string{"redis-server", "valkey-server"}
	if name := os.Getenv("ADMIT_REDIS_SERVER"); name != "" {
		names = []string{name}
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("found no %s; install Redis 7 or Valkey (apt install redis-server, brew install redis), "+
		"or name a running one with --redis", strings.Join(names, " or "))
}

// Start runs a server in dir. The server holds the inherited files open for as long as it lives.
func Start(dir string, args []string, inherited ...*os.File) (*Process, error) {
	binary, err := Find()
	if err != nil {
		return nil, err
	}
	server := detached(binary, args...)
	server.Dir, server.ExtraFiles = dir, inherited
	log, err := server.StdoutPipe()
	if err != nil {
		return nil, err
	}
	server.Stderr = server.Stdout
	if err := server.Start(); err != nil {
		return nil, err
	}
	guard := detached("/bin/sh", "-c", watchdog, "watchdog", fmt.Sprint(server.Process.Pid))
	if _, err = guard.StdinPipe(); err == nil {
		err = guard.Start()
	}
	if err != nil {
		return nil, errors.Join(err, server.Process.Kill(), server.Wait())
	}

	p := &Process{server: server, ready: make(chan struct{}), exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		lastLines := p.follow(log)
		_ = guard.Process.Kill() // before the server is reaped, and its id is free for another
		_ = guard.Wait()
		_ = server.Wait()
		p.err = fmt.Errorf("%s ended (%s); its last words:\n%s", filepath.Base(binary), server.ProcessState, lastLines)
	}()
	return p, nil
}

// detached returns a command in a process group of its own, out of reach of a terminal's Ctrl-C.
func detached(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// follow reads the server's log to its end, and returns the last lines.
func (p *Process) follow(log io.Reader) string {
	var last []string
	ready := false
	for lines := bufio.NewScanner(log); lines.Scan(); {
		last = append(last[max(0, len(last)+1-keptLogLines):], lines.Text())
		if !ready && readyLine.Match(lines.Bytes()) {
			ready = true
			close(p.ready)
		}
	}
	return strings.Join(last, "\n")
}

// AwaitReady waits until the server has loaded its data and takes commands.
func (p *Process) AwaitReady(ctx context.Context) error {
	select {
	case <-p.ready:
		return nil
	case <-p.exited:
		return p.err
	case <-ctx.Done():
		return fmt.Errorf("wait for Redis to start: %w", ctx.Err())
	}
}

// Exited is closed once the server has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait waits for the server to end, and says how it did.
func (p *Process) Wait() error {
	<-p.exited
	return p.err
}

// Signal signals the server, if it still runs.
func (p *Process) Signal(signal os.Signal) { _ = p.server.Process.Signal(signal) }

// Kill ends the server at once, and waits until it has gone.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.exited
}
