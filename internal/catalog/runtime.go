package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"admit/internal/config"
)

// Every process reads the whole catalog after each change.
const maxRooms = 5000

// The reasons, besides its settings, for which a room cannot be made or retired.
var (
	ErrInFile  = errors.New("the room is in the file")
	ErrTooMany = fmt.Errorf("there are %d rooms already; retire some, or give tenants subjects in one room", maxRooms)
)

// Define makes a runtime room, which is one that is in no file, or replaces its settings. They are JSON or YAML,
// and those that config refuses give config.Mistakes. Overrides stay, but for those of the settings that it names.
func (c *Catalog) Define(ctx context.Context, name string, settings []byte) error {
	return c.change(ctx, AuditLog, func(d *draft) error {
		old, exists := d.from.Entry(Room, name)
		switch {
		case old.inFile():
			return ErrInFile
		case !exists && len(d.from.Rooms) >= maxRooms:
			return ErrTooMany
		}
		refs := c.references(d.from)
		room, named, err := config.ParseRoom(name, settings, d.from.BaseRooms[name], refs.Limits)
		if err != nil {
			return err
		}
		if err := config.CheckAdaptive(room, refs); err != nil {
			return err
		}
		entry := old
		entry.Runtime, entry.Retired, entry.Override, entry.Merged = true, false, without(old.Override, named...), nil
		if entry, err = d.rebase(Room, name, entry, room, refs); err != nil {
			return err
		}
		entry.keepFactorIfAdaptive(old)
		d.entries[Room.field(name)] = entry
		d.events = append(d.events, definedEvent(name, old, entry))
		return nil
	})
}

func definedEvent(name string, old, entry Entry) Event {
	event := Event{Action: "create", Kind: Room, Name: name, Detail: "made the room", Anonymous: true}
	if old.File != nil && !old.Retired {
		event.Action, event.Detail = "replace", "replaced the room's settings"
	}
	if changes, anonymous := describe(old.base(), entry.base()); old.File != nil && changes != "" {
		event.Detail, event.Anonymous = event.Detail+": "+changes, anonymous
	}
	return event
}

// Retire has a runtime room refuse joins and drain, after which it is dropped.
func (c *Catalog) Retire(ctx context.Context, name string) error {
	event := Event{Action: "retire", Kind: Room, Name: name, Detail: "retired the room", Anonymous: true}
	return c.changeEntry(ctx, AuditLog, event, func(_ *Snapshot, entry *Entry, _ *Event) error {
		if entry.inFile() {
			return ErrInFile
		}
		entry.Retired = true
		return nil
	})
}

// pauseIfBroken pauses a runtime room that can no longer call a limit of the new file. To refuse
// the file instead would keep a front end from starting, and so the room from being mended.
func (d *draft) pauseIfBroken(name string, limits map[string]*config.Limit) (err error) {
	room := d.from.BaseRooms[name]
	_, mistakes := room.Patched([]byte("{}"), limits)
	if mistakes == nil || room.Paused {
		return nil
	}
	entry, _ := d.from.Entry(Room, name)
	paused := *room
	paused.Paused = true
	if entry.Merged, err = json.Marshal(paused); err == nil {
		entry.Override, err = jsonpatch.CreateMergePatch(entry.File, entry.Merged)
	}
	d.entries[Room.field(name)] = entry
	d.events = append(d.events, Event{
		Action: "set", Kind: Room, Name: name, Detail: fmt.Sprintf("paused the room, which does not fit the new file: %v", mistakes),
	})
	return err
}
