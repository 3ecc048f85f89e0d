package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"admit/internal/config"
)

// references returns what a live change may refer to. Call it during a change.
func (c *Catalog) references(s *Snapshot) *config.Config {
	return &config.Config{Rooms: s.BaseRooms, Limits: s.BaseLimits, Prometheus: c.prometheus}
}

// apply makes patched settings the entry's own, and has the event say what changed.
func (e *Entry) apply(refs *config.Config, event *Event, settings, patch []byte) (err error) {
	old := *e
	if e.Merged, err = merge(event.Kind, settings, patch, refs.Limits); err != nil {
		return err
	}
	if e.Override, err = jsonpatch.CreateMergePatch(e.File, e.Merged); err != nil {
		return err
	}
	// Checked as one change too, so that no series of them reaches settings that one could not.
	if _, err := merge(event.Kind, e.File, e.Override, refs.Limits); err != nil {
		return err
	}
	if err := checkAdaptive(event.Kind, e.Merged, refs, e.File, old.base()); err != nil {
		return err
	}
	if event.Kind == Limit {
		if err := checkCharges(refs, event.Name, e.Merged); err != nil {
			return err
		}
	}
	if bytes.Equal(e.File, e.Merged) {
		e.Override, e.Merged = nil, nil
	}
	e.keepFactorIfAdaptive(old)
	event.Detail, event.Anonymous = describe(old.base(), e.base())
	return nil
}

// overlaid returns the entry's File under an override that was made for an earlier one.
func (e *Entry) overlaid(kind Kind, override json.RawMessage, refs *config.Config) (json.RawMessage, error) {
	merged, err := merge(kind, e.File, override, refs.Limits)
	if err != nil {
		return nil, err
	}
	err = checkAdaptive(kind, merged, refs, e.File)
	if mistakes, ok := errors.AsType[config.Mistakes](err); ok &&
		!slices.ContainsFunc(mistakes, func(m config.Mistake) bool { return m.Key != "adaptive.min" }) {
		return merged, nil // a rate below the minimum is left as it was set
	}
	return merged, err
}

// checkAdaptive checks the adaptive section of settings, unless some that were accepted have the same.
// So an operator can still set a rate below adaptive.min.
func checkAdaptive(kind Kind, settings json.RawMessage, refs *config.Config, accepted ...json.RawMessage) error {
	section := members(settings)["adaptive"]
	if section == nil || slices.ContainsFunc(accepted, func(other json.RawMessage) bool { return bytes.Equal(members(other)["adaptive"], section) }) {
		return nil
	}
	var value config.Adaptable = new(config.Room)
	if kind == Limit {
		value = new(config.Limit)
	}
	if err := json.Unmarshal(settings, value); err != nil {
		return err
	}
	return config.CheckAdaptive(value, refs)
}

// checkCharges refuses new settings for a limit that a room names, and could then not call.
func checkCharges(refs *config.Config, name string, settings json.RawMessage) (err error) {
	limits := maps.Clone(refs.Limits)
	if limits[name], err = decode[config.Limit](settings); err != nil {
		return err
	}
	for roomName, room := range refs.Rooms {
		if room.Guard != name && room.Spend != name {
			continue
		}
		if _, err := room.Patched([]byte("{}"), limits); err != nil {
			return config.Mistakes{{Key: "rules", Text: fmt.Sprintf("the change does not suit the room %s: %v", roomName, err)}}
		}
	}
	return nil
}

// keepFactorIfAdaptive ends the scaling when new settings have no adaptive section: nothing else ever would.
func (e *Entry) keepFactorIfAdaptive(old Entry) {
	if e.Factor != 0 && !bytes.Equal(e.base(), old.base()) && members(e.base())["adaptive"] == nil {
		e.Factor, e.Reason = 0, ""
	}
}

// merge returns settings with a patch applied and checked.
func merge(kind Kind, settings, patch []byte, limits map[string]*config.Limit) (json.RawMessage, error) {
	if kind == Limit {
		return rewrite(settings, func(limit *config.Limit) (*config.Limit, error) { return limit.Patched(patch) })
	}
	return rewrite(settings, func(room *config.Room) (*config.Room, error) { return room.Patched(patch, limits) })
}

func rewrite[T any](text []byte, edit func(*T) (*T, error)) (json.RawMessage, error) {
	value, err := decode[T](text)
	if err == nil {
		value, err = edit(value)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// members splits a JSON object that this package wrote. No text has no members.
func members(object json.RawMessage) (split map[string]json.RawMessage) {
	_ = json.Unmarshal(object, &split)
	return split
}

// tree is members at every depth.
func tree(object json.RawMessage) (decoded map[string]any) {
	_ = json.Unmarshal(object, &decoded)
	return decoded
}

// without returns an object less some members, or nil if none is left.
func without(object json.RawMessage, keys ...string) json.RawMessage {
	rest := members(object)
	for _, key := range keys {
		delete(rest, key)
	}
	if len(rest) == 0 {
		return nil
	}
	text, _ := json.Marshal(rest) // it has just been read as JSON
	return text
}
