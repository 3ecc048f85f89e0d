package admin

import (
	"embed"
	"io/fs"
	"net/http"
	"strings"

	"admit/internal/httpx"
)

// Assets holds the dashboard's files, and under dashboard/uplot its chart library.
//
//go:embed dashboard/*.html dashboard/*.js dashboard/*.css dashboard/*.svg dashboard/uplot
var Assets embed.FS

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// withPublicFiles serves the OpenAPI document and the dashboard's own files to anyone: a browser needs them to ask for the token.
func withPublicFiles(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentSecurityPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")

		if r.URL.Path == "/openapi.json" {
			httpx.Methods{http.MethodGet: reply(showOpenAPI)}.ServeHTTP(w, r)
			return
		}
		name := strings.TrimPrefix(r.URL.Path, "/")
		if name == "" {
			name = "dashboard/index.html"
		}
		if file, err := fs.Stat(Assets, name); err != nil || file.IsDir() || r.Method != http.MethodGet && r.Method != http.MethodHead {
			next.ServeHTTP(w, r)
			return
		}
		h.Set("Cache-Control", "no-cache")
		http.ServeFileFS(w, r, Assets, name)
	})
}
