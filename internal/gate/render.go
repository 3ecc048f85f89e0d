package gate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"admit/client"
	"admit/internal/config"
	"admit/internal/gate/route"
	"admit/internal/httpx"
	"admit/internal/page"
)

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// write sends the verdict's refusal. status may replace the status that it would have had.
func (g *Gate) write(w http.ResponseWriter, r *request, v *verdict, status func(int) int) {
	f, h := v.refusal, w.Header()
	v.decorate(h)
	neverStore(h)
	// A proxy that relays only refusals would let the request through on a preflight's 204.
	if (!r.isPreflight() || status(http.StatusNoContent) == http.StatusNoContent) && r.writeCORS(w) {
		return
	}
	if f.Location != "" && status(http.StatusFound) == http.StatusFound {
		h["Location"] = []string{f.Location}
		w.WriteHeader(http.StatusFound)
		return
	}
	if seconds := f.Problem.RetryAfterSeconds; seconds > 0 {
		h["Retry-After"] = httpx.RetryAfter(seconds)
	}
	if f.Page.Offered {
		h[stateHeader] = []string{"new"}
	} else if f.Page.State != "" {
		h[stateHeader] = []string{string(f.Page.State)}
	}
	body := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(body)
	body.Reset()
	code := g.render(body, h, r, f)
	h["Content-Length"] = []string{strconv.Itoa(body.Len())}
	w.WriteHeader(status(code))
	_, _ = w.Write(body.Bytes()) // a client that has left needs no answer
}

func sameStatus(status int) int { return status }

// render writes a refusal's body, and returns its status.
func (g *Gate) render(body *bytes.Buffer, h http.Header, r *request, f *refusal) int {
	if f.Fallback != "" {
		if i := slices.IndexFunc(r.site.table, func(rt *config.Route) bool { return route.Name(rt) == f.Fallback && rt.Fallback != nil }); i >= 0 {
			fallback := r.site.table[i].Fallback
			h["Content-Type"], h[stateHeader] = []string{fallback.ContentType}, []string{"fallback"}
			body.WriteString(fallback.Body)
			return fallback.Status
		}
	}
	status := r.pageStatus(f)
	needsPage := status.Room != "" || !r.safe() && (status.State == page.Unsure || status.State == page.Unavailable)
	switch {
	case f.Problem.Status == http.StatusNoContent:
		return http.StatusNoContent
	case needsPage && r.isHtmx():
		h["Hx-Redirect"] = []string{r.wholePage(&status)}
	case needsPage && r.isTurbo():
		h["Content-Type"] = []string{turboStream + "; charset=utf-8"}
		fmt.Fprintf(body, `<turbo-stream action="append" targets="head"><template><meta http-equiv="refresh" content="0; url=%s"></template></turbo-stream>`,
			html.EscapeString(r.wholePage(&status)))
		return f.Problem.Status
	case r.wantsPage() || status.State == page.Preview:
		look := r.site.page(status.Room)
		lang := look.Language(header(r.Header, "Accept-Language"))
		err := look.Render(body, status, lang)
		if err == nil {
			describePage(h, lang, look.Policy(status.Sources))
			return f.Problem.Status
		}
		g.Log.Error("the waiting page's template failed", "error", err)
		body.Reset()
	}
	h["Content-Type"] = []string{"application/problem+json"}
	_ = json.NewEncoder(body).Encode(struct { // these types always encode
		*client.Problem
		Ticket *client.Ticket `json:"ticket,omitempty"`
	}{f.Problem, f.Ticket})
	return f.Problem.Status
}

// pageStatus returns what a person is shown of any refusal, and where they go from there.
func (r *request) pageStatus(f *refusal) page.Status {
	status := f.Page
	switch code := f.Problem.Status; {
	case status.State != "":
	case code == http.StatusTooManyRequests:
		status.State = page.Limited
	case code >= http.StatusInternalServerError:
		status.State = page.Unavailable
	default:
		status.State, status.Message = page.Error, f.Problem.Detail
	}
	if status.Target = local(r.target); r.safe() && !r.unsent {
		return status
	}
	if status.Unsent = status.State != page.Unsure; !r.safe() {
		status.Target = r.cameFrom()
	}
	// The form's page may be an open one, so the way back to it claims the turn.
	if status.ReturnURL = status.Target; status.Room != "" && (status.Offered || status.TicketURL != "") {
		status.ReturnURL = enterURL(status.Room, status.Target, true)
	}
	return status
}

func describePage(h http.Header, lang, policy string) {
	h["Content-Type"], h["Content-Language"] = []string{"text/html; charset=utf-8"}, []string{lang}
	h["Content-Security-Policy"] = []string{policy}
}

// asPage has a person see a page for a handler's error.
func (g *Gate) asPage(handle httpx.Handler) httpx.Handler {
	return func(w http.ResponseWriter, in *http.Request) error {
		err := handle(w, in)
		if err == nil {
			return nil
		}
		if r := direct(in, g.site.Load()); r.wantsPage() {
			g.write(w, &r, &verdict{refusal: &refusal{Problem: httpx.ProblemOf(err)}}, sameStatus)
			return nil
		}
		return err
	}
}
