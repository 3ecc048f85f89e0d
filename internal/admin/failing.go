package admin

import (
	"context"
	"slices"
	"time"

	"admit/internal/alert"
	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/metrics"
	"admit/internal/queue"
)

func (s *Server) isFailing(ctx context.Context, room string, totals queue.Totals) (bool, error) {
	if denied, err := s.isDenied(ctx, room, totals); denied || err != nil || totals.Failed == 0 {
		return denied, err
	}
	samples, err := s.History.Recent(ctx, metrics.Subject{Kind: catalog.Room, Name: room}, time.Minute)
	var done, failed int64
	for _, sample := range samples {
		done, failed = done+sample.Done, failed+sample.Failed
	}
	if done+failed == 0 { // a quiet room is judged by all that it has done
		done, failed = totals.Done, totals.Failed-totals.Replayed
	}
	return failed > done, err
}

// isDenied finds a room whose jobs get 401 or 403, which may leave them done and not failed.
func (s *Server) isDenied(ctx context.Context, room string, totals queue.Totals) (bool, error) {
	if totals.Denied == 0 || totals.Answers2xx+totals.Answers3xx == 0 {
		return totals.Denied > 0, nil
	}
	firing, err := s.Alerter.Firing(ctx)
	return slices.ContainsFunc(firing, func(a alert.Alert) bool { return a.Name == config.AlertUpstreamDenied && a.Subject == room }), err
}
