package admin

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/httpx"
	"admit/internal/queue"
)

const maxCodes = 100_000

// CodeOrder asks for access codes.
type CodeOrder struct {
	Lane  string `json:"lane,omitempty"`
	Count int    `json:"count"`
	// URL is the page that the links lead to. Unset, it is guessed from the gate's routes.
	URL string `json:"url,omitempty"`
}

// Code is a single-use access code, and a link that carries it.
type Code struct {
	Code string `json:"code"`
	Link string `json:"link"`
}

func (s *Server) issueCodes(w http.ResponseWriter, r *http.Request) error {
	room, err := s.Queue.Room(r.PathValue("name"))
	if err != nil {
		return explain(r, err)
	}
	var order CodeOrder
	if err := httpx.ReadJSON(w, r, &order); err != nil {
		return err
	}
	link, err := url.Parse(cmp.Or(order.URL, entrance(s.File(), room.Name)))
	switch {
	case room.Settings().HoldsJobs():
		return problem(http.StatusBadRequest, "", "%s holds jobs, and codes are for visitors", room.Name)
	case order.Count < 1 || order.Count > maxCodes:
		return problem(http.StatusBadRequest, "count", "count must be from 1 to %d", maxCodes)
	case err != nil || link.Host == "" || link.Scheme != "http" && link.Scheme != "https":
		return problem(http.StatusBadRequest, "url", "url must be a page on one of the room's routes at the gate, such as https://shop.example/drop")
	}
	lane := cmp.Or(order.Lane, config.DefaultLane)
	if err := room.Check(&queue.Join{Lane: lane}); err != nil {
		return err
	}
	if err := s.Catalog.NoteCodes(r.Context(), room.Name); err != nil {
		return err
	}
	detail := fmt.Sprintf("issued %s for the lane %s", english.Plural(order.Count, "access code", ""), lane)
	event := catalog.Event{Action: "issue codes", Kind: catalog.Room, Name: room.Name, Detail: detail, Anonymous: true}
	if err := s.Catalog.Record(r.Context(), event); err != nil {
		return err
	}
	codes, query := make([]Code, 0, order.Count), link.Query()
	for _, code := range room.NewAccessCodes(lane, order.Count) {
		query.Set(config.CodeParameter, code)
		link.RawQuery = query.Encode()
		codes = append(codes, Code{code, link.String()})
	}
	httpx.WriteJSON(w, http.StatusOK, listOf(codes))
	return nil
}

// entrance returns the URL of the room's first route that a link can lead to, or "".
func entrance(cfg *config.Config, room string) string {
	for _, route := range cmp.Or(cfg.Gate, &config.Gate{}).Routes {
		if !slices.Contains(route.Rooms, room) || route.HasConditions() || route.Finish || route.Sells > 0 || len(route.Methods) > 0 && !slices.Contains(route.Methods, http.MethodGet) {
			continue
		}
		link := url.URL{Scheme: "https", Host: strings.Replace(route.Host, "*", "www", 1), Path: route.Path}
		if route.Host == "" {
			host, port, _ := net.SplitHostPort(cfg.Gate.Listen)
			link.Scheme, link.Host = "http", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
		}
		return link.String()
	}
	return ""
}
