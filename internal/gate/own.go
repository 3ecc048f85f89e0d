package gate

import (
	"net/http"

	"admit/internal/browser"
	"admit/internal/config"
	"admit/internal/httpx"
	"admit/internal/page"
	"admit/internal/ticketapi"
)

const logoPath = config.GatePrefix + "logo"

// ownRoutes returns the handler of all that is under /_admit/, except forward auth.
func (g *Gate) ownRoutes() http.Handler {
	const prefix = config.GatePrefix
	mux := http.NewServeMux()
	get := func(path string, handler httpx.Handler) { mux.Handle(path, httpx.Methods{http.MethodGet: handler}) }

	get(enterPath, g.asPage(g.enter))
	get(failedPath, g.showFailed)
	get(logoPath, g.logo)
	get(prefix+"self", g.self)
	get(prefix+"jwks.json", ticketapi.JWKS(g.Queue))
	get(prefix+"rooms/{room}/claim", g.inRoom((*room).claim))
	get(prefix+"rooms/{room}/draw", g.asPage(g.inRoom((*room).showDraw)))
	get(prefix+"rooms/{room}/draw/scores", g.inRoom((*room).showScores))
	get(prefix+"rooms/{room}/ticket/ws", g.ownTicket((*ticketapi.Tickets).Socket))
	mux.Handle(prefix+"rooms/{room}/ticket", httpx.Methods{
		http.MethodGet: g.ownTicket((*ticketapi.Tickets).Poll), http.MethodDelete: g.ownTicket((*ticketapi.Tickets).Cancel),
	})
	mux.Handle(prefix+"rooms/{room}/ticket/answer", httpx.Methods{http.MethodPost: g.ownTicket((*ticketapi.Tickets).Answer)})
	g.jobs.Mount(mux, prefix+"v1/rooms/{room}/tickets/{id}")
	for _, files := range []map[string]string{browser.Modules, page.Files} {
		for name, source := range files {
			get(prefix+name, browser.Serve(name, source))
		}
	}
	mux.HandleFunc(refusalPath, g.showRelayed)
	mux.Handle("/", g.asPage(httpx.NotFound))
	return mux
}

// self tells a client how the gate sees it, for admit check --site.
func (g *Gate) self(w http.ResponseWriter, in *http.Request) error {
	r := direct(in, g.site.Load())
	httpx.WriteJSON(w, http.StatusOK, map[string]any{"address": r.ip(), "untrusted": in.Header["X-Forwarded-For"] != nil && !r.fromProxy()})
	return nil
}

func (g *Gate) logo(w http.ResponseWriter, in *http.Request) error {
	look := g.site.Load().look(in.URL.Query().Get("room"))
	if look.Logo == nil {
		return problem(http.StatusNotFound, "the page has no logo")
	}
	h := w.Header()
	h.Set("Content-Type", look.LogoType)
	h.Set("Cache-Control", "public, max-age=300")
	h.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:") // an SVG can hold scripts
	_, _ = w.Write(look.Logo)                                                                        // a client that has left needs no answer
	return nil
}

func (g *Gate) inRoom(handle func(*room, http.ResponseWriter, *request) error) httpx.Handler {
	return func(w http.ResponseWriter, in *http.Request) error {
		room, err := g.room(in.PathValue("room"))
		if err != nil {
			return err
		}
		r := direct(in, g.site.Load())
		return handle(room, w, &r)
	}
}

// claim takes up or renews the visit of a request's pass, as a request to the shop would.
func (room *room) claim(w http.ResponseWriter, r *request) error {
	now := room.Now()
	if c := room.credentials(r, now); c.visit != nil {
		var v verdict
		room.renew(r, &v, &c, now)
		c.dropUnusedOffers(r, &v)
		v.decorate(w.Header())
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
