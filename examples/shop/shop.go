// Package shop is a tiny shop to put behind the gate. Like a real one, it knows nothing of admit.
package shop

import (
	"embed"
	"html/template"
	"log/slog"
	"net/http"
)

//go:embed assets shop.html
var files embed.FS

var pages = template.Must(template.ParseFS(files, "shop.html"))

// Handler serves the product at /, its files under /assets/, the form at /checkout and the receipt at /thanks.
func Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /assets/", http.FileServerFS(files))
	mux.Handle("GET /{$}", show("product"))
	mux.Handle("GET /checkout", show("checkout"))
	mux.Handle("POST /checkout", http.RedirectHandler("/thanks", http.StatusSeeOther))
	mux.Handle("GET /thanks", show("thanks"))
	return mux
}

func show(page string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		if err := pages.Execute(w, page); err != nil {
			slog.Warn("the shop could not send a page", "page", page, "error", err)
		}
	}
}
