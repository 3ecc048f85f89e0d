package app

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"admit/internal/adapt"
	"admit/internal/alert"
	"admit/internal/budget"
	"admit/internal/config"
	"admit/internal/metrics"
)

func (p *process) source() metrics.Source {
	return metrics.Source{Store: p.store, Catalog: p.catalog, Queue: p.queue, Limiter: p.limiter, Callbacks: p.callbacks}
}

// metrics returns the handler of /metrics.
func (p *process) metrics(own ...prometheus.Collector) http.Handler {
	return metrics.Handler(p.source(), append(own, metrics.Version(Version), metrics.Callbacks(p.callbackStats))...)
}

// watch starts the history, the alerts and the adaptive rates. It returns what the admin listener shows of them.
func (f *frontEnd) watch() (*alert.Alerter, http.Handler) {
	alerter, adapter := alert.New(f.store, f.signer, f.file.Load(), f.log), adapt.New(f.catalog, f.log)
	f.atExit(adapter.Close)
	if f.private != nil {
		alerter.Trouble = f.private.Trouble
	}
	f.configure(func(cfg *config.Config) {
		alerter.Configure(cfg)
		adapter.Configure(cfg.Prometheus)
	})
	f.start(working, metrics.NewSampler(f.source(), f.log, adapter.Follow, alerter.Follow).Run)
	f.start(working, alerter.Run)
	own := []prometheus.Collector{alerter.Collector(), metrics.Hub(f.hub), metrics.Budget(budget.Current().Public)}
	if f.gate != nil {
		own = append(own, metrics.Gate(f.gate.Requests, f.gate.Held))
	}
	return alerter, f.metrics(own...)
}
