package alert

import (
	"maps"
	"slices"
	"time"

	"admit/internal/config"
	"admit/internal/metrics"
)

// judge turns the findings of one round after another into events, and keeps alerts from flapping.
// All that it remembers is timers, so a process that takes over can only be late, never wrong.
type judge struct{ timers map[string]timer }

type timer struct {
	// badSince is when the present run of bad findings began, and goodSince the first good one since the last that held.
	badSince, goodSince time.Time
	subject             metrics.Subject
}

// rule returns the events that a round calls for, given the alerts that are firing, by key, and any findings that have no subject.
func (j *judge) rule(cfg *config.Alerts, round *metrics.Round, active map[string]Alert, findings ...finding) (events []event) {
	if round.First || j.timers == nil {
		j.timers = map[string]timer{}
	}
	now, examined := round.At, map[string]bool{}
	for _, status := range round.Statuses {
		findings = append(findings, examine(cfg, status)...)
	}
	for _, f := range slices.DeleteFunc(findings, func(f finding) bool { return slices.Contains(cfg.Disable, f.Name) }) {
		key := f.key()
		examined[key] = true
		t := j.timers[key]
		holds, over := t.advance(&f, now, cfg.ResolveAfter.Std())
		j.timers[key] = t
		switch alert, isFiring := active[key]; {
		case holds && !isFiring:
			f.Since = now.UTC()
			events = append(events, newEvent(firing, f.Alert, now))
		case holds && f.Text != alert.Text:
			alert.Text = f.Text
			events = append(events, newEvent(reworded, alert, now))
		case over && isFiring:
			events = append(events, newEvent(resolved, alert, now))
		}
	}
	// A condition may have gone with its room, its rule or a change of config.
	gone := func(key string, subject metrics.Subject) bool {
		return !examined[key] && (round.Statuses[subject] != nil || !round.Has(subject))
	}
	for key, alert := range active {
		if gone(key, alert.subject()) {
			events = append(events, newEvent(resolved, alert, now))
		}
	}
	maps.DeleteFunc(j.timers, func(key string, t timer) bool { return gone(key, t.subject) })
	return events
}

// advance reports whether the condition has been bad for long enough to fire, or good for long enough to resolve.
func (t *timer) advance(f *finding, now time.Time, resolveAfter time.Duration) (holds, over bool) {
	t.subject = f.subject()
	if f.level != bad {
		t.badSince = time.Time{}
	} else if t.badSince.IsZero() {
		t.badSince = now
	}
	holds = f.level == bad && now.Sub(t.badSince) >= f.lasting
	if holds || f.level == unsure {
		t.goodSince = time.Time{}
	} else if f.level == good && t.goodSince.IsZero() {
		t.goodSince = now
	}
	return holds, f.level == good && now.Sub(t.goodSince) >= resolveAfter
}
