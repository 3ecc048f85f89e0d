package catalog

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
)

// ErrUnknown means that the catalog has no room or limit of that name.
var ErrUnknown = errors.New("no such room or limit")

var errConflict = errors.New("another process changed the catalog first")

// draft is a change in the making.
type draft struct {
	from    *Snapshot
	entries map[string]Entry // those that change, by field
	others  map[string]any   // the fields that are not entries
	events  []Event
}

// change lets edit make a draft from the latest snapshot and commits it, again and again until no other writer gets in between.
func (c *Catalog) change(ctx context.Context, log Log, edit func(*draft) error) error {
	return c.exclusively(ctx, func(ctx context.Context) error {
		for {
			if err := c.read(ctx); err != nil {
				return err
			}
			d := &draft{from: c.Current(), entries: map[string]Entry{}, others: map[string]any{}}
			if err := edit(d); err != nil {
				return err
			}
			fields, err := d.fields()
			if err != nil || maps.Equal(fields, d.from.fields) {
				return err
			}
			if err := c.commit(ctx, d.from.Revision, d.from.fields, fields, log, d.events...); !errors.Is(err, errConflict) {
				return err
			}
		}
	})
}

// changeEntry is change for one room or limit.
func (c *Catalog) changeEntry(ctx context.Context, log Log, event Event, edit func(*Snapshot, *Entry, *Event) error) error {
	return c.change(ctx, log, func(d *draft) error {
		entry, ok := d.from.Entry(event.Kind, event.Name)
		if !ok {
			return ErrUnknown
		}
		err := edit(d.from, &entry, &event)
		d.entries[event.Kind.field(event.Name)], d.events = entry, []Event{event}
		return err
	})
}

// fields returns the whole catalog as the draft would have it.
func (d *draft) fields() (map[string]string, error) {
	fields := map[string]string{}
	maps.Copy(fields, d.from.fields)
	values := maps.Clone(d.others)
	for field, entry := range d.entries {
		if entry.File == nil && entry.Epoch == 0 {
			delete(fields, field)
		} else {
			values[field] = entry
		}
	}
	for field, value := range values {
		text, err := json.Marshal(value)
		if err != nil {
			return nil, fmt.Errorf("write %s to the catalog: %w", field, err)
		}
		fields[field] = string(text)
	}
	return fields, nil
}

// commit takes Redis from the stored fields, at the given revision, to the wanted ones.
func (c *Catalog) commit(ctx context.Context, revision int64, stored, wanted map[string]string, log Log, events ...Event) error {
	// Built first, so that nothing is written which cannot be read back.
	next, err := c.Current().next(0, wanted)
	if err != nil {
		return err
	}
	changed := map[string]string{}
	for _, fields := range []map[string]string{stored, wanted} {
		for field := range fields {
			if stored[field] != wanted[field] {
				changed[field] = wanted[field]
			}
		}
	}
	text, _ := json.Marshal(changed) // strings always can be
	args := []any{revision, c.Current().Revision, text}
	for _, event := range events {
		args = append(args, event.stamped(ctx))
	}
	keys := []string{catalogKey, log.key(), newReceipt()}
	next.Revision, err = c.store.RunDurably(ctx, commitScript, keys, args...).Int64()
	switch {
	case err != nil:
		return fmt.Errorf("write the catalog: %w", err)
	case next.Revision == 0:
		return errConflict
	}
	c.install(next)
	return nil
}

// newReceipt names the key by which a script knows that it has been sent again.
func newReceipt() string { return receiptPrefix + rand.Text() }
