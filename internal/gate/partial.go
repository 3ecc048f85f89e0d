package gate

import (
	"net/http"
	"net/url"
	"strings"

	"admit/internal/config"
	"admit/internal/page"
)

const (
	turboStream = "text/vnd.turbo-stream.html"
	failedPath  = config.GatePrefix + "failed"
)

func (r *request) isHtmx() bool  { return r.Header["Hx-Request"] != nil }
func (r *request) isTurbo() bool { return strings.HasPrefix(header(r.Header, "Accept"), turboStream) }

// wholePage returns where a library that fetches parts of pages, as htmx and Turbo do, should send the browser to read a refusal.
func (r *request) wholePage(status *page.Status) string {
	target := status.Target
	if current, err := url.Parse(header(r.Header, "Hx-Current-Url")); err == nil && current.Path != "" && (!r.safe() || r.Header["Hx-Boosted"] == nil) {
		target = local(current.RequestURI())
	}
	switch {
	case status.Room == "":
		return failedPath + "?state=" + string(status.State) + "&to=" + url.QueryEscape(target)
	case status.Offered || status.TicketURL != "":
		return enterURL(status.Room, target, status.Unsent)
	}
	return enterURL(status.Room, target, status.Unsent) + "&new=1"
}

// showFailed says what became of a form that the origin did not answer.
func (g *Gate) showFailed(w http.ResponseWriter, in *http.Request) error {
	query, r := in.URL.Query(), direct(in, g.site.Load())
	r.target, r.unsent = local(query.Get("to")), true
	state := page.Unavailable
	if query.Get("state") == string(page.Unsure) {
		state = page.Unsure
	}
	g.write(w, &r, &verdict{refusal: retrying(http.StatusServiceUnavailable, "the site did not answer", state, 0)}, sameStatus)
	return nil
}
