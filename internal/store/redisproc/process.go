// Package redisproc runs a Redis server as a child process that cannot outlive its parent.
package redisproc

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// watchdog kills its process group, which the server joins, once its input ends. Only the
// parent holds the other end of that pipe, so this also happens when the parent is killed
// outright. Unlike Linux's parent-death signal, it works on macOS. A group of their own
// also keeps a terminal's Ctrl-C from the server, which has to be the last to stop.
const watchdog = `trap '' HUP INT TERM; read -r _; kill -KILL 0`

// Process is a running server.
type Process struct {
	server *exec.Cmd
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

// Start runs a server in dir, and waits until it has loaded its data and takes commands.
// The server holds the inherited files open for as long as it lives.
func Start(ctx context.Context, dir string, args []string, inherited ...*os.File) (*Process, error) {
	binary, err := Find()
	if err != nil {
		return nil, err
	}
	group, endGroup, err := startWatchdog()
	if err != nil {
		return nil, err
	}
	log := &serverLog{ready: make(chan struct{})}
	server := exec.Command(binary, args...)
	server.Dir, server.ExtraFiles = dir, inherited
	server.Env = append(os.Environ(), "LC_ALL=C") // Redis 7.2 exits on a locale that is not installed
	server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	server.Stdout, server.Stderr = log, log
	server.WaitDelay = 100 * time.Millisecond // a child that rewrites the append-only file holds the log open
	if err := server.Start(); err != nil {
		endGroup()
		return nil, err
	}

	p := &Process{server: server, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = server.Wait()
		endGroup()
		p.err = fmt.Errorf("%s ended (%s); its log ends:\n%s", filepath.Base(binary), server.ProcessState, log.lastLines())
	}()
	select {
	case <-log.ready:
		return p, nil
	case <-p.exited:
		return nil, p.err
	case <-ctx.Done():
		p.Kill()
		return nil, ctx.Err()
	}
}

// startWatchdog returns a new process group, and a function that kills whatever is in it.
func startWatchdog() (group int, end func(), err error) {
	shell := exec.Command("/bin/sh", "-c", watchdog)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := shell.StdinPipe()
	if err != nil {
		return 0, nil, err
	}
	if err := shell.Start(); err != nil {
		return 0, nil, err
	}
	return shell.Process.Pid, func() {
		_ = input.Close()
		_ = shell.Wait()
	}, nil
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
