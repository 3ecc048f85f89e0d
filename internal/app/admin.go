package app

import "net/http"

func (f *frontEnd) serveAdmin() error {
	return f.listen(serving, "admin", f.flags.AdminListen, newServer(f.withHealth(http.NotFoundHandler())))
}

// workerAdmin is what a worker's admin listener serves besides health.
func (p *process) workerAdmin() http.Handler { return http.NotFoundHandler() }
