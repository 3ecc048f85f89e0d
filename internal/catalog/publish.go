package catalog

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"admit/internal/config"
)

// Publish makes cfg's rooms, limits and callbacks the file's layer for all processes, and this process a front end.
// Overrides stay, but for any that the new file makes invalid; the audit log names those.
// Runtime rooms stay too, but for any whose name the file takes.
func (c *Catalog) Publish(ctx context.Context, cfg *config.Config) error {
	if err := c.change(ctx, AuditLog, func(d *draft) error { return d.publish(cfg) }); err != nil {
		return err
	}
	return c.exclusively(ctx, func(ctx context.Context) error {
		c.prometheus = cfg.Prometheus
		if c.node == "" {
			c.node = rand.Text()
		}
		return c.heartbeat(ctx)
	})
}

func (d *draft) publish(cfg *config.Config) error {
	if d.from.Secret == nil {
		secret := make([]byte, 32)
		_, _ = rand.Read(secret) // it never fails
		d.others[secretField] = secret
	}
	d.others[callbacksField] = cfg.Callbacks
	// An override may refer to a runtime room, and such a room to a limit that the file has dropped.
	refs, limits := &config.Config{Rooms: map[string]*config.Room{}, Limits: cfg.Limits, Prometheus: cfg.Prometheus}, map[string]*config.Limit{}
	for name, room := range d.from.BaseRooms {
		if entry, _ := d.from.Entry(Room, name); entry.Runtime && !entry.Retired {
			refs.Rooms[name] = room
		}
	}
	maps.Copy(refs.Rooms, cfg.Rooms)
	maps.Copy(limits, d.from.BaseLimits)
	for name, limit := range cfg.Limits {
		err := d.adopt(Limit, name, limit, refs)
		if err == nil {
			limits[name], err = decode[config.Limit](d.entries[Limit.field(name)].base())
		}
		if err != nil {
			return err
		}
	}
	for name, room := range refs.Rooms {
		var err error
		if cfg.Rooms[name] != nil {
			err = d.adopt(Room, name, room, refs)
		} else {
			err = d.pauseIfBroken(name, limits)
		}
		if err != nil {
			return err
		}
	}
	for field, entry := range d.from.entries {
		if _, stays := d.entries[field]; !stays && entry.inFile() {
			entry.Retired = true
			d.entries[field] = entry
		}
	}
	d.dropUnusedLimits()
	d.events = append(d.events, d.summary(cfg))
	return nil
}

// adopt makes an entry the file's, with the settings that it has there.
func (d *draft) adopt(kind Kind, name string, settings any, refs *config.Config) error {
	old, _ := d.from.Entry(kind, name)
	entry, err := d.rebase(kind, name, old, settings, refs)
	entry.Runtime, entry.Retired = false, false
	entry.keepFactorIfAdaptive(old)
	d.entries[kind.field(name)] = entry
	return err
}

// rebase returns an entry with new settings as its File, and its override laid over them again.
func (d *draft) rebase(kind Kind, name string, entry Entry, settings any, refs *config.Config) (_ Entry, err error) {
	if entry.File, err = json.Marshal(settings); err != nil {
		return entry, fmt.Errorf("write %s to the catalog: %w", kind.field(name), err)
	}
	for entry.Override != nil {
		entry.Merged, err = entry.overlaid(kind, entry.Override, refs)
		mistakes, invalid := errors.AsType[config.Mistakes](err)
		if !invalid {
			break
		}
		// Drop as few settings as possible: a pause must survive a conflict in another one.
		keys := entry.conflicts(kind, refs)
		entry.Override, entry.Merged, err = without(entry.Override, keys...), nil, nil
		d.events = append(d.events, Event{
			Action: "revert", Kind: kind, Name: name,
			Detail: fmt.Sprintf("the override of %s does not fit the new file: %v", strings.Join(keys, ", "), mistakes),
		})
	}
	return entry, err
}

// conflicts names the settings to take out of an override that does not fit the
// file: one whose removal mends it, or else all that do not fit on their own.
func (e *Entry) conflicts(kind Kind, refs *config.Config) []string {
	fits := func(patch json.RawMessage) bool {
		_, err := e.overlaid(kind, patch, refs)
		return patch == nil || err == nil
	}
	keys := slices.Sorted(maps.Keys(members(e.Override)))
	var invalid []string
	for i, key := range keys {
		if fits(without(e.Override, key)) {
			return []string{key}
		}
		if !fits(without(e.Override, slices.Concat(keys[:i], keys[i+1:])...)) {
			invalid = append(invalid, key)
		}
	}
	if invalid == nil {
		return keys
	}
	return invalid
}

// Drop forgets a retired room, once it is empty. It leaves alone one that is back in the file.
func (c *Catalog) Drop(ctx context.Context, room string) error {
	return c.change(ctx, AuditLog, func(d *draft) error {
		if d.from.Retired[room] {
			// Should the name return, passes from before its last reset must stay void.
			d.entries[Room.field(room)] = Entry{Epoch: d.from.Epochs[room]}
			d.events = []Event{{Action: "drop", Kind: Room, Name: room, Detail: "forgot the room, which was retired and empty", Anonymous: true}}
			d.dropUnusedLimits()
		}
		return nil
	})
}

// dropUnusedLimits forgets the limits that are out of the file, but for those that a draining or a runtime room still needs.
func (d *draft) dropUnusedLimits() {
	entries := map[string]Entry{}
	maps.Copy(entries, d.from.entries)
	maps.Copy(entries, d.entries)
	needed := map[string]bool{}
	for name, room := range d.from.BaseRooms {
		if entry := entries[Room.field(name)]; entry.Retired || entry.Runtime {
			needed[room.Guard], needed[room.Spend] = true, true
		}
	}
	for name := range d.from.Limits {
		if entries[Limit.field(name)].Retired && !needed[name] {
			d.entries[Limit.field(name)] = Entry{}
		}
	}
}

// summary is the event that says what a published file changes.
func (d *draft) summary(cfg *config.Config) Event {
	event := Event{Action: "publish", Anonymous: true}
	var changes []string
	for _, field := range slices.Sorted(maps.Keys(d.entries)) {
		old, entry, name := d.from.entries[field], d.entries[field], strings.Replace(field, ":", " ", 1)
		switch was, is := old.inFile(), entry.inFile(); {
		case is && old.Runtime:
			changes = append(changes, "took over "+name+", which was in no file")
		case is && !was:
			changes = append(changes, "added "+name)
		case was && !is:
			changes = append(changes, "removed "+name)
		case is && !bytes.Equal(old.File, entry.File):
			text, anonymous := describe(old.File, entry.File)
			changes, event.Anonymous = append(changes, "in "+name+", "+text), event.Anonymous && anonymous
		}
	}
	if !slices.Equal(d.from.Callbacks.Allow, cfg.Callbacks.Allow) {
		changes = append(changes, fmt.Sprintf("callbacks may reach %v", cfg.Callbacks.Allow))
	}
	event.Detail = strings.Join(changes, "; ")
	return event
}
