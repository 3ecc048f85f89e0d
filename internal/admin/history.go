package admin

import (
	"encoding"
	"encoding/csv"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/metrics"
)

// History is the recent past of a room or a limit.
type History struct {
	// Now is the time by Redis's clock, which the samples follow.
	Now     time.Time        `json:"now"`
	Samples []metrics.Sample `json:"samples"`
}

func (s *Server) subjectOf(r *http.Request, kind catalog.Kind) (metrics.Subject, error) {
	if _, known := s.Catalog.Current().Entry(kind, r.PathValue("name")); !known {
		return metrics.Subject{}, catalog.ErrUnknown
	}
	return metrics.Subject{Kind: kind, Name: r.PathValue("name")}, nil
}

// history answers with the last span, by the second or by the minute.
func (s *Server) history(kind catalog.Kind) readFunc {
	return func(r *http.Request) (any, error) {
		subject, err := s.subjectOf(r, kind)
		if err != nil {
			return nil, err
		}
		span, step := config.Duration(5*time.Minute), config.Duration(time.Second)
		if err := parameters(r, map[string]encoding.TextUnmarshaler{"span": &span, "step": &step}); err != nil {
			return nil, err
		}
		history := History{Now: s.Queue.Now().UTC()}
		switch {
		case step.Std() == time.Minute:
			history.Samples, err = s.History.Minutes(r.Context(), subject, history.Now.Add(-min(span.Std(), metrics.MinutesLife)), history.Now)
		case step.Std() == time.Second && span.Std() <= metrics.RecentLife:
			history.Samples, err = s.History.Recent(r.Context(), subject, span.Std())
		default:
			err = problem(http.StatusBadRequest, "step", "step is 1m, or 1s for a span of up to %v", config.Duration(metrics.RecentLife))
		}
		return history, err
	}
}

// export answers with a room's history by the minute, as CSV.
func (s *Server) export(w http.ResponseWriter, r *http.Request) error {
	subject, err := s.subjectOf(r, catalog.Room)
	if err != nil {
		return explain(r, err)
	}
	now := s.Queue.Now()
	oldest := now.Add(-metrics.MinutesLife)
	from, to := timeParameter(oldest), timeParameter(now)
	if err := parameters(r, map[string]encoding.TextUnmarshaler{"from": &from, "to": &to}); err != nil {
		return err
	}
	if time.Time(to).Before(time.Time(from)) {
		return problem(http.StatusBadRequest, "to", "to is before from, or over %v ago", config.Duration(metrics.MinutesLife))
	}
	samples, err := s.History.Minutes(r.Context(), subject, time.Time(from), time.Time(to))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="%s.csv"`, subject.Name))
	_ = csv.NewWriter(w).WriteAll(rows(samples)) // too late for any other answer
	return nil
}

// rows holds only times and numbers from zero up, so no cell can be a formula.
func rows(samples []metrics.Sample) [][]string {
	rows := [][]string{{
		"minute_utc", "waiting", "active", "rate_per_second", "joined", "refused", "admitted", "done", "failed", "cancelled", "expired",
		"promised_wait_seconds", "actual_wait_seconds", "upstream_calls", "upstream_errors", "upstream_latency_seconds",
		"peak_waiting", "peak_active",
	}}
	whole := func(n int64) string { return strconv.FormatInt(n, 10) }
	decimal := func(n *float64) string {
		if n == nil {
			return ""
		}
		return strconv.FormatFloat(math.Round(max(*n, 0)*1e4)/1e4, 'f', -1, 64)
	}
	for _, s := range samples {
		rows = append(rows, []string{
			s.Time.Format(time.DateTime), strconv.Itoa(s.Waiting), strconv.Itoa(s.Active), decimal(&s.Rate),
			whole(s.Joined), whole(s.Refused), whole(s.Admitted), whole(s.Done), whole(s.Failed), whole(s.Cancelled), whole(s.Expired),
			decimal(s.PromisedSeconds), decimal(s.WaitedSeconds), whole(s.Calls), whole(s.Errors), decimal(s.LatencySeconds),
			strconv.Itoa(s.PeakWaiting), strconv.Itoa(s.PeakActive),
		})
	}
	return rows
}

// timeParameter is a parameter that is written as the file's times are.
type timeParameter time.Time

func (m *timeParameter) UnmarshalText(text []byte) error {
	t, err := config.ParseTime(string(text))
	*m = timeParameter(t)
	return err
}
