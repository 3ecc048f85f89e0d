package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"admit/internal/loop"
	"admit/internal/store/redisproc"
)

const (
	maxSocketPath = 103 // on macOS; Linux allows 107
	stopTimeout   = 10 * time.Second
)

// Private is a Redis that belongs to this process. It listens on a unix socket
// only, and syncs its append-only file before each reply.
type Private struct {
	URL string

	dir     string   // the server's files
	socket  string   // in the data folder, or in tempDir if that path is too long
	tempDir string   // may be empty
	lock    *os.File // keeps a second admit out of the data folder

	mu      sync.Mutex
	process *redisproc.Process // nil once closed
}

// StartPrivate starts a server on dataDir, which it creates, and waits until the data is loaded.
func StartPrivate(ctx context.Context, dataDir string) (*Private, error) {
	if _, err := redisproc.Find(); err != nil {
		return nil, err
	}
	dataDir, err := filepath.Abs(dataDir)
	if err != nil {
		return nil, err
	}
	p := &Private{dir: filepath.Join(dataDir, "redis"), socket: filepath.Join(dataDir, "redis.sock")}
	if err := os.MkdirAll(p.dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	// An admit that was killed a moment ago may not have let go yet.
	p.lock, err = lockFile(ctx, filepath.Join(dataDir, "admit.lock"), time.Second)
	if errors.Is(err, errLocked) {
		return nil, fmt.Errorf("the data folder %s is in use by another admit; stop it, or choose another --data-dir", dataDir)
	} else if err != nil {
		return nil, err
	}
	if len(p.socket) > maxSocketPath {
		p.tempDir, err = os.MkdirTemp("/tmp", "admit-") // $TMPDIR may be as long as the data folder
		p.socket = filepath.Join(p.tempDir, "redis.sock")
	}
	if err == nil {
		p.process, err = p.start(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the private Redis: %w", err), p.release())
	}
	p.URL = (&url.URL{Scheme: "unix", Path: p.socket}).String()
	return p, nil
}

func (p *Private) start(ctx context.Context) (*redisproc.Process, error) {
	// The server inherits this lock, so the next cannot open its files before it has really gone.
	lock, err := lockFile(ctx, filepath.Join(p.dir, "server.lock"), stopTimeout)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	return redisproc.Start(ctx, p.dir, []string{
		"--port", "0", "--unixsocket", p.socket, "--unixsocketperm", "600",
		"--appendonly", "yes", "--appendfsync", "always", "--aof-load-truncated", "yes", "--save", "",
	}, lock)
}

// Run starts the server again whenever it dies. It returns nil when ctx ends,
// and leaves the server running until Close.
func (p *Private) Run(ctx context.Context) error {
	for {
		p.mu.Lock()
		process := p.process
		p.mu.Unlock()
		if process == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-process.Exited():
		}
		if err := p.restart(ctx); err != nil && ctx.Err() == nil {
			slog.Error("the private Redis does not start", "error", err)
			loop.Sleep(ctx, time.Second)
		}
	}
}

func (p *Private) restart(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.process == nil || ctx.Err() != nil {
		return nil
	}
	slog.Warn("restarting the private Redis", "cause", p.process.Wait())
	process, err := p.start(ctx)
	if err == nil {
		p.process = process
	}
	return err
}

// Close stops the server and frees the data folder.
func (p *Private) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.process == nil {
		return nil
	}
	p.process.Signal(syscall.SIGTERM)
	select {
	case <-p.process.Exited():
	case <-time.After(stopTimeout):
		p.process.Kill() // every reply was synced, so nothing is lost
	}
	p.process = nil
	return p.release()
}

func (p *Private) release() error {
	return errors.Join(os.RemoveAll(p.tempDir), p.lock.Close())
}
