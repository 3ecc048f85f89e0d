package gate

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"admit/internal/config"
	"admit/internal/httpx"
	"admit/internal/queue"
)

// forward makes out, a copy of a request's headers, tell the origin the client's real address, host and scheme.
func forward(out http.Header, in *request) {
	trusted := in.fromProxy()
	realIP := trusted && out["X-Real-Ip"] != nil
	httpx.DropProvenance(out, trusted, passHeader)
	scheme := "http"
	if in.TLS != nil || trusted && strings.HasPrefix(header(in.Header, "X-Forwarded-Proto"), "https") {
		scheme = "https"
	}
	values := []string{in.ip().String(), in.Host, scheme}
	out["X-Forwarded-For"], out["X-Forwarded-Host"], out["X-Forwarded-Proto"] = values[:1:1], values[1:2:2], values[2:]
	if realIP { // the origin may have come to rely on it
		out["X-Real-Ip"] = values[:1:1]
	}
}

// cleanReferrer is for a page that kept a token in its address, as the answer to a form does.
func (s *site) cleanReferrer(h http.Header) {
	for i, from := range h["Referer"] {
		h["Referer"][i] = s.withoutInvitation(from)
	}
}

// upstreamHeaders returns the headers that a request brings to a job room's upstream.
func upstreamHeaders(r *request, room *queue.Room) http.Header {
	h := r.Header.Clone()
	for name := range strings.SplitSeq(strings.Join(h["Connection"], ","), ",") {
		h.Del(strings.TrimSpace(name))
	}
	maps.DeleteFunc(h, func(name string, _ []string) bool {
		return config.IsConnectionHeader(name) || name == "Proxy-Authorization"
	})
	r.site.keys.Strip(h)
	r.site.cleanReferrer(h)
	if !room.Settings().CallsThirdParty() {
		forward(h, r)
		return h
	}
	// These say who the caller is to this site, which is no business of another.
	maps.DeleteFunc(h, func(name string, _ []string) bool {
		return name == "Cookie" || name == tokenHeader || slices.Contains(credentialHeaders, name)
	})
	if r.upstreamKey != "" {
		h.Set(httpx.IdempotencyHeader, r.upstreamKey)
	}
	return h
}
