package admin

import (
	"context"
	"maps"
	"strings"

	"admit/internal/config"
)

// redactRoom hides the headers that may be credentials and, from a viewer, the callers that the settings name.
func redactRoom(ctx context.Context, room config.Room) config.Room {
	if room.HoldsJobs() {
		upstream := *room.Upstream
		upstream.Headers, room.Upstream = maps.Clone(upstream.Headers), &upstream
		for name, template := range upstream.Headers {
			if !strings.Contains(template, "${") && mayBeCredential(name, template) {
				upstream.Headers[name] = config.Hidden
			}
		}
	}
	if seesCallers(ctx) {
		return room
	}
	room.Blocked = nil
	if room.PerSubject != nil {
		pace := *room.PerSubject
		pace.Overrides, room.PerSubject = nil, &pace
	}
	return room
}

// redactLimit hides from a viewer the callers that the settings name.
func redactLimit(ctx context.Context, limit config.Limit) config.Limit {
	if !seesCallers(ctx) {
		limit.Overrides = nil
	}
	return limit
}
