package admin

import (
	"cmp"
	"net/http"
	"slices"

	"admit/internal/catalog"
)

// listEvents answers with the newest entries of a log, perhaps only those about one room or limit.
func (s *Server) listEvents(r *http.Request) (any, error) {
	log := cmp.Or(catalog.Log(r.URL.Query().Get("log")), catalog.AuditLog)
	if log != catalog.AuditLog && log != catalog.AdaptiveLog {
		return nil, problem(http.StatusBadRequest, "log", "log is %s or %s", catalog.AuditLog, catalog.AdaptiveLog)
	}
	count, err := countOf(r)
	if err != nil {
		return nil, err
	}
	events, err := s.Catalog.Events(r.Context(), log)
	if name := r.URL.Query().Get("name"); name != "" {
		events = slices.DeleteFunc(events, func(e catalog.Event) bool { return e.Name != name })
	}
	for i, event := range events {
		if !event.Anonymous && !seesCallers(r.Context()) {
			events[i].Detail = ""
		}
	}
	return List[catalog.Event]{events[:min(count, len(events))], len(events)}, err
}
