package app

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"admit/internal/bucket"
	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/dispatch"
	"admit/internal/notify/callback"
	"admit/internal/queue"
	"admit/internal/store"
	"admit/internal/worker"
)

// process is what a front end and a worker have in common.
type process struct {
	Controls
	stages
	log     *slog.Logger
	secrets Secrets
	// file is the config as last read; it is nil in a worker that was given none.
	file     atomic.Pointer[config.Config]
	onReload []func(*config.Config)
	ready    atomic.Bool

	store      *store.Store
	catalog    *catalog.Catalog
	queue      *queue.Queue
	limiter    *bucket.Limiter
	dispatcher *dispatch.Dispatcher
	signer     *callback.Signer
	callbacks  *callback.Sender
	// callbackStats counts what the worker has done, in this process or in a child.
	callbackStats func() callback.Stats
}

// connect builds the parts that need Redis.
func (p *process) connect(ctx context.Context, url string) (err error) {
	if p.signer, err = callback.NewSigner(p.secrets.CallbackSecret); err != nil {
		return err
	}
	if p.store, err = store.Open(ctx, url); err != nil {
		return err
	}
	p.atExit(p.store.Close)
	if p.catalog, err = catalog.Open(ctx, p.store); err != nil {
		return err
	}
	p.limiter = bucket.New(p.store, p.catalog, p.log)
	p.queue = queue.New(p.store, p.catalog, p.limiter, p.log)
	p.dispatcher = dispatch.New(p.log)
	p.callbacks = callback.NewSender(p.store, p.queue, p.signer, p.log)
	p.callbackStats = p.callbacks.Stats
	p.start(shared, p.catalog.Run)
	p.start(shared, p.limiter.Run)
	return nil
}

// configure calls apply with the file now, and again after each reload.
func (p *process) configure(apply func(*config.Config)) {
	apply(p.file.Load())
	p.onReload = append(p.onReload, apply)
}

// followCallbacks has callbacks go where the front ends' file allows.
func (p *process) followCallbacks() {
	follow := func(s *catalog.Snapshot) { p.callbacks.Configure(&config.Config{Callbacks: s.Callbacks}) }
	p.catalog.OnChange(follow)
	follow(p.catalog.Current())
}

// work drains rooms and delivers callbacks. It returns once the first turns have been given.
func (p *process) work(ctx context.Context, stopTimeout time.Duration) {
	if err := config.CheckVariables(p.catalog.Current().Rooms); err != nil {
		p.log.Error("jobs are left for a worker that has their room's variables", "error", err)
	}
	w := worker.New(worker.Options{
		Queue: p.queue, Catalog: p.catalog, Dispatcher: p.dispatcher, Relay: p.callbacks.Enqueue, Log: p.log, StopTimeout: stopTimeout,
	})
	p.start(working, w.Run)
	p.start(serving, p.callbacks.Run)
	select {
	case <-w.Ready():
	case <-ctx.Done():
	}
}

// run serves until ctx ends or a part fails. On each reload it has load read the file, and accept take it.
func (p *process) run(ctx context.Context, load func() (*config.Config, error), accept func(*config.Config) error) error {
	p.ready.Store(true)
	defer p.ready.Store(false)
	p.log.Info("ready", "version", Version)
	if p.Ready != nil {
		p.Ready()
	}
	for {
		select {
		case <-ctx.Done():
			p.log.Info("stopping")
			return nil
		case err := <-p.failed:
			return err
		case <-p.Reload:
			if err := p.reload(load, accept); err != nil {
				p.log.Error("the file was not reloaded; the old settings stay in force", "error", err)
			}
		}
	}
}

func (p *process) reload(load func() (*config.Config, error), accept func(*config.Config) error) error {
	if p.file.Load() == nil {
		return nil
	}
	cfg, err := load()
	if err != nil {
		return err
	}
	if err := accept(cfg); err != nil {
		return err
	}
	p.file.Store(cfg)
	for _, apply := range p.onReload {
		apply(cfg)
	}
	p.log.Info("reloaded")
	return nil
}
