package gate

import (
	"cmp"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"unicode"

	"admit/internal/config"
	"admit/internal/gate/route"
	"admit/internal/httpx"
	"admit/internal/page"
	"admit/internal/queue"
)

// request is what a client asked for. Under forward auth, the embedded request has only its headers.
type request struct {
	*http.Request
	site *site
	// target is the path and the query, still encoded.
	method, host, target string
	// cookieSent says that the client has just been sent a cookie.
	cookieSent bool
	// unsent says that it comes from the page of a form that was not sent.
	unsent bool
	// forwarded says that a proxy asks about it, and statusMatters that the proxy lets it through on any 2xx.
	forwarded, statusMatters bool
	// client is the client's address, once ip has been called.
	client netip.Addr
	// upstreamKey is what a third party gets in place of its Idempotency-Key.
	upstreamKey string
	// notice is what the page should say of a token that was refused.
	notice page.Notice
}

// direct returns the request of a client who is talking to the gate itself.
func direct(r *http.Request, s *site) request {
	return request{Request: r, site: s, method: r.Method, host: r.Host, target: r.URL.RequestURI()}
}

func (r *request) routes(found []route.Match) ([]route.Match, error) {
	table := r.site.table
	if r.forwarded {
		table = r.site.authTable
	}
	return table.Match(found, route.Request{Method: r.method, Host: r.host, Target: r.target, Header: r.Header, From: r.ip()})
}

// header is Header.Get for a name that is in canonical form already.
func header(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func (r *request) ip() netip.Addr {
	if !r.client.IsValid() {
		r.client = httpx.ClientIP(r.Request, r.site.file.TrustedProxies)
	}
	return r.client
}

func (r *request) fromProxy() bool { return httpx.FromProxy(r.Request, r.site.file.TrustedProxies) }

// from is the client's address as rooms count it.
func (r *request) from() queue.Address { return queue.AddressOf(r.ip()) }

// read returns a part of the request, or "" if it is not there.
func (r *request) read(source config.Source) string {
	switch {
	case source.Header != "":
		return header(r.Header, source.Header)
	case source.Cookie != "":
		for name, value := range cookies(r.Header) {
			if name == source.Cookie {
				return value
			}
		}
		return ""
	}
	return r.ip().String()
}

// safe reports whether the request may be redirected or asked again.
func (r *request) safe() bool { return r.method == http.MethodGet || r.method == http.MethodHead }

// wantsPage reports whether the request is a person's page load, and not from a script, an image or an app.
func (r *request) wantsPage() bool {
	// A service worker that passes a navigation on keeps its mode.
	if mode := header(r.Header, "Sec-Fetch-Mode"); mode != "" {
		return mode == "navigate"
	}
	accept := header(r.Header, "Accept")
	return strings.Contains(accept, "text/html") && !r.isHtmx() && !strings.HasPrefix(accept, "application/json") &&
		header(r.Header, "X-Requested-With") != "XMLHttpRequest"
}

// takesRedirect reports whether the request is a page load, or comes from a plain client such as curl.
// A script that says what it is gets JSON straight away, and a WebSocket follows no redirect.
func (r *request) takesRedirect() bool {
	accept := header(r.Header, "Accept")
	plain := (accept == "" || accept == "*/*") && r.Header["Sec-Fetch-Mode"] == nil && r.Header["X-Requested-With"] == nil
	return r.safe() && (plain || r.wantsPage()) && r.Header["Upgrade"] == nil && !r.isHtmx()
}

func (r *request) isPreflight() bool {
	return r.method == http.MethodOptions && r.Header["Origin"] != nil && r.Header["Access-Control-Request-Method"] != nil
}

// secure reports whether the client uses HTTPS. A client who lies about it harms only their own cookie.
func (r *request) secure() bool {
	return r.TLS != nil || strings.HasPrefix(header(r.Header, "X-Forwarded-Proto"), "https")
}

// hostname leaves out the port, as nginx does.
func (r *request) hostname() string { return strings.ToLower((&url.URL{Host: r.host}).Hostname()) }

// ownReferrer returns the page of this site that the request came from, or "".
func (r *request) ownReferrer() string {
	if from, err := url.Parse(r.Referer()); err == nil && from.Host != "" && strings.EqualFold(from.Hostname(), r.hostname()) {
		return local(from.RequestURI())
	}
	return ""
}

// cameFrom returns the page that holds the form that was sent.
func (r *request) cameFrom() string { return cmp.Or(r.ownReferrer(), "/") }

// local returns target if every browser takes it for a path on this site, and otherwise "/".
func local(target string) string {
	blank := func(r rune) bool { return r == ' ' || unicode.IsControl(r) } // browsers drop these before they parse
	if len(target) < 2 || target[0] != '/' || target[1] == '\\' || strings.ContainsFunc(target, blank) {
		return "/"
	}
	if target[1] == '/' { // that would name a host, and a browser drops the dot
		return "/." + target
	}
	return target
}
