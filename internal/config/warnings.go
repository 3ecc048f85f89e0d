package config

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// Warnings returns what is valid in a config but may not be meant, as of now.
func (cfg *Config) Warnings(now time.Time) (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(cfg.Rooms)) {
		room := cfg.Rooms[name]
		if a := room.Adaptive; a != nil && !room.HoldsJobs() && (a.Latency > 0 || a.Query == "") && (cfg.Gate == nil || cfg.Gate.Origin == "") {
			warnings = append(warnings, fmt.Sprintf("rooms.%s.adaptive gets no latency and no errors, since only a gate with an origin sees "+
				"the site's answers, and forward auth does not; use a query, or let the gate proxy", name))
		}
		if room.Stock != nil && room.IsOpenBeforeDraw(now) {
			warnings = append(warnings, fmt.Sprintf("rooms.%s has stock, and %s", name, room.PrequeueWarning()))
		}
	}
	return append(warnings, cfg.apiKeyWarnings()...)
}

// IsOpenBeforeDraw reports whether the room still lets people in although it has a draw to come.
func (r *Room) IsOpenBeforeDraw(now time.Time) bool {
	return r.Prequeue > 0 && now.Before(r.prequeueBegins())
}

func (r *Room) prequeueBegins() time.Time { return r.firstOpening().Add(-r.Prequeue.Std()) }

// PrequeueWarning says what that means, after the room's name.
func (r *Room) PrequeueWarning() string {
	return fmt.Sprintf("lets people in as usual until its prequeue begins at %s, any who wait from an earlier sale first; "+
		"to hold them for the draw, remove prequeue or give this sale a room of its own", r.prequeueBegins().Format(time.RFC3339))
}
