package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"admit/internal/budget"
)

const (
	// requestGrace is how long requests under way get when a listener closes.
	requestGrace = 5 * time.Second
	// stallTimeout is how long an upload or an answer at the gate may stand still.
	stallTimeout   = 30 * time.Second
	maxHeaderBytes = 64 << 10
)

// newServer returns a server that gives up on slow and idle clients.
func newServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      3 * time.Minute, // longer than any long poll
		IdleTimeout:       90 * time.Second,
		MaxHeaderBytes:    maxHeaderBytes,
	}
}

// listen binds addr now, so that a port in use stops the start, and serves until the stage serving ends.
func (p *process) listen(name, addr string, server *http.Server, bound *budget.Connections) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return fmt.Errorf("the %s listener: %w", name, err)
	}
	p.log.Info("listening", "listener", name, "addr", listener.Addr().String())
	if p.Listening != nil {
		p.Listening(name, listener.Addr().String())
	}
	server.ErrorLog = slog.NewLogLogger(p.log.Handler(), slog.LevelWarn)
	p.start(serving, func(context.Context) error {
		if err := bound.Serve(server, listener, stallTimeout); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("the %s listener: %w", name, err)
		}
		return nil
	})
	p.atStop(serving, func() {
		ctx, cancel := context.WithTimeout(context.Background(), requestGrace)
		defer cancel()
		_ = server.Shutdown(ctx) // it fails if some requests go on
		_ = server.Close()       // it can only fail for the listener, which is closed
	})
	return nil
}
