package admin

import (
	"net/http"

	"admit/internal/catalog"
)

func (s *Server) listAlerts(r *http.Request) (any, error) {
	firing, err := s.Alerter.Firing(r.Context())
	return listOf(firing), err
}

// testAlerts sends a message to each channel, and answers with how each fared.
func (s *Server) testAlerts(r *http.Request) (any, error) {
	if err := s.Catalog.Record(r.Context(), catalog.Event{Action: "test alerts"}); err != nil {
		return nil, err
	}
	return listOf(s.Alerter.Test(r.Context())), nil
}
