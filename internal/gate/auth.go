package gate

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"

	"admit/internal/config"
	"admit/internal/httpx"
)

const (
	authPath    = config.GatePrefix + "auth"
	refusalPath = config.GatePrefix + "refusal"
	// refusalHeader carries a refusal through nginx, from authPath to refusalPath.
	refusalHeader = "Admit-Refusal"
)

// forwardAuth answers a proxy that asks whether to let a request through. Any 2xx means yes.
func (g *Gate) forwardAuth(w http.ResponseWriter, in *http.Request, s *site) {
	var v verdict
	r, fault := forwarded(in, s)
	r.statusMatters = in.URL.RawQuery != "for=nginx"
	if fault != "" {
		v.refuse(failed, &refusal{Problem: problem(http.StatusBadRequest, fault)})
	} else {
		g.decide(&r, &v)
	}
	if v.job != nil && v.refusal == nil {
		v.refuse(failed, &refusal{Problem: problem(http.StatusNotImplemented, "forward auth cannot serve a job room's route")})
	}
	g.counts[v.outcome].Add(1)
	switch {
	case v.refusal == nil:
		v.conclude(in.Context(), true, v.finish)
		if v.outcome == admitted && r.wantsPage() {
			g.proxyCheck.notePage(g.Log, &r, v.hadPass)
		}
		if v.header != nil || v.cookies != nil || v.private {
			v.cookies = v.cookies[:min(len(v.cookies), 1)] // nginx and Caddy can pass on only one; the rest follow later
			v.decorate(w.Header())
		}
		w.Header()["X-Accel-Expires"] = never // for a proxy_cache that the auth request has inherited
	case !r.statusMatters:
		g.relayRefusal(w, &r, &v)
	case r.onlyForbids():
		g.write(w, &r, &v, func(int) int { return http.StatusForbidden })
	default:
		g.write(w, &r, &v, never2xx)
	}
}

// onlyForbids reports whether the request is from an nginx that relays no refusal, and turns any but a 403 into a 500.
func (r *request) onlyForbids() bool { return r.statusMatters && r.Header["X-Original-Uri"] != nil }

// never2xx replaces a fallback's 2xx, which would tell the proxy to let the request through.
func never2xx(status int) int {
	if status < http.StatusMultipleChoices {
		return http.StatusTooManyRequests
	}
	return status
}

// forwarded returns the request that a proxy asks about, or says what is wrong with the question.
// A proxy sets one family of headers and passes the client's on, so two that disagree mean a forgery.
func forwarded(in *http.Request, s *site) (r request, fault string) {
	either := func(usual, original string) (value string) {
		for _, values := range [...][]string{in.Header[usual], in.Header[original]} {
			for _, next := range values {
				if value != "" && next != value {
					fault = usual + " and " + original + " disagree"
				}
				value = next
			}
		}
		return value
	}
	r = request{
		Request: in, site: s, forwarded: true,
		method: cmp.Or(either("X-Forwarded-Method", "X-Original-Method"), in.Method),
		host:   cmp.Or(either("X-Forwarded-Host", "X-Original-Host"), in.Host),
		target: either("X-Forwarded-Uri", "X-Original-Uri"),
	}
	if r.target == "" {
		fault = "forward auth needs the request's path, in X-Forwarded-Uri or X-Original-URI"
	}
	return r, fault
}

// relayed is a verdict on its way through nginx, which shows a client nothing of an auth
// request's answer. nginx brings it back to be rendered, so nothing is decided or charged twice.
type relayed struct {
	Refusal              *refusal
	Header               http.Header
	Cookies              []string
	Method, Host, Target string
}

func (g *Gate) relayRefusal(w http.ResponseWriter, r *request, v *verdict) {
	text, _ := json.Marshal(relayed{v.refusal, v.header, v.cookies, r.method, r.host, r.target}) // these types always encode
	packed := base64.RawURLEncoding.EncodeToString(text)
	w.Header().Set(refusalHeader, packed+"."+g.signature(packed))
	w.WriteHeader(http.StatusForbidden)
	g.proxyCheck.relayed.Add(1)
}

func (g *Gate) showRelayed(w http.ResponseWriter, in *http.Request) {
	packed, signature, _ := strings.Cut(header(in.Header, refusalHeader), ".")
	text, _ := base64.RawURLEncoding.DecodeString(packed)
	var back relayed
	if !hmac.Equal([]byte(signature), []byte(g.signature(packed))) || json.Unmarshal(text, &back) != nil {
		httpx.WriteProblem(w, problem(http.StatusBadRequest, refusalHeader+" must hold what "+authPath+" answered"))
		return
	}
	r := request{Request: in, site: g.site.Load(), method: back.Method, host: back.Host, target: back.Target}
	g.proxyCheck.shown.Add(1)
	g.write(w, &r, &verdict{refusal: back.Refusal, header: back.Header, cookies: back.Cookies}, sameStatus)
}

func (g *Gate) signature(packed string) string {
	mac := hmac.New(sha256.New, g.Catalog.Current().Secret)
	mac.Write([]byte("refusal\x00" + packed))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}
