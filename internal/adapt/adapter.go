package adapt

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"admit/client"
	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/metrics"
)

// Adapter runs a controller for each room and limit that has an adaptive section. The rates
// themselves are in the catalog, so a process that takes over carries on from where they stand.
type Adapter struct {
	catalog *catalog.Catalog
	log     *slog.Logger
	server  atomic.Pointer[config.Prometheus]
	// open ends when the Adapter closes. It bounds queries, which may outlast their round.
	open    context.Context
	close   context.CancelFunc
	queries sync.WaitGroup

	controllers map[metrics.Subject]*controller
	answers     map[string]*answer // by query
	last        time.Time
}

// New returns an Adapter that changes rates in cat.
func New(cat *catalog.Catalog, log *slog.Logger) *Adapter {
	a := &Adapter{catalog: cat, log: log}
	a.open, a.close = context.WithCancel(context.Background())
	return a
}

// Close ends the queries that are under way, and closes their connections. Call it after the last Follow.
func (a *Adapter) Close() error {
	a.close()
	a.queries.Wait()
	transport.CloseIdleConnections()
	return nil
}

// Configure says which server answers queries.
func (a *Adapter) Configure(server *config.Prometheus) { a.server.Store(server) }

// target is a subject whose rate may move.
type target struct {
	metrics.Subject
	*config.Adaptive
	rate, setRate float64
	// room is the one whose calls are watched, if any.
	room string
	jobs bool
}

func targets(s *catalog.Snapshot) (all []target) {
	for name, room := range s.BaseRooms {
		if room.Adaptive != nil {
			all = append(all, target{
				Subject: metrics.Subject{Kind: catalog.Room, Name: name}, Adaptive: room.Adaptive,
				rate: s.Rooms[name].Rate.PerSecond(), setRate: room.Rate.PerSecond(), room: name, jobs: room.HoldsJobs(),
			})
		}
	}
	for name, limit := range s.BaseLimits {
		if limit.Adaptive != nil && limit.LeadRate().Count > 0 {
			all = append(all, target{
				Subject: metrics.Subject{Kind: catalog.Limit, Name: name}, Adaptive: limit.Adaptive,
				rate: s.Limits[name].LeadRate().PerSecond(), setRate: limit.LeadRate().PerSecond(), room: limit.Adaptive.Room,
			})
		}
	}
	return all
}

// Follow takes one round of the sampler's, and moves the rates that it calls for.
func (a *Adapter) Follow(ctx context.Context, round *metrics.Round) {
	if round.First {
		a.controllers, a.answers, a.last = map[metrics.Subject]*controller{}, map[string]*answer{}, round.At
	}
	seconds := max(0, round.At.Sub(a.last).Seconds())
	a.last = round.At
	live, queries := map[metrics.Subject]bool{}, map[string]bool{}
	for _, t := range targets(round.Snapshot) {
		live[t.Subject], queries[t.Query] = true, true
		if a.controllers[t.Subject] == nil {
			a.controllers[t.Subject] = new(controller)
		}
		s := observe(&t, round.Statuses[metrics.Subject{Kind: catalog.Room, Name: t.room}], seconds)
		if t.Query != "" {
			if a.answers[t.Query] == nil {
				a.answers[t.Query] = new(answer)
			}
			s.value, s.answered = a.latest(t.Query, a.answers[t.Query])
		}
		set := newSettings(t.Adaptive, t.setRate, t.jobs, t.room != "")
		if next, reason := a.controllers[t.Subject].step(set, t.rate, s); next != t.rate {
			a.change(ctx, &t, next, reason)
		}
	}
	maps.DeleteFunc(a.controllers, func(s metrics.Subject, _ *controller) bool { return !live[s] })
	maps.DeleteFunc(a.answers, func(query string, _ *answer) bool { return !queries[query] })
}

// observe makes a sample of a room's status, which is nil while the room is idle.
func observe(t *target, room *metrics.Status, seconds float64) sample {
	if room == nil {
		return sample{seconds: seconds}
	}
	n := &room.Since.Counts
	s := sample{
		seconds: seconds, calls: n[metrics.Calls], errors: n[metrics.Errors], latency: n[metrics.LatencySeconds],
		down:        room.Room.Breaker != "closed",
		interrupted: n[metrics.Trips] > 0 || room.Room.Reason == client.ReasonUpstreamBusy,
	}
	if t.Kind == catalog.Room {
		s.turns, s.work = n[metrics.Admitted], n[metrics.Work]
	}
	if t.jobs {
		s.inFlight = float64(room.Room.Active)
	}
	return s
}

func (a *Adapter) change(ctx context.Context, t *target, next float64, reason string) {
	if err := a.catalog.Adapt(ctx, t.Kind, t.Name, min(1, next/t.setRate), reason); err != nil {
		a.log.Warn("cannot adapt the rate", string(t.Kind), t.Name, "error", err)
		return
	}
	a.log.Info("rate adapted", string(t.Kind), t.Name, "from_per_second", t.rate, "to_per_second", next, "reason", reason)
}
