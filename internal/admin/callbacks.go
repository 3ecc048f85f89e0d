package admin

import (
	"net/http"

	"admit/internal/catalog"
)

const maxCallbacks = 1000

func (s *Server) listFailedCallbacks(r *http.Request) (any, error) {
	count, err := countOf(r)
	if err != nil {
		return nil, err
	}
	failed, err := s.Callbacks.Failed(r.Context(), min(count, maxCallbacks))
	if err != nil {
		return nil, err
	}
	backlog, err := s.Callbacks.Backlog(r.Context())
	list := listOf(failed)
	list.Total = backlog.Failed
	return list, err
}

func (s *Server) resendCallback(_ http.ResponseWriter, r *http.Request) error {
	if err := s.Callbacks.Resend(r.Context(), r.PathValue("id")); err != nil {
		return err
	}
	return s.Catalog.Record(r.Context(), catalog.Event{Action: "resend", Detail: "sent callback " + r.PathValue("id") + " again", Anonymous: true})
}
