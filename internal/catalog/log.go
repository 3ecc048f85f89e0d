package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// Log names a list of events, of which the latest thousand are kept.
type Log string

// The adaptive rate has a log of its own, or its many steps would push out what people did.
const (
	AuditLog    Log = "audit"
	AdaptiveLog Log = "adaptive"
)

const maxDetail = 2000

func (l Log) key() string { return logPrefix + string(l) }

// Event is one thing that was done.
type Event struct {
	Time  time.Time `json:"time"`
	Actor string    `json:"actor"`
	// Peer is the address that the actor's call came from.
	Peer   string `json:"peer,omitempty"`
	Action string `json:"action"`
	Kind   Kind   `json:"kind,omitempty"`
	Name   string `json:"name,omitempty"`
	Detail string `json:"detail,omitempty"`
	// Anonymous says that Detail names no caller or visitor, so that any role may read it.
	Anonymous bool `json:"anonymous,omitempty"`
}

// Actor is who makes a change, and from which address.
type Actor struct{ Name, Peer string }

type actorKey struct{}

// WithActor returns a context whose changes are logged as the actor's. Others are admit's own.
func WithActor(ctx context.Context, actor Actor) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// stamped returns e as it is stored, with its time and actor.
func (e Event) stamped(ctx context.Context) []byte {
	e.Time, e.Actor = time.Now().UTC().Truncate(time.Millisecond), "admit"
	if actor, ok := ctx.Value(actorKey{}).(Actor); ok {
		e.Actor, e.Peer = actor.Name, actor.Peer
	}
	e.Detail = fmt.Sprintf("%.*s", maxDetail, e.Detail)
	text, _ := json.Marshal(e) // strings and the present time always can be
	return text
}

// Record adds to the audit log something that was done outside the catalog.
func (c *Catalog) Record(ctx context.Context, event Event) error {
	keys := []string{AuditLog.key(), newReceipt()}
	if err := c.store.Run(ctx, recordScript, keys, event.stamped(ctx)).Err(); err != nil {
		return fmt.Errorf("write the audit log: %w", err)
	}
	return nil
}

// Events returns a log, the newest first.
func (c *Catalog) Events(ctx context.Context, log Log) ([]Event, error) {
	texts, err := c.store.Client.LRange(ctx, log.key(), 0, -1).Result()
	events := make([]Event, len(texts))
	for i := 0; i < len(texts) && err == nil; i++ {
		err = json.Unmarshal([]byte(texts[i]), &events[i])
	}
	if err != nil {
		return nil, fmt.Errorf("read the %s log: %w", log, err)
	}
	return events, nil
}
