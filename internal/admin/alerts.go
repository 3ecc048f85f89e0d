package admin

import (
	"net/http"

	"admit/internal/catalog"
	"admit/internal/config"
)

// anonymousAlerts has what a viewer reads of the alerts whose text names a caller.
var anonymousAlerts = map[config.AlertName]string{
	config.AlertHotKey:         "one caller makes a large share of the calls",
	config.AlertCrowdedAddress: "one address holds a large share of the places",
}

func (s *Server) listAlerts(r *http.Request) (any, error) {
	firing, err := s.Alerter.Firing(r.Context())
	list := listOf(firing)
	for i, alert := range list.Items {
		if text, namesCaller := anonymousAlerts[alert.Name]; namesCaller && !seesCallers(r.Context()) {
			list.Items[i].Text = text
		}
	}
	return list, err
}

// testAlerts sends a message to each channel, and answers with how each fared.
func (s *Server) testAlerts(r *http.Request) (any, error) {
	if err := s.Catalog.Record(r.Context(), catalog.Event{Action: "test alerts", Detail: "sent a test message to each channel", Anonymous: true}); err != nil {
		return nil, err
	}
	return listOf(s.Alerter.Test(r.Context())), nil
}
