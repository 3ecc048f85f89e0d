package admin

import (
	"cmp"
	"context"
	"net/http"

	"admit/client"
	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/queue"
)

// Room is how a room stands, over all processes.
type Room struct {
	Name string `json:"name"`
	// Kind is "jobs" or "visitors".
	Kind string `json:"kind"`
	// State is "open", "retired", or why the room gives no turns, in the words of a ticket's reason.
	State string `json:"state"`
	// Failing says that most of its latest jobs have failed, or been denied.
	Failing bool `json:"failing,omitempty"`
	// LimitedBy is one word for what holds the line back. Summary says so in a sentence, with when it will clear.
	LimitedBy    queue.Limit `json:"limited_by"`
	Summary      string      `json:"summary"`
	ClearSeconds *float64    `json:"clear_seconds,omitempty"`
	// Waiting includes those who are Away: absent visitors, and jobs between attempts.
	Waiting int `json:"waiting"`
	Away    int `json:"away"`
	Active  int `json:"active"`
	// Blocked and Unproven count places that are set aside, for their address or for a challenge. Waiting leaves them out.
	Blocked  int `json:"blocked,omitempty"`
	Unproven int `json:"unproven,omitempty"`
	// Warning says what the settings do that may not be meant.
	Warning string `json:"warning,omitempty"`
	// Backlogged counts the waiting jobs that their subject's pace, quota, hold or breaker keeps back.
	Backlogged int `json:"backlogged,omitempty"`
	// Scheduled jobs wait for their not_before, and Kept ones can be run again. Waiting leaves both out.
	Scheduled int   `json:"scheduled"`
	Kept      int   `json:"kept"`
	KeptBytes int64 `json:"kept_bytes"`
	// WaitSeconds is the estimate for the back of the line, if one can be made.
	WaitSeconds *float64 `json:"wait_seconds,omitempty"`
	// Stock is what is left, where Settings has what the sale began with.
	Stock   *int   `json:"stock,omitempty"`
	Bytes   int64  `json:"bytes,omitempty"`
	Breaker string `json:"breaker,omitempty"`
	Totals  Totals `json:"totals"`
	// Answers counts the upstream's answers by class, such as "2xx", and Denied those that were 401 or 403.
	Answers map[string]int64 `json:"answers,omitempty"`
	Denied  int64            `json:"denied"`
	// Settings are as the operator set them. RatePerSecond is in force, so it is lower while the room is Adapted.
	Settings      *config.Room `json:"settings"`
	RatePerSecond float64      `json:"rate_per_second"`
	// Runtime says that the room is in no file.
	Runtime bool `json:"runtime"`
	Layers
}

// Totals count a room's tickets since its last reset.
type Totals struct {
	Joined    int64 `json:"joined"`
	Refused   int64 `json:"refused"`
	Admitted  int64 `json:"admitted"`
	Done      int64 `json:"done"`
	Failed    int64 `json:"failed"`
	Cancelled int64 `json:"cancelled"`
	Expired   int64 `json:"expired"`
}

func (s *Server) listRooms(r *http.Request) (any, error) {
	return paginate(r, s.Catalog.Current().Rooms, s.describeRoom)
}

func (s *Server) showRoom(r *http.Request) (any, error) {
	return s.describeRoom(r.Context(), r.PathValue("name"))
}

func (s *Server) describeRoom(ctx context.Context, name string) (*Room, error) {
	snapshot := s.Catalog.Current()
	entry, known := snapshot.Entry(catalog.Room, name)
	line, err := s.Queue.Room(name)
	if err != nil || !known {
		return nil, queue.ErrUnknownRoom
	}
	stats, err := line.Stats(ctx)
	if err != nil {
		return nil, err
	}
	t, settings := stats.Totals, snapshot.BaseRooms[name]
	bottleneck := s.bottlenecks.Find(line, &stats, settings.Rate)
	room := &Room{
		Name: name, Kind: "visitors", State: "open", Waiting: stats.Waiting, Away: stats.Away, Active: stats.Active, Backlogged: stats.Backlogged, Stock: stats.Stock,
		LimitedBy: bottleneck.Limit, Summary: bottleneck.Text, ClearSeconds: bottleneck.ClearSeconds,
		Blocked: stats.Uncounted.Blocked, Unproven: stats.Uncounted.Unproven, Scheduled: stats.Uncounted.Scheduled, Kept: stats.Kept, KeptBytes: stats.KeptBytes,
		Totals: Totals{t.Joined, t.Refused, t.Admitted, t.Done, t.Failed, t.Cancelled, t.Expired}, Denied: t.Denied,
		RatePerSecond: snapshot.Rooms[name].Rate.PerSecond(), Runtime: entry.Runtime,
	}
	if room.Settings, room.Layers, err = visibleSettings(ctx, entry, settings, redactRoom); err != nil {
		return nil, err
	}
	if settings.HoldsJobs() {
		room.Kind, room.Bytes, room.Breaker = "jobs", stats.Bytes, stats.Breaker
		room.Answers = map[string]int64{"2xx": t.Answers2xx, "3xx": t.Answers3xx, "4xx": t.Answers4xx, "5xx": t.Answers5xx}
		if room.Failing, err = s.isFailing(ctx, name, t); err != nil {
			return nil, err
		}
	}
	if stats.Reason == "" || stats.WaitMillis > 0 {
		room.WaitSeconds = new(stats.WaitMillis / 1000)
	}
	if room.Settings.IsOpenBeforeDraw(s.Queue.Now()) && stats.Reason != client.ReasonEarly && (stats.Stock != nil || stats.Waiting > 0) {
		room.Warning = name + " " + room.Settings.PrequeueWarning()
	}
	switch {
	case room.Retired:
		room.State = "retired"
	case room.Settings.Closed:
		room.State = "closed"
	}
	if stats.Reason != client.ReasonPerSubject { // that is a room at work
		room.State = cmp.Or(string(stats.Reason), room.State)
	}
	return room, nil
}
