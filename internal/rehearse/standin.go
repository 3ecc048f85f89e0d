package rehearse

import (
	"encoding/json"
	"fmt"
	"time"
)

// allow names the settings to copy. A nil allow copies a value whole, and "*" stands for every
// member of a map or list.
type allow map[string]allow

func settings(names ...string) allow {
	a := allow{}
	for _, name := range names {
		a[name] = nil
	}
	return a
}

func (a allow) with(name string, inner allow) allow {
	a[name] = inner
	return a
}

func each(inner allow) allow { return allow{"*": inner} }

// copied is all that a stand-in takes from a config. None of it names anything outside the process,
// and a setting that is not listed here, such as one added later, stays behind.
var copied = allow{
	"rooms": each(settings(
		"rate", "burst", "max_active", "max_waiting", "max_wait", "expire_after", "keep", "lanes", "fair", "public",
		"guard", "spend", "max_bytes", "session", "max_visit", "absent_after", "claim_within", "hold", "stock", "require_token",
		"places_per_address", "networks_per_visit", "visits_per_account", "per_subject", "keep_failed").
		with("upstream", settings("timeout", "attempts", "idempotent", "max_result")).
		with("adaptive", settings("min", "latency", "errors", "settle"))),
	"limits": each(settings("on_outage").
		with("rules", each(settings("name", "key", "rate", "burst", "quota", "algorithm", "timezone", "optional", "shadow")))),
	"gate": settings("origin_timeout", "grace").
		with("routes", each(settings("host", "path", "methods", "query", "suffix", "from", "header", "bypass", "limit", "keys", "room", "finish", "subject", "async", "wait").
			with("fallback", settings("status", "content_type", "body")))),
}

func (a allow) pick(value any) any {
	if a == nil {
		return value
	}
	if list, ok := value.([]any); ok {
		for i := range list {
			list[i] = a["*"].pick(list[i])
		}
		return list
	}
	picked := map[string]any{}
	members, _ := value.(map[string]any)
	for name, member := range members {
		inner, listed := a["*"]
		if !listed {
			inner, listed = a[name]
		}
		if listed {
			picked[name] = inner.pick(member)
		}
	}
	return picked
}

// standIn returns the config that the rehearsal's own stack runs on. Every address in it is the given shop's.
func (p *plan) standIn(shop, tokenSecret string, start time.Time) ([]byte, error) {
	var whole any
	text, err := json.Marshal(p.cfg)
	if err == nil {
		err = json.Unmarshal(text, &whole)
	}
	if err != nil {
		return nil, fmt.Errorf("copy the config: %w", err)
	}
	section := func(parent map[string]any, name string) map[string]any {
		found, _ := parent[name].(map[string]any)
		return found
	}
	cfg, _ := copied.pick(whole).(map[string]any)
	cfg["trusted_proxies"] = []string{"127.0.0.1/32"} // so that each visitor can have an address
	if gate := section(cfg, "gate"); gate != nil {
		gate["listen"], gate["origin"], gate["token_secret"] = anyPort, shop, tokenSecret
		routes, _ := gate["routes"].([]any)
		for _, route := range routes {
			// Only a route that holds requests may name the wait that every job route has by default.
			if route, _ := route.(map[string]any); route["async"] != nil || route["fallback"] != nil {
				delete(route, "wait")
			}
		}
	}
	rooms := section(cfg, "rooms")
	for name := range rooms {
		if upstream := section(section(rooms, name), "upstream"); upstream != nil {
			upstream["url"] = shop
		}
	}
	if !p.room.OpensAt.IsZero() {
		section(rooms, p.Room)["opens_at"] = start.Add(p.opening())
	}
	if !p.room.ClosesAt.IsZero() {
		section(rooms, p.Room)["closes_at"] = start.Add(p.closing())
	}
	return json.MarshalIndent(cfg, "", "  ") // JSON is YAML
}

// changes tells the operator where the stand-in behaves unlike their config.
func (p *plan) changes() (notes []string) {
	note := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	room := p.room
	note(!room.OpensAt.IsZero(), "opens_at was moved to %v into the run.", p.opening().Round(time.Second))
	note(!room.ClosesAt.IsZero(), "closes_at was moved to %v into the run.", p.closing().Round(time.Second))
	note(room.Paused || room.Closed || room.Observe, "The room ran as if paused, closed and observe were off.")
	note(room.Adaptive != nil && room.Adaptive.Query != "", "The adaptive rate followed the stand-in shop alone, without its query.")
	note(room.Challenge != nil || room.Presale != nil, "The room ran without its challenge and presale, if it has them.")
	note(p.Via == "gate" && p.cfg.Gate.Origin == "" && !room.HoldsJobs(), "The gate ran as a proxy, in place of forward auth.")
	note(room.HoldsJobs() && len(room.Upstream.Headers) > 0, "The stand-in upstream was not sent upstream.headers.")
	note(room.Spend != "", "Each job was charged 1 to %s. Real jobs that cost more reach its limits sooner.", room.Spend)
	note(p.idle() > 0,
		"No route has finish: true, so each slot stayed taken for a session of %v after its last page.", room.Session)
	return notes
}
