package gate

import (
	"net/http"
	"slices"

	"github.com/rs/cors"

	"admit/internal/httpx"
)

// newCORS returns what lets the pages of allowed_origins read the gate's own answers, or nil if there are none.
func newCORS(origins []string) *cors.Cors {
	if len(origins) == 0 {
		return nil
	}
	return cors.New(cors.Options{
		AllowedOrigins: origins, AllowCredentials: !slices.Contains(origins, "*"), AllowedHeaders: []string{"*"}, MaxAge: 600,
		AllowedMethods: []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete},
		ExposedHeaders: append([]string{stateHeader, passHeader}, httpx.ExposedHeaders...),
	})
}

// writeCORS adds the CORS headers of an answer of the gate's own. It answers a preflight, and reports whether it has.
func (r *request) writeCORS(w http.ResponseWriter) bool {
	if r.site.cors == nil || r.Header["Origin"] == nil || w.Header()["Access-Control-Allow-Origin"] != nil {
		return false
	}
	r.site.cors.HandlerFunc(w, &http.Request{Method: r.method, Header: r.Header})
	return r.isPreflight()
}
