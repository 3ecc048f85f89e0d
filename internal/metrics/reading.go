// Package metrics measures rooms and limits: a history in Redis for charts, exports, alerts and
// the adaptive rate, and a handler for Prometheus.
//
// The history holds running totals, and differences are taken when it is read. So nothing is lost
// or counted twice when the sampler moves to another process, or when two overlap for a moment.
package metrics

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"admit/internal/bucket"
	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/notify/callback"
	"admit/internal/queue"
	"admit/internal/store"
)

// parallel is how many of Redis's connections the measuring may take from those who serve requests.
const parallel = 4

// Subject is a room or a limit.
type Subject struct {
	Kind catalog.Kind `json:"kind,omitempty"`
	Name string       `json:"name,omitempty"`
}

func (s Subject) String() string { return string(s.Kind) + " " + s.Name }

// Counter names one of the Counts. The history stores them by position, so add only at the end.
type Counter int

// A room has the counters up to Trips, as in [queue.Totals]. A limit has Refused and those after Trips.
const (
	Joined Counter = iota
	Refused
	Admitted
	Work
	Done
	Failed
	Cancelled
	Expired
	Promises
	PromisedSeconds
	WaitedSeconds
	Calls
	Errors
	LatencySeconds
	Trips
	Allowed
	Shadowed
	Degraded
	counters
)

// Counts are running totals, or what they rose by.
type Counts [counters]float64

// Span is what happened over some time.
type Span struct {
	Seconds float64
	Counts
}

// Add extends s by the span that follows it.
func (s *Span) Add(next Span) {
	s.Seconds += next.Seconds
	for i, n := range next.Counts {
		s.Counts[i] += n
	}
}

// Arrivals counts all who asked, whatever the answer.
func (c *Counts) Arrivals() float64 { return c[Joined] + c[Allowed] + c[Refused] }

// reading is a subject at one moment, as the history stores it.
type reading struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // msgpack reads the tag
	Epoch    int64    // lua/record.lua reads these by position
	Millis   int64
	Waiting  int
	Active   int
	Rate     float64
	Totals   Counts
	// replaced is the peak of the readings that this one has replaced in the history by the minute.
	replaced peak
}

// peak is the most that were seen waiting, and the most inside.
type peak struct{ waiting, active int }

func (p peak) with(other peak) peak {
	return peak{max(p.waiting, other.waiting), max(p.active, other.active)}
}

func (r *reading) level() peak { return peak{r.Waiting, r.Active} }

func (r *reading) time() time.Time { return time.UnixMilli(r.Millis) }

func (r *reading) empty() bool { return r.Waiting == 0 && r.Active == 0 }

// quietSince reports that nobody has come, gone or had a turn since the earlier reading.
func (r *reading) quietSince(earlier *reading) bool {
	return r.Waiting == earlier.Waiting && r.Active == earlier.Active && r.Totals == earlier.Totals
}

// since returns what has happened after an earlier reading. A reset starts the totals from zero.
func (r *reading) since(earlier *reading) Span {
	span := Span{Seconds: float64(r.Millis-earlier.Millis) / 1000}
	for i := range r.Totals {
		if span.Counts[i] = r.Totals[i] - earlier.Totals[i]; span.Counts[i] < 0 || r.Epoch != earlier.Epoch {
			return Span{span.Seconds, r.Totals}
		}
	}
	return span
}

// Source is where the figures come from.
type Source struct {
	Store   *store.Store
	Catalog *catalog.Catalog
	Queue   *queue.Queue
	Limiter *bucket.Limiter
	// Callbacks is for [Handler] alone.
	Callbacks *callback.Sender
}

// Status is how a subject stands. Of Room and Limit, only the one of its kind is filled in.
type Status struct {
	Subject
	Room  queue.Stats
	Limit bucket.Stats
	// Bottleneck is what limits the room, and Denials is filled in by a sampler.
	Bottleneck queue.Limit
	Denials    Denials
	// Closed says that the room is closed or retired. Room.Reason tells of that only where it stops the turns.
	Closed bool
	// PlacesPerAddress is the room's setting.
	PlacesPerAddress int
	// Rate is in force, and SetRate is the operator's. Both are per second; a limit's are its first rate rule's.
	Rate, SetRate float64
	// Since is what has happened since the sampler's last look. It is zero at a leader's first.
	Since Span
	// Minute is what has happened in the last minute.
	Minute Span
	// Norm is the arrivals a minute over the half hour before that, or -1 if too little of it is known.
	Norm float64

	reading reading
}

func subjects(snapshot *catalog.Snapshot) []Subject {
	all := make([]Subject, 0, len(snapshot.Rooms)+len(snapshot.Limits))
	for name := range snapshot.Rooms {
		all = append(all, Subject{catalog.Room, name})
	}
	for name := range snapshot.Limits {
		all = append(all, Subject{catalog.Limit, name})
	}
	return all
}

// readAll returns the subjects that could be read, and one error if any could not.
func (src Source) readAll(ctx context.Context, snapshot *catalog.Snapshot, subjects []Subject) ([]*Status, error) {
	statuses := make([]*Status, len(subjects))
	var group errgroup.Group
	group.SetLimit(parallel)
	for i, subject := range subjects {
		group.Go(func() error {
			status, err := src.read(ctx, snapshot, subject)
			if err == nil {
				statuses[i] = status
			}
			return err
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(statuses, func(s *Status) bool { return s == nil }), err
}

func (src Source) read(ctx context.Context, snapshot *catalog.Snapshot, subject Subject) (s *Status, err error) {
	s = &Status{Subject: subject}
	if subject.Kind == catalog.Room {
		s.Rate, s.SetRate = snapshot.Rooms[s.Name].Rate.PerSecond(), snapshot.BaseRooms[s.Name].Rate.PerSecond()
		s.Closed = snapshot.Rooms[s.Name].Closed || snapshot.Retired[s.Name]
		s.PlacesPerAddress = snapshot.Rooms[s.Name].PlacesPerAddress
		return s, src.readRoom(ctx, s, snapshot.BaseRooms[s.Name].Rate)
	}
	if rate := snapshot.Limits[s.Name].LeadRate(); rate.Count > 0 {
		s.Rate, s.SetRate = rate.PerSecond(), snapshot.BaseLimits[s.Name].LeadRate().PerSecond()
	}
	s.Limit, err = src.Limiter.Stats(ctx, s.Name)
	t := s.Limit.Total
	s.reading = reading{Rate: s.Rate, Totals: Counts{
		Allowed: float64(t.Allowed), Refused: float64(t.Refused), Shadowed: float64(t.Shadowed), Degraded: float64(t.Degraded),
	}}
	return s, err
}

var bottlenecks queue.Bottlenecks

func (src Source) readRoom(ctx context.Context, s *Status, set config.Rate) error {
	room, err := src.Queue.Room(s.Name)
	if err != nil {
		return err
	}
	epoch := room.Epoch()
	if s.Room, err = room.Stats(ctx); err != nil {
		return err
	}
	if room.Epoch() != epoch { // the totals may be from either side of the reset
		return src.readRoom(ctx, s, set)
	}
	s.Bottleneck = bottlenecks.Find(room, &s.Room, set).Limit
	t := s.Room.Totals
	s.reading = reading{Epoch: epoch, Waiting: s.Room.Waiting, Active: s.Room.Active, Rate: s.Rate, Totals: Counts{
		Joined: float64(t.Joined), Refused: float64(t.Refused), Admitted: float64(t.Admitted), Work: float64(t.Work),
		Done: float64(t.Done), Failed: float64(t.Failed), Cancelled: float64(t.Cancelled), Expired: float64(t.Expired),
		Promises: float64(t.Promises), PromisedSeconds: t.PromisedMillis / 1000, WaitedSeconds: t.WaitedMillis / 1000,
		Calls: float64(t.Calls), Errors: float64(t.Errors), LatencySeconds: t.LatencyMillis / 1000, Trips: float64(t.Trips),
	}}
	return nil
}
