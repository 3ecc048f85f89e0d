package app

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"admit/internal/api"
	"admit/internal/budget"
	"admit/internal/config"
	"admit/internal/gate"
	"admit/internal/notify"
	"admit/internal/store"
)

// Serve is a front end: the API, the admin listener and the gate, with a worker unless told otherwise.
type Serve struct {
	Config      string        `placeholder:"FILE" env:"ADMIT_CONFIG" help:"The config file; admit.yaml by default."`
	Listen      string        `placeholder:"ADDR" env:"ADMIT_LISTEN" default:"127.0.0.1:8080" help:"The API's address; ${default} by default."`
	AdminListen string        `placeholder:"ADDR" env:"ADMIT_ADMIN_LISTEN" default:"127.0.0.1:8081" help:"The admin address; ${default} by default."`
	GateListen  string        `placeholder:"ADDR" env:"ADMIT_GATE_LISTEN" help:"The gate's address, in place of gate.listen."`
	Redis       string        `placeholder:"URL" env:"ADMIT_REDIS" help:"The Redis to use. Without one, admit runs its own."`
	DataDir     string        `placeholder:"DIR" env:"ADMIT_DATA_DIR" default:"admit-data" help:"Where admit's own Redis and secrets are kept; ${default} by default."`
	IdleTimeout time.Duration `placeholder:"TIME" env:"ADMIT_IDLE_TIMEOUT" default:"90s" help:"How long the API and the gate keep an idle connection; ${default} by default. Make it longer than a load balancer's."`
	NoWorker    bool          `env:"ADMIT_NO_WORKER" help:"Leave the draining to worker processes."`
	Limits
	Logging
}

// frontEnd is a process that serves callers.
type frontEnd struct {
	process
	flags   *Serve
	hub     *notify.Hub
	api     *api.Server
	gate    *gate.Gate     // nil if the config has none
	private *store.Private // nil with a Redis of the operator's
}

// Start serves until ctx ends, and then shuts down in order.
func (s *Serve) Start(ctx context.Context, secrets Secrets, controls Controls) (err error) {
	if s.IdleTimeout < 0 {
		return errors.New("--idle-timeout must be a positive time, such as 620s")
	}
	f := &frontEnd{process: process{Controls: controls, log: slog.Default(), secrets: secrets}, flags: s}
	cfg, err := f.load()
	if s.Redis != "" { // a private one comes with secrets
		err = errors.Join(err, f.requireSecrets())
	}
	if err != nil {
		return err
	}
	f.file.Store(cfg)
	part, err := f.divideMemory()
	if err != nil {
		return err
	}
	f.init()
	defer func() { err = errors.Join(ignoreCancellation(ctx, err), f.shutDown()) }()

	url, err := f.open(ctx, redisParts*part)
	if err != nil {
		return err
	}
	publish := func(cfg *config.Config) error {
		f.secrets.warnOfUnsplitLists(cfg, f.log)
		return f.catalog.Publish(ctx, cfg)
	}
	if err := publish(cfg); err != nil {
		return err
	}
	switch {
	case s.NoWorker:
	case f.RunsChildren:
		if err := f.superviseWorker(ctx, url, workerParts*part); err != nil {
			return err
		}
	default:
		f.configure(f.callbacks.Configure)
		f.work(ctx, s.StopTimeout)
	}
	for _, serve := range []func() error{f.serveAPI, f.serveGate, f.serveAdmin} {
		if err := serve(); err != nil {
			return err
		}
	}
	return f.run(ctx, f.load, publish)
}

// load reads the file, and checks it against this process's environment.
func (f *frontEnd) load() (*config.Config, error) {
	return LoadConfig(f.flags.Config, f.secrets.checkAgainst, func(cfg *config.Config) error { return config.CheckVariables(f.sendsFor(cfg)) })
}

func (f *frontEnd) requireSecrets() error {
	return f.secrets.require(APIKeyVariable, AdminTokenVariable, CallbackSecretVariable)
}

// sendsFor returns the rooms whose jobs this front end may send: through its worker, or through its gate.
func (f *frontEnd) sendsFor(cfg *config.Config) map[string]*config.Room {
	if !f.flags.NoWorker {
		return cfg.Rooms
	}
	rooms := map[string]*config.Room{}
	if cfg.Gate != nil {
		for _, route := range cfg.Gate.Routes {
			for _, name := range route.Rooms {
				if room := cfg.Rooms[name]; room != nil { // a file with mistakes may lack it
					rooms[name] = room
				}
			}
		}
	}
	return rooms
}

// divideMemory applies this process's share of the memory limit, and returns the size of a part.
func (f *frontEnd) divideMemory() (int64, error) {
	var own, others int64 = frontEndParts, 0
	switch {
	case f.flags.NoWorker:
	case f.RunsChildren:
		others += workerParts
	default:
		own += workerParts
	}
	if f.flags.Redis == "" {
		others += redisParts
	}
	part, err := f.flags.memoryPart(own+others, f.log)
	if err == nil {
		f.applyBudget(own * part)
	}
	return part, err
}

// open connects to the given Redis, or else starts a private one with so much memory. It returns the URL.
func (f *frontEnd) open(ctx context.Context, memory int64) (url string, err error) {
	if url = f.flags.Redis; url == "" {
		private, err := store.StartPrivate(ctx, f.flags.DataDir)
		if err != nil {
			return "", err
		}
		f.private, private.Memory = private, memory
		f.atExit(private.Close)
		f.start(storage, private.Run)
		if err := f.secrets.FillFrom(f.flags.DataDir); err != nil {
			return "", err
		}
		if err := errors.Join(f.requireSecrets(), f.secrets.checkAgainst(f.file.Load())); err != nil {
			return "", err
		}
		f.log.Info("using a private Redis; unset secrets are in its folder", "data_dir", f.flags.DataDir, "memory_bytes", memory)
		url = private.URL
	}
	return url, f.connect(ctx, url)
}

func (f *frontEnd) serveAPI() error {
	f.hub = notify.NewHub(f.queue, f.log)
	f.api = api.New(api.Options{Queue: f.queue, Limiter: f.limiter, Hub: f.hub, Key: f.secrets.APIKey, Log: f.log})
	f.configure(f.hub.Configure)
	f.configure(f.api.Configure)
	f.start(serving, f.hub.Run)
	server := newServer(f.withHealth(f.api))
	server.IdleTimeout = cmp.Or(f.flags.IdleTimeout, server.IdleTimeout)
	return f.listen("api", f.flags.Listen, server, budget.Current().Public)
}
