package adapt

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"admit/internal/config"
	"admit/internal/metrics/promtest"
	"admit/internal/store/storetest"
)

func TestQueries(t *testing.T) {
	t.Parallel()
	address := promtest.Start(t, map[string]string{"prometheus.yml": ""})
	server := &config.Prometheus{URL: config.Secret(address)}
	const other = ` or label_replace(vector(0.9), "host", "b", "", "")`
	for query, want := range map[string]float64{"0.5": 0.5, "vector(0)": 0, "vector(0.2)" + other: 0.9, "vector(NaN)" + other: 0.9} {
		if got, err := ask(t.Context(), server, query); got != want || err != nil {
			t.Errorf("%s gave %v, %v; want %v", query, got, err, want)
		}
	}
	for query, want := range map[string]string{"absent_metric": "no number", "0/0": "no number", "1/0": "no number", "up[1m]": "instant vector", "sum(": "parse error"} {
		if _, err := ask(t.Context(), server, query); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", query, err, want)
		}
	}

	target, _ := url.Parse(address)
	guarded := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "s3cret" && r.Header.Get("Authorization") != "Bearer s3cret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}))
	defer guarded.Close()
	withToken := &config.Prometheus{URL: config.Secret(guarded.URL), Token: "s3cret"}
	withPassword := &config.Prometheus{URL: config.Secret(strings.Replace(guarded.URL, "//", "//s3cret:s3cret@", 1))}
	for server, lets := range map[*config.Prometheus]bool{withToken: true, withPassword: true, {URL: withToken.URL}: false, nil: false} {
		if _, err := ask(t.Context(), server, "1"); (err == nil) != lets {
			t.Errorf("got %v, where success should be %v", err, lets)
		}
	}

	a, q := New(nil, slog.New(slog.DiscardHandler)), new(answer)
	a.Configure(withToken)
	answered := func(want bool) func() bool {
		return func() bool { _, ok := a.latest("1", q); return ok == want }
	}
	storetest.Await(t, "an answer", answered(true))
	guarded.Close()
	storetest.Await(t, "the answer to lapse", answered(false))
	if _, err := ask(t.Context(), withPassword, "1"); err == nil || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("a server that is down gave %v", err)
	}
}
