package app

import (
	"cmp"
	"errors"
	"io"

	"admit/internal/budget"
	"admit/internal/config"
	"admit/internal/gate"
	"admit/internal/gate/route"
)

// serveGate opens the gate's listener, if the config has a gate. A reload can change all of it but its address.
func (f *frontEnd) serveGate() (err error) {
	cfg := f.file.Load()
	f.onReload = append(f.onReload, func(next *config.Config) { f.reloadGate(cfg, next) })
	if cfg.Gate == nil {
		return nil
	}
	f.gate, err = gate.New(cfg, gate.Options{
		Queue: f.queue, Catalog: f.catalog, Limiter: f.limiter, Dispatcher: f.dispatcher, Hub: f.hub, Key: f.secrets.APIKey, Log: f.log,
	})
	if err != nil {
		return err
	}
	f.start(shared, f.gate.Run)
	server := newServer(f.gate)
	server.ReadTimeout, server.WriteTimeout = 0, 0 // uploads and answers may take any time, while they keep moving
	server.IdleTimeout = cmp.Or(f.flags.IdleTimeout, server.IdleTimeout)
	server.MaxHeaderBytes *= 2 // nginx brings a refusal back beside the request's own headers
	f.atStop(working, func() { f.gate.FinishJobs(f.flags.StopTimeout) })
	return f.listen("gate", cmp.Or(f.flags.GateListen, cfg.Gate.Listen), server, budget.Current().Public)
}

func (f *frontEnd) reloadGate(first, next *config.Config) {
	if (first.Gate == nil) != (next.Gate == nil) || first.Gate != nil && first.Gate.Listen != next.Gate.Listen {
		f.log.Warn("adding, removing or moving the gate's listener takes a restart")
	}
	if first.Gate == nil || next.Gate == nil {
		return
	}
	if err := f.gate.Reload(next); err != nil {
		f.log.Error("the gate keeps its old settings", "error", err)
	}
}

// Routes prints the gate's routes for a proxy.
type Routes struct {
	Config string `placeholder:"FILE" env:"ADMIT_CONFIG" help:"The config file; admit.yaml by default."`
	Nginx  bool   `required:"" help:"Print admit-open.conf, which keeps the open routes open while admit is away."`
}

// Print writes them.
func (r *Routes) Print(out io.Writer) error {
	cfg, err := LoadConfig(r.Config)
	if err != nil {
		return err
	}
	if cfg.Gate == nil {
		return errors.New("the config has no gate, and so no routes")
	}
	_, err = io.WriteString(out, route.OpenInNginx(cfg.Gate.Routes))
	return err
}

func explainRoute(out io.Writer, cfg *config.Config, method, url string) error {
	text, err := route.Explain(cfg, method, url)
	if err == nil {
		_, err = io.WriteString(out, text)
	}
	return err
}
