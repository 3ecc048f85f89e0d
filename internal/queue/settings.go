package queue

import (
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"admit/internal/catalog"
	"admit/internal/config"
)

// generation is a room's settings as of one revision of the catalog.
type generation struct {
	settings *config.Room
	revision int64
	epoch    int64
	retired  bool
	// lanes has "" for the default lane, and then the others' names.
	lanes []string
	// blocked follows from settings and guard, which is nil if there is none.
	guard *config.Limit
	// spend is the limit that jobs are charged to, or nil.
	spend   *config.Limit
	blocked blocklist
	codes   bool
}

func (r *Room) configure(snapshot *catalog.Snapshot) {
	entry, _ := snapshot.Entry(catalog.Room, r.Name)
	g := &generation{settings: snapshot.Rooms[r.Name], revision: snapshot.Revision, epoch: entry.Epoch, retired: entry.Retired, codes: entry.Codes}
	if !g.settings.HoldsJobs() {
		g.guard = snapshot.BaseLimits[g.settings.Guard]
	}
	g.spend = snapshot.BaseLimits[g.settings.Spend]
	if now := r.current.Load(); now != nil &&
		now.settings == g.settings && now.guard == g.guard && now.spend == g.spend &&
		now.epoch == g.epoch && now.retired == g.retired && now.codes == g.codes {
		return
	}
	g.lanes, g.blocked = append([]string{""}, slices.Sorted(maps.Keys(g.settings.Lanes))...), newBlocklist(g.settings, g.guard)
	r.current.Store(g)
}

// Settings returns the settings in force. Do not change them.
func (r *Room) Settings() *config.Room { return r.current.Load().settings }

// Revision changes whenever the room's settings do.
func (r *Room) Revision() int64 { return r.current.Load().revision }

// Epoch is the room's generation, which a reset raises.
func (r *Room) Epoch() int64 { return r.current.Load().epoch }

// scriptSettings is Settings of lua/fields.lua. A zero is nil there, unless it is behind a pointer.
type scriptSettings struct {
	Revision    *int64             `msgpack:"revision"`
	Version     int                `msgpack:"version"`
	Epoch       *int64             `msgpack:"epoch"`
	Seed        string             `msgpack:"seed"`
	Retired     bool               `msgpack:"retired"`
	Jobs        bool               `msgpack:"jobs"`
	Rate        float64            `msgpack:"rate"`
	Burst       int                `msgpack:"burst"`
	MaxActive   int                `msgpack:"max_active"`
	MaxWaiting  *int               `msgpack:"max_waiting"`
	MaxWait     millis             `msgpack:"max_wait"`
	MaxBytes    int64              `msgpack:"max_bytes"`
	Attempts    int                `msgpack:"attempts"`
	KeepFailed  millis             `msgpack:"keep_failed"`
	Spend       string             `msgpack:"spend"`
	PerSubject  *scriptPace        `msgpack:"per_subject"`
	Lanes       map[string]float64 `msgpack:"lanes"`
	Fair        bool               `msgpack:"fair"`
	Paused      bool               `msgpack:"paused"`
	Closed      bool               `msgpack:"closed"`
	Stock       *int               `msgpack:"stock"`
	OpensAt     millis             `msgpack:"opens_at"`
	ClosesAt    millis             `msgpack:"closes_at"`
	Prequeue    millis             `msgpack:"prequeue"`
	ExpireAfter millis             `msgpack:"expire_after"`
	Keep        millis             `msgpack:"keep"`
	Session     millis             `msgpack:"session"`
	MaxVisit    millis             `msgpack:"max_visit"`
	AbsentAfter millis             `msgpack:"absent_after"`
	ClaimWithin millis             `msgpack:"claim_within"`
	Hold        millis             `msgpack:"hold"`

	Presale          map[string]millis `msgpack:"presale"`
	PlacesPerAddress int               `msgpack:"places_per_address"`
	NetworksPerVisit int               `msgpack:"networks_per_visit"`
	VisitsPerAccount int               `msgpack:"visits_per_account"`
	Challenge        string            `msgpack:"challenge"`
	Blocked          string            `msgpack:"blocked"`
}

func (g *generation) forScripts() *scriptSettings {
	s := g.settings
	span := func(d config.Duration) millis { return toMillis(d.Std()) }
	out := &scriptSettings{
		Revision: &g.revision, Version: 1, Epoch: &g.epoch, Seed: rand.Text(), Retired: g.retired, Jobs: s.HoldsJobs(),
		Rate: perMilli(s.Rate), Burst: s.Burst, MaxActive: s.MaxActive, MaxWaiting: &s.MaxWaiting,
		MaxWait: span(s.MaxWait), Lanes: s.Lanes, Fair: s.Fair != "" && s.PerSubject == nil, Paused: s.Paused, Closed: s.Closed, Stock: s.Stock,
		OpensAt: fromTime(s.OpensAt), ClosesAt: fromTime(s.ClosesAt), Prequeue: span(s.Prequeue),
		ExpireAfter: span(s.ExpireAfter), Keep: span(s.Keep), Session: span(s.Session), MaxVisit: span(s.MaxVisit),
		AbsentAfter: span(s.AbsentAfter), ClaimWithin: span(s.ClaimWithin), Hold: span(s.Hold),
		PlacesPerAddress: s.PlacesPerAddress, NetworksPerVisit: s.NetworksPerVisit, VisitsPerAccount: s.VisitsPerAccount,
		KeepFailed: toMillis(s.KeepFailed.Std()), // a room that has lost its upstream may still have jobs
		Presale:    map[string]millis{}, Blocked: g.blocked.packed(),
	}
	for lane, at := range s.Presale {
		out.Presale[lane] = fromTime(at)
	}
	if s.Challenge != nil {
		out.Challenge = s.Challenge.When
	}
	if s.HoldsJobs() {
		out.Attempts, out.MaxBytes = s.Upstream.Attempts, int64(s.MaxBytes)
		out.PerSubject = paceForScripts(s.PerSubject)
	}
	if g.spend != nil {
		text, _ := json.Marshal(g.spend) // it came as JSON
		out.Spend = fmt.Sprintf("%s %.8x", s.Spend, sha256.Sum256(text))
	}
	return out
}

// scriptPace is config.PerSubject as lua/subject_pace.lua reads it.
type scriptPace struct {
	Rate      float64 `msgpack:"rate"`
	Burst     int     `msgpack:"burst"`
	MaxActive int     `msgpack:"max_active"`
	Overrides string  `msgpack:"overrides"`
}

func paceForScripts(each *config.PerSubject) *scriptPace {
	if each == nil {
		return nil
	}
	var overrides []string
	for subject, override := range each.Overrides {
		own := each.With(override)
		digest := fmt.Appendf(nil, "%.10x", sha1.Sum([]byte(subject))) // the one hash that Redis's Lua has
		record, _ := binary.Append(digest, binary.BigEndian, []float64{perMilli(own.Rate), float64(own.Burst), float64(own.MaxActive)})
		overrides = append(overrides, string(record))
	}
	slices.Sort(overrides)
	return &scriptPace{perMilli(each.Rate), each.Burst, each.MaxActive, strings.Join(overrides, "")}
}

// perMilli is zero for no rate.
func perMilli(rate config.Rate) float64 {
	if rate == (config.Rate{}) {
		return 0
	}
	return rate.PerSecond() / 1000
}
