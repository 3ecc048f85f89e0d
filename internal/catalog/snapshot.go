package catalog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"admit/internal/config"
)

// Kind tells a room from a limit.
type Kind string

// The kinds.
const (
	Room  Kind = "room"
	Limit Kind = "limit"
)

func (k Kind) field(name string) string { return string(k) + ":" + name }

// Snapshot is the catalog at one moment. It never changes, nor does anything that it points to.
// A room or a limit whose settings are unchanged keeps its pointer from one snapshot to the next.
type Snapshot struct {
	// Revision only rises, even after Redis has lost its data. It is zero until the first Publish.
	Revision int64
	// Rooms and Limits are in force: the file, then the overrides, then the adaptive factor.
	Rooms  map[string]*config.Room
	Limits map[string]*config.Limit
	// BaseRooms and BaseLimits are as the operator set them: the same, without the adaptive factor.
	BaseRooms  map[string]*config.Room
	BaseLimits map[string]*config.Limit
	// Retired marks the Rooms that were taken out of the file, or retired by an operator. They refuse joins, and drain.
	Retired map[string]bool
	// Epochs holds each room's generation, which starts at zero and which a reset raises.
	Epochs map[string]int64
	// Callbacks is the file's section, for workers that have no file.
	Callbacks config.Callbacks
	// Secret is 32 random bytes, made by an installation's first Publish. Keys are derived from it.
	Secret []byte
	// Nodes is the number of front ends alive, and at least 1. It changes without a new Revision.
	Nodes int
	// NoFrontEnd says that in truth none is.
	NoFrontEnd bool

	fields  map[string]string // as Redis has them, without the revision
	entries map[string]Entry  // by field
}

// Entry is what Redis holds for one room or limit: its settings, layer by layer.
type Entry struct {
	// File is the settings in the file, or those that a Runtime room was given. It is empty for a dropped room, of which only the Epoch is kept.
	File json.RawMessage `json:"file,omitempty"`
	// Override is the merge patch that the operator has laid over File, and Merged the result.
	Override json.RawMessage `json:"override,omitempty"`
	Merged   json.RawMessage `json:"merged,omitempty"`
	// Factor scales the rate, for the Reason given. Zero means that it is not scaled.
	Factor float64 `json:"factor,omitempty"`
	Reason string  `json:"reason,omitempty"`
	// Runtime says that the room was made through the admin API, and is in no file.
	Runtime bool `json:"runtime,omitempty"`
	// Retired says that the file no longer has it, or that an operator has retired a Runtime room.
	Retired bool  `json:"retired,omitempty"`
	Epoch   int64 `json:"epoch,omitempty"`
	// Codes says that access codes have been issued for the room.
	Codes bool `json:"codes,omitempty"`
}

func (e Entry) inFile() bool { return e.File != nil && !e.Runtime && !e.Retired }

// base returns the settings without the adaptive factor.
func (e Entry) base() json.RawMessage {
	if e.Merged != nil {
		return e.Merged
	}
	return e.File
}

// Entry returns the layers of a room or a limit, and whether there is one.
func (s *Snapshot) Entry(kind Kind, name string) (Entry, bool) {
	entry := s.entries[kind.field(name)]
	return entry, entry.File != nil
}

// next builds the snapshot that follows s. It decodes only the fields that differ.
func (s *Snapshot) next(revision int64, fields map[string]string) (*Snapshot, error) {
	next := &Snapshot{
		Revision: revision, Nodes: s.Nodes, NoFrontEnd: s.NoFrontEnd, fields: fields, entries: map[string]Entry{},
		Rooms: map[string]*config.Room{}, BaseRooms: map[string]*config.Room{},
		Limits: map[string]*config.Limit{}, BaseLimits: map[string]*config.Limit{},
		Retired: map[string]bool{}, Epochs: map[string]int64{},
	}
	for field := range fields {
		if err := next.load(s, field); err != nil {
			return nil, fmt.Errorf("read %s from the catalog: %w", field, err)
		}
	}
	return next, nil
}

func (s *Snapshot) load(prev *Snapshot, field string) (err error) {
	switch field {
	case secretField:
		return json.Unmarshal([]byte(s.fields[field]), &s.Secret)
	case callbacksField:
		return json.Unmarshal([]byte(s.fields[field]), &s.Callbacks)
	}
	old := prev.entries[field]
	entry := old
	if s.fields[field] != prev.fields[field] {
		entry = Entry{}
		if err := json.Unmarshal([]byte(s.fields[field]), &entry); err != nil {
			return err
		}
	}
	s.entries[field] = entry
	if entry.File == nil {
		return nil
	}
	switch kind, name, _ := strings.Cut(field, ":"); Kind(kind) {
	case Room:
		s.Epochs[name] = entry.Epoch
		if entry.Retired {
			s.Retired[name] = true
		}
		s.BaseRooms[name], s.Rooms[name], err = resolve(entry, old, prev.BaseRooms[name], prev.Rooms[name], scaleRoom)
	case Limit:
		s.BaseLimits[name], s.Limits[name], err = resolve(entry, old, prev.BaseLimits[name], prev.Limits[name], (*config.Limit).Scaled)
	}
	return err
}

// resolve returns an entry's settings before and after its factor, keeping the old ones where they still hold.
func resolve[T any](entry, old Entry, oldBase, oldInForce *T, scale func(*T, float64) *T) (base, inForce *T, err error) {
	base = oldBase
	if !bytes.Equal(entry.base(), old.base()) {
		if base, err = decode[T](entry.base()); err != nil {
			return nil, nil, err
		}
	}
	switch {
	case entry.Factor == 0:
		return base, base, nil
	case base == oldBase && entry.Factor == old.Factor:
		return base, oldInForce, nil
	}
	return base, scale(base, entry.Factor), nil
}

func scaleRoom(room *config.Room, factor float64) *config.Room {
	scaled := *room
	scaled.Rate = room.Rate.Scaled(factor)
	return &scaled
}

func decode[T any](text []byte) (*T, error) {
	value := new(T)
	return value, json.Unmarshal(text, value)
}
