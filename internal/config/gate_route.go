package config

import (
	"encoding/json"
	"errors"
	"maps"
	"mime"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

// GatePrefix begins the paths that the gate keeps for itself.
const GatePrefix = "/_admit/"

// CodeParameter is the query parameter that carries an access code.
const CodeParameter = "admit_code"

// VisitKey is the key of a route's limit that stands for one turn of one visitor.
const VisitKey = "visit"

// defaultWait is under the minute that common proxies wait for an answer.
const defaultWait = Duration(50 * time.Second)

var (
	methodName = regexp.MustCompile(`^[A-Z][A-Z-]*$`)
	sourceText = regexp.MustCompile(`(?i)^(?:(ip|visit)|(header|cookie)\s*[: ]\s*([\w.!#$%&'*+^|~-]+))$`)
)

// Route says what the gate does with the requests that it matches.
type Route struct {
	// Host is a name such as shop.example or *.shop.example. Empty means any.
	Host string `json:"host,omitempty"`
	// Path is a prefix, in whole segments: /cart matches /cart and /cart/1, but not /cartoon.
	Path string `json:"path"`
	// Methods narrows the route. GET includes HEAD. Empty means any.
	Methods []string `json:"methods,omitempty"`
	// Query narrows the route to its exact path with these parameters.
	Query map[string]string `json:"query,omitempty"`
	// Suffix narrows a bypass to GET and HEAD of files with one of these endings, such as .css.
	Suffix []string `json:"suffix,omitempty"`
	// From narrows the route to these addresses and ranges. It then beats a longer path.
	From []netip.Prefix `json:"from,omitempty"`
	// Header narrows the route to requests with these headers. It then beats a longer path.
	Header map[string]Secret `json:"header,omitempty"`

	// Bypass lets every request through.
	Bypass bool `json:"bypass,omitempty"`
	// Limit names a limit that each request is checked against: before any room, unless it counts by visit.
	Limit string `json:"limit,omitempty"`
	// Keys says where each of the limit's keys is read: ip, visit, header:Name or cookie:name.
	// A key that a rule needs, and the request lacks, is the client's address.
	Keys map[string]Source `json:"keys,omitempty"`
	// Rooms names the room that a request must get through, or several for visitors, of which any will do.
	Rooms Names `json:"room,omitempty"`
	// Finish ends the visit of whoever reaches this route.
	Finish bool `json:"finish,omitempty"`
	// Sells takes so many off the room's stock, once for each visit that reaches this route.
	Sells int `json:"sells,omitempty"`
	// Subject says where a job's subject is read. Without it, that is the client's credentials, or else their address.
	Subject Source `json:"subject,omitzero"`
	// SpendCost is the header in which a caller estimates what a job will be charged to its room's spend. Without it, that is 1.
	SpendCost Source `json:"spend_cost,omitzero"`
	// Async stores a job that has to wait, and answers with its ticket, in place of holding the request.
	Async bool `json:"async,omitempty"`
	// Wait is how long a request may be held for its turn in a job room.
	Wait Duration `json:"wait,omitempty"`
	// Fallback is served in place of a refusal by the limit, or of a job's wait.
	Fallback *Fallback `json:"fallback,omitempty"`
}

// Names is one name, or a list of them.
type Names []string

// Fallback is a fixed answer for requests that are over a limit.
type Fallback struct {
	// Status is 429 unless set.
	Status int `json:"status,omitempty"`
	// ContentType is application/json for a body that is JSON, and else plain text, unless set.
	ContentType string `json:"content_type,omitempty"`
	// Body is sent as it is.
	Body string `json:"body,omitempty"`
}

// Source is a part of a request, written as ip, visit, header:X-User or cookie:session.
type Source struct {
	// Header or Cookie names the part. With neither, it is the client's address.
	Header, Cookie string
	// Visit stands for the turn that let the request in.
	Visit bool
}

// UnmarshalText reads a source.
func (s *Source) UnmarshalText(text []byte) error {
	m := sourceText.FindStringSubmatch(string(text))
	switch {
	case m == nil:
		return errors.New("is no part of a request; write ip, visit, header:X-User or cookie:session")
	case strings.EqualFold(m[1], VisitKey):
		*s = Source{Visit: true}
	case strings.EqualFold(m[2], "header"):
		*s = Source{Header: http.CanonicalHeaderKey(m[3])}
	default:
		*s = Source{Cookie: m[3]}
	}
	return nil
}

// MarshalText writes a source as the file does.
func (s Source) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

func (s Source) String() string {
	switch {
	case s.Visit:
		return VisitKey
	case s.Header != "":
		return "header:" + s.Header
	case s.Cookie != "":
		return "cookie:" + s.Cookie
	}
	return "ip"
}

func (r *Route) check(c checker, cfg *Config) {
	r.checkHost(c.at("host"))
	r.checkPath(c.at("path"))
	for i, method := range r.Methods {
		if r.Methods[i] = strings.ToUpper(method); !methodName.MatchString(r.Methods[i]) {
			c.at("methods").index(i).fail("is not one method; write a list, such as [GET, POST]")
		}
	}
	if r.Bypass {
		c.forbid("has no effect on a route that is bypassed; keep one of the two", "limit", "keys", "room", "finish", "sells", "subject", "spend_cost", "async", "wait", "fallback")
		return
	}
	if !c.at("limit").given() && !c.at("room").given() && c.at("limit").ok() && c.at("room").ok() && c.at("bypass").ok() {
		c.say("does nothing; add room, limit or bypass: true")
	}
	room := r.findRoom(c.at("room"), cfg)
	r.checkLimit(c, refers(c.at("limit"), r.Limit, "limit", cfg.Limits), room != nil && !room.HoldsJobs())
	r.checkRoom(c, room)
	if r.Fallback != nil {
		r.Fallback.check(c.at("fallback"))
	}
}

func (r *Route) checkHost(c checker) {
	r.Host = strings.TrimSuffix(strings.ToLower(r.Host), ".")
	if addr, err := netip.ParseAddr(strings.Trim(r.Host, "[]")); err == nil {
		r.Host = addr.String()
	} else if c.given() && !hostName.MatchString(strings.TrimPrefix(r.Host, "*.")) {
		c.fail("is not a host name; write it like shop.example or *.shop.example, in ASCII and with no scheme or port")
	}
}

// checkPath leaves the path decoded, which is the form that requests are matched in.
func (r *Route) checkPath(c checker) {
	if !c.require("say which requests the route takes, such as path: /") {
		return
	}
	decoded, err := url.PathUnescape(r.Path)
	switch {
	case !strings.HasPrefix(r.Path, "/"):
		c.fail("does not begin with a slash; write it like /checkout")
	case strings.Contains(decoded, "*"):
		c.fail("has a wildcard; a path is a prefix, so /assets/ takes all below it")
	case err != nil || strings.ContainsAny(decoded, "?#;\\%\x00"):
		c.fail("holds one of ? # ; \\ %%; routes match the path alone, so cut it there")
	case strings.Contains(decoded, "//") || path.Clean(decoded) != "/"+strings.Trim(decoded, "/"):
		c.fail("is not a plain path; write %s", path.Clean(decoded))
	case strings.HasPrefix(decoded+"/", GatePrefix):
		c.fail("is the gate's own; remove the route")
	default:
		r.Path = decoded
	}
}

// CountsVisits reports whether the route's limit has the visit for a key.
func (r *Route) CountsVisits() bool {
	for _, source := range r.Keys {
		if source.Visit {
			return true
		}
	}
	return false
}

// findRoom checks the route's rooms, and returns the first.
func (r *Route) findRoom(c checker, cfg *Config) *Room {
	if len(r.Rooms) == 0 {
		if c.given() {
			c.say("has no value; give it one, or remove it")
		}
		return nil
	}
	if c.node.shape == scalar {
		return refers(c, r.Rooms[0], "room", cfg.Rooms)
	}
	for i, name := range r.Rooms {
		switch room := refers(c.index(i), name, "room", cfg.Rooms); {
		case slices.Index(r.Rooms, name) < i:
			c.index(i).fail("is in the list twice; keep one")
		case room != nil && room.HoldsJobs() && len(r.Rooms) > 1:
			c.index(i).fail("holds jobs, and only rooms for visitors can share a route; give it a route of its own")
		}
	}
	return cfg.Rooms[r.Rooms[0]]
}

func (r *Route) checkLimit(c checker, limit *Limit, hasVisits bool) {
	if !c.at("limit").given() {
		c.forbid("belongs to a limit, and the route has none; add limit, or remove it", "keys")
	}
	if limit == nil {
		return
	}
	known := limit.keyNames()
	for _, key := range slices.Sorted(maps.Keys(r.Keys)) {
		switch at := c.at("keys").at(key); {
		case len(known) == 0:
			at.say("is no key of the limit " + r.Limit + ", which has none; remove it")
		case !slices.Contains(known, key):
			at.say("is no key of the limit " + r.Limit + "; " + suggest(key, known))
		case r.Keys[key].Visit && !hasVisits && c.at("room").ok():
			at.fail("needs a room for visitors on the same route; add one, or count by something else")
		}
	}
	if _, given := r.Keys[VisitKey]; hasVisits && !given && slices.Contains(known, VisitKey) {
		keys := map[string]Source{VisitKey: {Visit: true}}
		maps.Copy(keys, r.Keys)
		r.Keys = keys
	}
}

func (r *Route) checkRoom(c checker, room *Room) {
	if room == nil && c.at("room").given() {
		return
	}
	if room == nil || room.HoldsJobs() {
		c.forbid("ends a visit, and the route has no room for visitors; remove it", "finish")
		c.forbid("counts a visit's purchase, and the route has no room for visitors; remove it", "sells")
	}
	positive(c.at("sells"), &r.Sells, 0)
	if room != nil && room.HoldsJobs() {
		r.checkJobs(c, room)
		return
	}
	c.forbid("is for jobs, and the route has no room for them; remove it", "subject", "spend_cost", "async", "wait")
	if r.Limit == "" {
		c.forbid("stands in for a limit's refusal or a job's wait, and the route has neither; remove it", "fallback")
	}
}

func (r *Route) checkJobs(c checker, room *Room) {
	switch {
	case r.Fallback != nil:
		c.forbid("has no effect beside a fallback, which is served in place of any wait; keep one of the two", "async", "wait")
	case r.Async:
		c.forbid("is for requests that are held, and async stores them; keep one of the two", "wait")
	}
	if r.Subject.Visit {
		c.at("subject").fail("is a visitor's, and a job has none; write ip, header:X-User or cookie:session")
	}
	if at := c.at("spend_cost"); at.given() && r.SpendCost.Header == "" {
		at.fail("is not a header; write it like header:X-Tokens")
	} else if at.given() && room.Spend == "" {
		at.fail("is charged to the room's spend, and it has none; add one, or remove this")
	}
	positive(c.at("wait"), &r.Wait, defaultWait)
}

func (f *Fallback) check(c checker) {
	positive(c.at("status"), &f.Status, http.StatusTooManyRequests)
	if f.Status < 200 || f.Status > 599 {
		c.at("status").fail("is not a final HTTP status; write one from 200 to 599")
	}
	switch at := c.at("content_type"); {
	case at.given():
		if kind, _, err := mime.ParseMediaType(f.ContentType); err != nil || !strings.Contains(kind, "/") {
			at.fail("is not a media type; write it like text/html; charset=utf-8")
		}
	case json.Valid([]byte(f.Body)):
		f.ContentType = "application/json"
	default:
		f.ContentType = "text/plain; charset=utf-8"
	}
}

// keyNames lists the keys that a limit's rules and overrides read.
func (l *Limit) keyNames() []string {
	names := slices.Collect(maps.Keys(l.Overrides))
	for _, rule := range l.Rules {
		if rule.Key != "" {
			names = append(names, rule.Key)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
