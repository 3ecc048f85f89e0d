package gate_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/gate"
	"admit/internal/queue"
	"admit/internal/store/storetest"
)

// BenchmarkKnownPass is forward auth for a pass that the gate has seen, without the network.
func BenchmarkKnownPass(b *testing.B) {
	st, log := storetest.New(b), slog.New(slog.DiscardHandler)
	cfg := must(config.Parse("admit.yaml", []byte(strings.ReplaceAll(sale("session: 1h"), "origin: ORIGIN", ""))))
	cat := must(catalog.Open(b.Context(), st))
	check(cat.Publish(b.Context(), cfg))
	g := must(gate.New(cfg, gate.Options{Queue: queue.New(st, cat, nil, log), Catalog: cat, Log: log}))
	ask := func(cookie string) (*httptest.ResponseRecorder, *http.Request) {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/_admit/auth", nil)
		r.Header.Set("X-Forwarded-Uri", "/page/")
		r.Header.Set("Cookie", cookie)
		if g.ServeHTTP(w, r); w.Code != http.StatusOK {
			b.Fatalf("got %d: %s", w.Code, w.Body)
		}
		return w, r
	}
	first, _ := ask("")
	cookie := "admit_sale=" + first.Result().Cookies()[0].Value
	b.Run("serial", func(b *testing.B) {
		w, r := ask(cookie)
		b.ReportAllocs()
		for b.Loop() {
			g.ServeHTTP(w, r)
		}
	})
	b.Run("parallel", func(b *testing.B) {
		w, r := ask(cookie) // neither is written to from here on
		b.ReportAllocs()
		b.ResetTimer()
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				g.ServeHTTP(w, r)
			}
		})
	})
}
