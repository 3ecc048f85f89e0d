package app

import (
	"context"
	"errors"
	"log/slog"

	"admit/internal/budget"
	"admit/internal/config"
)

// Work is a worker on its own: it drains the rooms that front ends have published, and delivers callbacks.
type Work struct {
	Config      string `placeholder:"FILE" env:"ADMIT_CONFIG" help:"A config file, for callbacks.allow. By default, that of the front ends holds."`
	Redis       string `placeholder:"URL" env:"ADMIT_REDIS" required:"" help:"The Redis that the front ends use."`
	AdminListen string `placeholder:"ADDR" env:"ADMIT_ADMIN_LISTEN" help:"An address for /healthz, /readyz and /metrics. None by default."`
	Limits
	Logging
}

// Start works until ctx ends, and then lets running jobs finish.
func (w *Work) Start(ctx context.Context, secrets Secrets, controls Controls) (err error) {
	p := &process{Controls: controls, log: slog.Default(), secrets: secrets}
	load := func() (*config.Config, error) { return LoadConfig(w.Config) }
	var cfg *config.Config
	if w.Config != "" {
		cfg, err = load()
	}
	if err := errors.Join(err, secrets.require(CallbackSecretVariable)); err != nil {
		return err
	}
	p.file.Store(cfg)
	part, err := w.memoryPart(workerParts, p.log)
	if err != nil {
		return err
	}
	p.applyBudget(workerParts * part)
	p.init()
	defer func() { err = errors.Join(ignoreCancellation(ctx, err), p.shutDown()) }()

	if err := p.connect(ctx, w.Redis); err != nil {
		return err
	}
	if w.Config != "" {
		p.configure(p.callbacks.Configure)
	} else {
		p.followCallbacks()
	}
	p.work(ctx, w.StopTimeout)
	if w.AdminListen != "" {
		if err := p.listen("admin", w.AdminListen, newServer(p.withHealth(p.workerAdmin())), budget.Current().Admin); err != nil {
			return err
		}
	}
	return p.run(ctx, load, func(*config.Config) error { return nil })
}
