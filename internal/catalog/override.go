package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"admit/internal/config"
)

// Override changes settings by a JSON merge patch. What then differs from the file is kept as
// the override, across restarts and reloads. A patch that config refuses gives config.Mistakes.
func (c *Catalog) Override(ctx context.Context, kind Kind, name string, patch []byte) error {
	return c.changeEntry(ctx, AuditLog, Event{Action: "set", Kind: kind, Name: name}, func(s *Snapshot, entry *Entry, event *Event) error {
		return entry.apply(c.references(s), event, entry.base(), patch)
	})
}

// OverrideRoom is Override with a patch that is made from the room's latest settings, so that no change between is lost.
func (c *Catalog) OverrideRoom(ctx context.Context, name string, patch func(*config.Room) []byte) error {
	return c.changeEntry(ctx, AuditLog, Event{Action: "set", Kind: Room, Name: name}, func(s *Snapshot, entry *Entry, event *Event) error {
		return entry.apply(c.references(s), event, entry.base(), patch(s.BaseRooms[name]))
	})
}

// NoteCodes records that a room has access codes, so that its page asks for one.
func (c *Catalog) NoteCodes(ctx context.Context, room string) error {
	event := Event{Action: "set", Kind: Room, Name: room, Detail: "had the page take access codes", Anonymous: true}
	return c.changeEntry(ctx, AuditLog, event, func(_ *Snapshot, entry *Entry, _ *Event) error {
		entry.Codes = true
		return nil
	})
}

// barePerSubject is that section with nothing but its defaults.
var barePerSubject = map[string]any{"burst": 1.0}

// Clear gives the named settings back to the file, or all of them if none is named.
// A name with dots reaches into a setting, as per_subject.overrides.acme does.
func (c *Catalog) Clear(ctx context.Context, kind Kind, name string, paths ...string) error {
	return c.changeEntry(ctx, AuditLog, Event{Action: "revert", Kind: kind, Name: name}, func(s *Snapshot, entry *Entry, event *Event) error {
		wanted := tree(entry.base())
		if len(paths) == 0 {
			wanted = tree(entry.File)
		}
		for _, path := range paths {
			if !restore(wanted, tree(entry.File), path) && members(entry.Override)[path] == nil {
				return config.Mistakes{{Key: path, Text: fmt.Sprintf("%.200q is not overridden, so there is nothing to give back to the file", path)}}
			}
		}
		// A subject's override may have brought per_subject with it, which by itself would go on making subjects take turns.
		if reflect.DeepEqual(wanted["per_subject"], barePerSubject) && members(entry.File)["per_subject"] == nil &&
			!reflect.DeepEqual(tree(entry.base())["per_subject"], barePerSubject) {
			delete(wanted, "per_subject")
		}
		text, _ := json.Marshal(wanted) // it has just been read as JSON
		rest, err := jsonpatch.CreateMergePatch(entry.File, text)
		if err != nil {
			return err
		}
		return entry.apply(c.references(s), event, entry.File, rest)
	})
}

// restore copies the value at a path from the file's settings to others, and reports whether it differed.
// A key may hold dots itself, as an address does, so each dot is tried as the end of one.
func restore(settings, file map[string]any, path string) bool {
	if !reflect.DeepEqual(settings[path], file[path]) {
		if settings[path] = file[path]; file[path] == nil {
			delete(settings, path)
		}
		return true
	}
	for i, letter := range path {
		if letter != '.' || settings[path[:i]] == nil && file[path[:i]] == nil {
			continue
		}
		inner, _ := settings[path[:i]].(map[string]any)
		if inner == nil {
			inner = map[string]any{}
		}
		if original, _ := file[path[:i]].(map[string]any); restore(inner, original, path[i+1:]) {
			if settings[path[:i]] = inner; len(inner) == 0 {
				delete(settings, path[:i])
			}
			return true
		}
	}
	return false
}

// Reset raises a room's epoch, which voids its tickets and passes. Its settings stay.
func (c *Catalog) Reset(ctx context.Context, room string) error {
	event := Event{Action: "reset", Kind: Room, Name: room, Detail: "deleted the room's tickets and voided its passes", Anonymous: true}
	return c.changeEntry(ctx, AuditLog, event, func(_ *Snapshot, entry *Entry, _ *Event) error {
		entry.Epoch++
		return nil
	})
}

// Adapt scales the rate of a room, or the rates of a limit, by a factor above 0 and up to 1. A factor of 1 ends the scaling.
func (c *Catalog) Adapt(ctx context.Context, kind Kind, name string, factor float64, reason string) error {
	if usable := factor > 0 && factor <= 1; !usable {
		return fmt.Errorf("the adaptive factor of %s is %v; it must be above 0 and at most 1", kind.field(name), factor)
	}
	event := Event{Action: "adapt", Kind: kind, Name: name, Detail: fmt.Sprintf("to %.3g%% of the set rate: %s", 100*factor, reason), Anonymous: true}
	return c.changeEntry(ctx, AdaptiveLog, event, func(_ *Snapshot, entry *Entry, _ *Event) error {
		entry.Factor, entry.Reason = factor, reason
		if factor == 1 {
			entry.Factor, entry.Reason = 0, ""
		}
		return nil
	})
}

// Override is a setting that the operator has changed. A value is null where the setting is unset.
type Override struct {
	File json.RawMessage `json:"file"`
	Now  json.RawMessage `json:"now"`
}

// Overrides returns the overridden settings, by their top-level key.
func (e *Entry) Overrides() map[string]Override {
	if e.Override == nil {
		return nil
	}
	file, now, overrides := members(e.File), members(e.Merged), map[string]Override{}
	for key := range members(e.Override) {
		overrides[key] = Override{file[key], now[key]}
	}
	return overrides
}
