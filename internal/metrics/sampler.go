package metrics

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"admit/internal/catalog"
)

const (
	interval = time.Second
	lease    = 4 * time.Second
	// A subject is read in every round until it has been quiet for linger.
	// The idle ones then take turns, so that their number costs nothing.
	linger       = 90 * time.Second
	idlePerRound = 20
	// A room says when it is active. So it is idle sooner, and is then read less often.
	roomLinger, idleRoomEvery = 3 * time.Second, 5 * time.Second
	// newPerRound spreads the first look at a large config over a few rounds.
	newPerRound = 200
)

// Round is one look at the cluster.
type Round struct {
	// At is the time by Redis's clock.
	At time.Time
	// First says that this process has just taken over, so another may have acted since its last round.
	First    bool
	Snapshot *catalog.Snapshot
	// Statuses has every subject that is busy, and some of the idle ones.
	Statuses map[Subject]*Status
}

// Has reports whether the subject still exists.
func (r *Round) Has(s Subject) bool {
	_, found := r.Snapshot.Entry(s.Kind, s.Name)
	return found
}

// Sampler writes the history. Any number may run; one at a time leads, and the others stand by.
type Sampler struct {
	source    Source
	history   *History
	log       *slog.Logger
	followers []func(context.Context, *Round)

	tracks map[Subject]*track // nil unless this one leads
	led    time.Time
	woken  sync.Map // the names of rooms where something has begun to happen
}

// track is what the leader remembers of a subject.
type track struct {
	last    reading
	written bool
	busy    time.Time
	// writtenAt is the time of the last reading in the history.
	writtenAt time.Time
	denials   Denials
}

// NewSampler returns a sampler that hands each round that it leads to the followers, in order.
func NewSampler(source Source, log *slog.Logger, followers ...func(context.Context, *Round)) *Sampler {
	return &Sampler{source: source, history: NewHistory(source.Store), log: log, followers: followers}
}

// Run samples every second until ctx ends.
func (s *Sampler) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return s.source.Queue.WatchActivity(ctx, func(room string) { s.woken.Store(room, true) })
	})
	group.Go(func() error {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for failing := false; ; {
			err := s.sample(ctx)
			if err != nil && !failing && ctx.Err() == nil {
				s.log.Warn("cannot keep the history", "error", err)
			}
			failing = err != nil
			select {
			case <-ticker.C:
			case <-ctx.Done():
				// A lease that is about to end lets the next process take over at once.
				ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), interval/4)
				defer cancel()
				_, _ = s.source.Store.Lead(ctx, "sampler", 0)
				return nil
			}
		}
	})
	return group.Wait()
}

func (s *Sampler) sample(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lease-interval)
	defer cancel()
	leads, err := s.source.Store.Lead(ctx, "sampler", lease)
	var now time.Time
	if leads {
		now, err = s.source.Store.Client.Time(ctx).Result()
	}
	if !leads || err != nil {
		s.tracks = nil
		return err
	}
	return s.lead(ctx, now)
}

func (s *Sampler) lead(ctx context.Context, now time.Time) error {
	// After a freeze longer than the lease, another process may have led meanwhile.
	first := s.tracks == nil || now.Sub(s.led) > lease
	if first {
		s.tracks = map[Subject]*track{}
	}
	s.led = now
	round := &Round{At: now, First: first, Snapshot: s.source.Catalog.Current(), Statuses: map[Subject]*Status{}}
	maps.DeleteFunc(s.tracks, func(subject Subject, _ *track) bool { return !round.Has(subject) })

	// A shard that hangs must leave time for the rest.
	readCtx, cancel := context.WithTimeout(ctx, lease/2)
	defer cancel()
	statuses, readErr := s.source.readAll(readCtx, round.Snapshot, s.due(round))
	var writes errgroup.Group
	writes.SetLimit(parallel)
	for _, status := range statuses {
		round.Statuses[status.Subject], status.reading.Millis = status, now.UnixMilli()
		readings := s.note(status)
		writes.Go(func() (err error) {
			for i := range readings {
				err = cmp.Or(err, s.history.record(ctx, status.Subject, &readings[i]))
			}
			return cmp.Or(err, s.history.lookBack(ctx, status))
		})
	}
	writeErr := writes.Wait()
	for _, follow := range s.followers {
		follow(ctx, round)
	}
	return cmp.Or(readErr, writeErr)
}

// due returns the busy and the new subjects, and the idle ones that have gone unread for longest.
func (s *Sampler) due(round *Round) (due []Subject) {
	var unseen, idle []Subject
	adaptive := adaptiveRooms(round.Snapshot)
	for _, subject := range subjects(round.Snapshot) {
		t, active, quietFor, every := s.tracks[subject], false, linger, time.Duration(0)
		if subject.Kind == catalog.Room {
			_, active = s.woken.LoadAndDelete(subject.Name)
			quietFor, every = roomLinger, idleRoomEvery
		}
		switch {
		case t == nil:
			unseen = append(unseen, subject)
		case active:
			t.wake(round.At)
			due = append(due, subject)
		case round.At.Sub(t.busy) < quietFor, subject.Kind == catalog.Room && adaptive[subject.Name] && !t.last.empty():
			due = append(due, subject)
		case round.At.Sub(t.last.time()) >= every:
			idle = append(idle, subject)
		}
	}
	slices.SortFunc(idle, func(a, b Subject) int { return cmp.Compare(s.tracks[a].last.Millis, s.tracks[b].last.Millis) })
	return slices.Concat(due, unseen[:min(len(unseen), newPerRound)], idle[:min(len(idle), idlePerRound)])
}

// adaptiveRooms names the rooms that an adaptive rate follows, and needs to see in a stall too.
func adaptiveRooms(snapshot *catalog.Snapshot) map[string]bool {
	names := map[string]bool{}
	for name, room := range snapshot.Rooms {
		if room.Adaptive != nil {
			names[name] = true
		}
	}
	for _, limit := range snapshot.Limits {
		if limit.Adaptive != nil {
			names[limit.Adaptive.Room] = true
		}
	}
	return names
}

// wake notes a room's word that it is active. If it was quiet, it was so until the last round.
func (t *track) wake(now time.Time) {
	if lastRound := now.Add(-interval); now.Sub(t.busy) >= roomLinger && t.last.time().Before(lastRound) {
		t.last.Millis, t.written = lastRound.UnixMilli(), false
	}
	t.busy = now
}

// note fills in a status's Since and Denials, and returns the readings that the history needs.
func (s *Sampler) note(status *Status) (readings []reading) {
	now, t := status.reading, s.tracks[status.Subject]
	if t == nil {
		t = &track{last: now, written: true, writtenAt: now.time(), denials: firstDenials(status.Room.Totals)}
		status.Denials = t.denials
		if s.tracks[status.Subject] = t; !now.empty() || status.Limit.Recent.Allowed+status.Limit.Recent.Refused > 0 {
			t.busy = now.time()
		}
		return []reading{now}
	}
	t.denials.observe(status.Room.Totals)
	status.Since, status.Denials = now.since(&t.last), t.denials
	quiet := now.quietSince(&t.last)
	if !quiet {
		t.busy = now.time()
	}
	if !quiet || now.Rate != t.last.Rate || now.Epoch != t.last.Epoch {
		if !t.written { // it marks where the quiet ended
			readings = append(readings, t.last)
		}
		readings = append(readings, now)
	} else if !now.empty() && now.time().Sub(t.writtenAt) >= time.Minute { // a line that stands still has a history too
		readings = append(readings, now)
	}
	if t.last, t.written = now, len(readings) > 0; t.written {
		t.writtenAt = now.time()
	}
	return readings
}
