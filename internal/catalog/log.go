package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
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
	Time   time.Time `json:"time"`
	Actor  string    `json:"actor"`
	Action string    `json:"action"`
	Kind   Kind      `json:"kind,omitempty"`
	Name   string    `json:"name,omitempty"`
	Detail string    `json:"detail,omitempty"`
}

type actorKey struct{}

// WithActor returns a context whose changes are logged as the actor's. Others are admit's own.
func WithActor(ctx context.Context, actor string) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// stamped returns e as it is stored, with its time and actor.
func (e Event) stamped(ctx context.Context) []byte {
	e.Time, e.Actor = time.Now().UTC().Truncate(time.Millisecond), "admit"
	if actor, ok := ctx.Value(actorKey{}).(string); ok {
		e.Actor = actor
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

// describe lists the settings that differ, each with its old and its new value.
func describe(before, after json.RawMessage) string {
	var was, is any
	_, _ = json.Unmarshal(before, &was), json.Unmarshal(after, &is) // this package wrote them
	old, now := map[string]string{}, map[string]string{}
	flatten(old, "", was)
	flatten(now, "", is)
	paths := maps.Clone(old)
	maps.Copy(paths, now)
	var changes []string
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if old[path] != now[path] {
			changes = append(changes, fmt.Sprintf("%s: %s → %s", path[1:], cmp.Or(old[path], "none"), cmp.Or(now[path], "none")))
		}
	}
	return strings.Join(changes, ", ")
}

// flatten adds each plain value below a path, under a path of its own.
func flatten(into map[string]string, path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			flatten(into, path+"."+key, member)
		}
	case []any:
		for i, item := range value {
			flatten(into, fmt.Sprintf("%s[%d]", path, i), item)
		}
	case float64:
		into[path] = strconv.FormatFloat(value, 'f', -1, 64)
	default:
		into[path] = fmt.Sprint(value)
	}
}
