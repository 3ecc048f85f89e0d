// Package app wires admit's parts into its two kinds of process: a front end and a worker.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"

	"admit/internal/config"
)

// Version is set when a release is built.
var Version = "dev"

// Logging is how a process logs, to standard error.
type Logging struct {
	LogLevel  slog.Level `default:"info" env:"ADMIT_LOG_LEVEL" help:"debug, info, warn or error."`
	LogFormat string     `default:"json" enum:"json,text" env:"ADMIT_LOG_FORMAT" help:"json or text."`
}

// Install makes the flags govern slog's default logger, and returns it.
func (l Logging) Install() *slog.Logger {
	options := &slog.HandlerOptions{Level: l.LogLevel}
	var handler slog.Handler = slog.NewJSONHandler(os.Stderr, options)
	if l.LogFormat == "text" {
		handler = slog.NewTextHandler(os.Stderr, options)
	}
	slog.SetDefault(slog.New(handler))
	return slog.Default()
}

// LoadConfig reads the file at path, or admit.yaml if path is empty. The checks are as for [config.Load].
func LoadConfig(path string, checks ...func(*config.Config) error) (*config.Config, error) {
	path = cmp.Or(path, config.DefaultFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s; name your file with --config, or write one with `admit init`", path)
	}
	return config.Load(path, checks...)
}

// Controls steer a running process from outside.
type Controls struct {
	// Reload makes the process read its file again, once for each value received.
	Reload <-chan os.Signal
	// Listening, if set, is told the address of each listener: "api", "admin" or "gate".
	Listening func(name, addr string)
	// Ready, if set, is called once the process serves.
	Ready func()
	// RunsChildren says that this program has [ChildCommand]. Otherwise a front end works in its own process.
	RunsChildren bool
}

// ignoreCancellation keeps a stop that was asked for from looking like a failure.
func ignoreCancellation(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
