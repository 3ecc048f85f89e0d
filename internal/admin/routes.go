package admin

import (
	"net/http"

	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/httpx"
)

// route is one call of the API, with the least role that may make it.
type route struct {
	method, path string
	role         config.Role
	handler      httpx.Handler
}

func (s *Server) routes() []route {
	const get, put, patch, post, remove = http.MethodGet, http.MethodPut, http.MethodPatch, http.MethodPost, http.MethodDelete
	const viewer, support, admin = config.Viewer, config.Support, config.Admin
	return []route{
		{get, "/v1/me", viewer, reply(showOperator)},

		{get, "/v1/rooms", viewer, reply(s.listRooms)},
		{get, "/v1/rooms/{name}", viewer, reply(s.showRoom)},
		{put, "/v1/rooms/{name}", admin, changeThenRead(s.defineRoom, s.showRoom)},
		{patch, "/v1/rooms/{name}", admin, changeThenRead(s.changeRoom, s.showRoom)},
		{remove, "/v1/rooms/{name}", admin, changeAndReply(changeTimeout, s.retireRoom)},
		{remove, "/v1/rooms/{name}/overrides", admin, changeThenRead(s.revert(catalog.Room), s.showRoom)},
		{post, "/v1/rooms/{name}/reset", admin, changeThenRead(s.resetRoom, s.showRoom)},
		{get, "/v1/rooms/{name}/history", viewer, reply(s.history(catalog.Room))},
		{get, "/v1/rooms/{name}/history.csv", viewer, s.export},

		{get, "/v1/rooms/{name}/tickets", support, reply(s.listTickets)},
		{remove, "/v1/rooms/{name}/tickets", admin, changeAndReply(bulkTimeout, s.removeTickets)},
		{post, "/v1/rooms/{name}/tickets/retry", admin, changeAndReply(bulkTimeout, s.retryJobs)},
		{get, "/v1/rooms/{name}/tickets/{code}", support, reply(s.inspectTicket)},
		{remove, "/v1/rooms/{name}/tickets/{code}", admin, changeAndReply(changeTimeout, s.removeTicket)},
		{post, "/v1/rooms/{name}/tickets/{code}/retry", admin, changeThenRead(s.retryJob, s.inspectTicket)},
		{post, "/v1/rooms/{name}/tickets/{code}/front", support, changeThenRead(s.sendToFront, s.inspectTicket)},
		{get, "/v1/rooms/{name}/failures", support, reply(s.listFailedJobs)},

		{get, "/v1/rooms/{name}/addresses", support, reply(s.listAddresses)},
		{post, "/v1/rooms/{name}/blocked", admin, changeThenRead(s.block, s.showRoom)},
		{remove, "/v1/rooms/{name}/blocked", admin, changeThenRead(s.unblock, s.showRoom)},
		{post, "/v1/rooms/{name}/codes", admin, s.issueCodes},

		{get, "/v1/limits", viewer, reply(s.listLimits)},
		{get, "/v1/limits/{name}", viewer, reply(s.showLimit)},
		{patch, "/v1/limits/{name}", admin, changeThenRead(s.changeLimit, s.showLimit)},
		{remove, "/v1/limits/{name}/overrides", admin, changeThenRead(s.revert(catalog.Limit), s.showLimit)},
		{get, "/v1/limits/{name}/usage", support, reply(s.showUsage)},
		{remove, "/v1/limits/{name}/usage", admin, changeThenRead(s.clearUsage, s.showUsage)},
		{get, "/v1/limits/{name}/history", viewer, reply(s.history(catalog.Limit))},

		{get, "/v1/callbacks", support, reply(s.listFailedCallbacks)},
		{post, "/v1/callbacks/{id}/resend", admin, changeThenRead(s.resendCallback, s.listFailedCallbacks)},
		{get, "/v1/alerts", viewer, reply(s.listAlerts)},
		{post, "/v1/alerts/test", admin, reply(s.testAlerts)},
		{get, "/v1/audit", viewer, reply(s.listEvents)},
		{get, "/metrics", viewer, s.serveMetrics},
	}
}

// Handler returns the API, and the dashboard's files and the OpenAPI document, which hold no data.
func (s *Server) Handler() http.Handler {
	mux, paths := http.NewServeMux(), map[string]httpx.Methods{}
	for _, route := range s.routes() {
		if paths[route.path] == nil {
			paths[route.path] = httpx.Methods{}
			mux.Handle(route.path, paths[route.path])
		}
		paths[route.path][route.method] = needs(route.role, route.handler)
	}
	mux.Handle("/", httpx.NotFound)
	return withPublicFiles(Guard(s.Token, s.File, mux))
}

func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request) error {
	s.Metrics.ServeHTTP(w, r)
	return nil
}
