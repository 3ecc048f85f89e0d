package app

import (
	"net/http"

	"admit/internal/admin"
	"admit/internal/budget"
	"admit/internal/httpx"
	"admit/internal/metrics"
)

func (f *frontEnd) serveAdmin() error {
	server := &admin.Server{
		Token: f.secrets.AdminToken, Catalog: f.catalog, Queue: f.queue, Limiter: f.limiter,
		History: metrics.NewHistory(f.store), Callbacks: f.callbacks, File: f.file.Load,
	}
	server.Alerter, server.Metrics = f.watch()
	return f.listen("admin", f.flags.AdminListen, newServer(f.withHealth(server.Handler())), budget.Current().Admin)
}

// workerAdmin is what a worker's admin listener serves besides health. Without an admin token or operators, that is nothing.
func (p *process) workerAdmin() http.Handler {
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", p.metrics())
	routes.Handle("/", httpx.NotFound)
	return admin.Guard(p.secrets.AdminToken, p.file.Load, routes)
}
