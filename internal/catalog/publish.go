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
func (c *Catalog) Publish(ctx context.Context, cfg *config.Config) error {
	if err := c.change(ctx, AuditLog, func(d *draft) error { return d.publish(cfg) }); err != nil {
		return err
	}
	return c.exclusively(ctx, func(ctx context.Context) error {
		if c.node == "" {
			c.node = rand.Text()
		}
		return c.attend(ctx)
	})
}

func (d *draft) publish(cfg *config.Config) error {
	if d.from.Secret == nil {
		secret := make([]byte, 32)
		_, _ = rand.Read(secret) // it never fails
		d.others[secretField] = secret
	}
	d.others[callbacksField] = cfg.Callbacks
	for name, limit := range cfg.Limits {
		if err := d.refile(Limit, name, limit, nil); err != nil {
			return err
		}
	}
	for name, room := range cfg.Rooms {
		if err := d.refile(Room, name, room, cfg.Limits); err != nil {
			return err
		}
	}
	for field, entry := range d.from.entries {
		if _, inFile := d.entries[field]; !inFile && entry.File != nil {
			entry.Retired = true
			d.entries[field] = entry
		}
	}
	d.dropUnusedLimits()
	d.events = append(d.events, Event{Action: "publish", Detail: d.summary(cfg)})
	return nil
}

// refile gives an entry new settings from the file, and lays its override over them again.
func (d *draft) refile(kind Kind, name string, settings any, limits map[string]*config.Limit) (err error) {
	old, _ := d.from.Entry(kind, name)
	entry := old
	entry.Retired = false
	if entry.File, err = json.Marshal(settings); err != nil {
		return fmt.Errorf("write %s to the catalog: %w", kind.field(name), err)
	}
	for entry.Override != nil {
		entry.Merged, err = merge(kind, entry.File, entry.Override, limits)
		mistakes, invalid := errors.AsType[config.Mistakes](err)
		if !invalid {
			break
		}
		// Give up as little as will do: a pause must outlive a clash over some other setting.
		culprit := entry.culprit(kind, limits)
		entry.Override, entry.Merged, err = without(entry.Override, culprit...), nil, nil
		d.events = append(d.events, Event{
			Action: "revert", Kind: kind, Name: name,
			Detail: fmt.Sprintf("the override of %s does not fit the new file: %v", strings.Join(culprit, ", "), mistakes),
		})
	}
	entry.keepFactorIfAdaptive(old)
	d.entries[kind.field(name)] = entry
	return err
}

// culprit names the settings to take out of an override that does not fit the
// file: one whose removal mends it, or else all that do not fit on their own.
func (e *Entry) culprit(kind Kind, limits map[string]*config.Limit) []string {
	fits := func(patch json.RawMessage) bool {
		_, err := merge(kind, e.File, patch, limits)
		return patch == nil || err == nil
	}
	keys := slices.Sorted(maps.Keys(members(e.Override)))
	var misfits []string
	for i, key := range keys {
		if fits(without(e.Override, key)) {
			return []string{key}
		}
		if !fits(without(e.Override, slices.Concat(keys[:i], keys[i+1:])...)) {
			misfits = append(misfits, key)
		}
	}
	if misfits == nil {
		return keys
	}
	return misfits
}

// Drop forgets a retired room, once it is empty. It leaves alone one that is back in the file.
func (c *Catalog) Drop(ctx context.Context, room string) error {
	return c.change(ctx, AuditLog, func(d *draft) error {
		if d.from.Retired[room] {
			// Should the name return, passes from before its last reset must stay void.
			d.entries[Room.field(room)] = Entry{Epoch: d.from.Epochs[room]}
			d.events = []Event{{Action: "drop", Kind: Room, Name: room, Detail: "it is out of the file, and empty"}}
			d.dropUnusedLimits()
		}
		return nil
	})
}

// dropUnusedLimits forgets the limits that are out of the file, but for those that a draining room still needs.
func (d *draft) dropUnusedLimits() {
	entries := map[string]Entry{}
	maps.Copy(entries, d.from.entries)
	maps.Copy(entries, d.entries)
	needed := map[string]bool{}
	for name, room := range d.from.BaseRooms {
		if entries[Room.field(name)].Retired {
			needed[room.Guard], needed[room.Spend] = true, true
		}
	}
	for name := range d.from.Limits {
		if entries[Limit.field(name)].Retired && !needed[name] {
			d.entries[Limit.field(name)] = Entry{}
		}
	}
}

// summary says what a published file changes.
func (d *draft) summary(cfg *config.Config) string {
	var changes []string
	for _, field := range slices.Sorted(maps.Keys(d.entries)) {
		old, entry, name := d.from.entries[field], d.entries[field], strings.Replace(field, ":", " ", 1)
		was, is := old.File != nil && !old.Retired, entry.File != nil && !entry.Retired
		switch {
		case is && !was:
			changes = append(changes, "added "+name)
		case was && !is:
			changes = append(changes, "removed "+name)
		case is && !bytes.Equal(old.File, entry.File):
			changes = append(changes, fmt.Sprintf("changed %s (%s)", name, describe(old.File, entry.File)))
		}
	}
	if !slices.Equal(d.from.Callbacks.Allow, cfg.Callbacks.Allow) {
		changes = append(changes, fmt.Sprintf("callbacks may reach %v", cfg.Callbacks.Allow))
	}
	return strings.Join(changes, "; ")
}
