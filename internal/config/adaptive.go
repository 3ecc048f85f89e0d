package config

import "slices"

// Adaptive says when a rate should fall, and how far it may.
type Adaptive struct {
	// Min is the lowest rate. For a limit it is measured against the first rule that has a rate.
	Min Rate `json:"min"`
	// Latency is the highest mean latency that is healthy. Unset, latency is not watched.
	Latency Duration `json:"latency,omitempty"`
	// Errors is the highest share of failed calls that is healthy.
	Errors Share `json:"errors,omitempty"`
	// Room makes a limit follow the latency and errors of that room's upstream or origin.
	Room string `json:"room,omitempty"`
	// Query is a PromQL expression that rises with load, such as CPU or the use of a database pool.
	Query string `json:"query,omitempty"`
	// Target is the highest value of Query that is healthy.
	Target float64 `json:"target,omitempty"`
	// Settle is how long a change of rate takes to show in the signal. Unset, it is 30s with a query,
	// and otherwise 2s for a job room and 5s for the rest.
	Settle Duration `json:"settle,omitempty"`
}

// Prometheus is the server that answers the queries of adaptive rates.
type Prometheus struct {
	// URL is the base that /api/v1/query is added to. It may hold a user and a password.
	URL Secret `json:"url"`
	// Token is sent as a bearer token.
	Token Secret `json:"token,omitempty"`
}

// check is given the room that a belongs to, or nil if it belongs to a limit.
func (a *Adaptive) check(c checker, room *Room) {
	c.at("min").require("give the lowest rate that admit may set, such as 5/s")
	if a.Min == (Rate{}) {
		c.at("min").say("has no value; give the lowest rate that admit may set, such as 5/s")
	}
	positive(c.at("latency"), &a.Latency, 0)
	positive(c.at("errors"), &a.Errors, 0.05)
	positive(c.at("settle"), &a.Settle, 0)
	switch {
	case a.Query == "" && c.at("query").ok():
		c.forbid("belongs to a query; add query, or remove it", "target")
	case c.at("target").require("give the highest healthy value of the query, such as 0.8") && a.Target <= 0:
		c.at("target").fail("is not above zero; write a query that rises from zero with load")
	}
	switch {
	case room != nil:
		c.forbid("is for limits; a room follows its own upstream or origin", "room")
	case a.Room != "" || !c.at("room").ok() || !c.at("query").ok():
	case a.Query == "":
		c.say("has no signal; add room, to follow that room's latency and errors, or a query")
	default:
		c.forbid("is that of a room; add room, or remove it", "latency")
	}
}

// checkAdaptive holds the adaptive sections against the rest of the file.
func (cfg *Config) checkAdaptive(c checker, server *Prometheus) {
	if at := c.at("prometheus").at("url"); server != nil && at.require("write it like http://127.0.0.1:9090") {
		at.webURL(server.URL.Reveal())
	}
	for name, room := range cfg.Rooms {
		room.checkAdaptive(c.at("rooms").at(name).at("adaptive"), cfg)
	}
	for name, limit := range cfg.Limits {
		limit.checkAdaptive(c.at("limits").at(name).at("adaptive"), cfg)
	}
}

// Adaptable is a room or a limit.
type Adaptable interface{ checkAdaptive(checker, *Config) }

// CheckAdaptive holds an adaptive section that came through the admin API against its rate, and against
// the rooms and the Prometheus around it, as the file's are. The error is Mistakes.
func CheckAdaptive(settings Adaptable, around *Config) error {
	root, _, err := readPatch(settings, []byte("{}"))
	if err != nil || root.member("adaptive") == nil {
		return err
	}
	type section struct {
		Adaptive Adaptive `json:"adaptive"`
	}
	root.children = []*node{root.member("adaptive")}
	_, err = build("", root, func(_ *section, c checker) { settings.checkAdaptive(c.at("adaptive"), around) })
	return err
}

func (r *Room) checkAdaptive(c checker, cfg *Config) { r.Adaptive.checkAgainst(c, r.Rate, cfg) }

func (l *Limit) checkAdaptive(c checker, cfg *Config) {
	if l.Adaptive != nil && len(l.Rules) > 0 && !slices.ContainsFunc(l.Rules, func(r Rule) bool { return !r.IsQuota() }) {
		c.say("has no rate to move, since quotas stay as they are; add a rule with a rate")
	}
	l.Adaptive.checkAgainst(c, l.LeadRate(), cfg)
}

func (a *Adaptive) checkAgainst(c checker, set Rate, cfg *Config) {
	if a == nil {
		return
	}
	if set.Count > 0 && a.Min.Count > 0 && a.Min.PerSecond() > set.PerSecond() {
		c.at("min").fail("is above the rate of %v; lower it", set)
	}
	if a.Query != "" && cfg.Prometheus == nil {
		c.at("query").say("has no server to ask; add prometheus.url at the top of the file")
	}
	refers(c.at("room"), a.Room, "room", cfg.Rooms)
}
