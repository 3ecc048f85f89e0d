package gate

import (
	"net/http"
	"slices"

	"github.com/google/uuid"

	"admit/internal/bucket"
	"admit/internal/config"
	"admit/internal/gate/route"
	"admit/internal/httpx"
	"admit/internal/loop"
	"admit/internal/page"
	"admit/internal/queue"
	"admit/internal/ticketapi"
)

// limits charges a request to those of its routes' limits that count by visit, or else to the others.
func (g *Gate) limits(r *request, matches []route.Match, v *verdict, byVisit bool) {
	for i, m := range matches {
		repeated := slices.ContainsFunc(matches[:i], func(o route.Match) bool { return o.Limit == m.Limit })
		if v.refusal == nil && m.Limit != "" && !repeated && m.CountsVisits() == byVisit {
			g.limit(r, m.Route, v)
		}
	}
}

// limit charges a request to its route's limit.
func (g *Gate) limit(r *request, rt *config.Route, v *verdict) {
	limit := g.Catalog.Current().Limits[rt.Limit]
	if limit == nil {
		v.refuse(failed, unavailable())
		return
	}
	decision, err := g.Limiter.Check(r.Context(), rt.Limit, bucket.Call{Keys: limitKeys(r, v, rt, limit), Cost: 1})
	if err != nil {
		v.refuse(failed, &refusal{Problem: httpx.ProblemOf(err)})
		return
	}
	httpx.WriteLimitHeaders(v.headers(), decision)
	switch {
	case !decision.Allowed:
		v.refuse(limited, &refusal{Problem: httpx.LimitProblem(decision), Page: page.Status{State: page.Limited}})
		v.fallBack(rt)
	case decision.Delay > 0: // a leaky bucket evens the flow out
		if !loop.Sleep(r.Context(), decision.Delay) {
			v.refuse(failed, &refusal{Problem: problem(http.StatusRequestTimeout, "the client left during the limit's delay")})
		}
	}
}

// limitKeys reads a limit's keys from a request. The address stands in for a key
// that is needed and missing, so leaving a header out is no way round a limit.
func limitKeys(r *request, v *verdict, rt *config.Route, limit *config.Limit) map[string]string {
	ip := r.ip().String()
	keys := map[string]string{config.IPKey: ip}
	for key, source := range rt.Keys {
		switch {
		case !source.Visit:
			if value := r.read(source); value != "" {
				keys[key] = r.conceal(source, value)
			}
		case v.visit != nil:
			keys[key] = v.visit.Name()
		default: // a room that only observes must refuse nobody
			keys[key] = uuid.NewString()
		}
	}
	for _, key := range limit.RequiredKeys() {
		if keys[key] == "" {
			keys[key] = addresses.ID(ip)
		}
	}
	return keys
}

var (
	addresses = config.NewKey(config.IPKey)
	secrets   = config.NewKey("secret")
)

// conceal replaces a cookie, an Authorization header or an API key by its digest, since operators see keys and subjects.
func (r *request) conceal(source config.Source, value string) string {
	if source.Cookie != "" || source.Header == "Authorization" || r.site.keys.FindIn(value) != nil {
		return secrets.ID(value)
	}
	return value
}

// guard charges a newcomer to the room's guard. The address stands in for a subject that it needs.
func (g *Gate) guard(r *request, v *verdict, room *queue.Room, join queue.Join) error {
	limit := g.Catalog.Current().Limits[room.Settings().Guard]
	if limit == nil {
		return nil
	}
	ip := r.ip()
	if join.Subject == "" && slices.Contains(limit.RequiredKeys(), "subject") {
		join.Subject = addresses.ID(ip.String())
	}
	return ticketapi.Guard{Limiter: g.Limiter}.Charge(r.Context(), v.headers(), room, ip, join)
}
