package client_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"admit/client"
	"admit/internal/api/apitest"
	"admit/pass"
)

var shop = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	claims, _ := client.PassFrom(r.Context())
	fmt.Fprint(w, "served ", claims.Room)
})

func visit(handler http.Handler, header, value string) *httptest.ResponseRecorder {
	reply, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header.Set(header, value)
	handler.ServeHTTP(reply, r)
	return reply
}

func cutOff(s *apitest.Stack) *client.Client {
	c := client.New(s.URL, apitest.Key)
	c.HTTP.Transport = transport(func(*http.Request) (*http.Response, error) { return nil, errors.New("the link is cut") })
	return c
}

func TestRequireLimit(t *testing.T) {
	t.Parallel()
	s := start(t)
	for _, step := range []struct {
		name      string
		via       *client.Client
		failOpen  bool
		user      string
		status    int
		remaining string
	}{
		{"first", s.Client, false, "ann", 200, "1"},
		{"second", s.Client, false, "ann", 200, "0"},
		{"over", s.Client, true, "ann", 429, "0"},
		{"no key value", s.Client, true, "", 400, ""},
		{"a key value too long to send", s.Client, true, strings.Repeat("x", 70_000), 400, ""},
		{"wrong API key", client.New(s.URL, "wrong"), true, "bob", 503, ""},
		{"away", cutOff(s), false, "bob", 503, ""},
		{"away, failing open", cutOff(s), true, "bob", 200, ""},
	} {
		limit := client.Limit{Name: "login", FailOpen: step.failOpen, Check: func(r *http.Request) client.Check {
			return client.Check{Keys: map[string]string{"user": r.Header.Get("User")}}
		}}
		got := visit(step.via.RequireLimit(limit, shop), "User", step.user)
		if got.Code != step.status || got.Header().Get("X-RateLimit-Remaining") != step.remaining ||
			strings.HasPrefix(got.Body.String(), "served") != (step.status == 200) ||
			(got.Header().Get("Retry-After") != "") != (step.status == 429 || step.status == 503) {
			t.Errorf("%s: got %d %v %s", step.name, got.Code, got.Header(), got.Body)
		}
	}

	paced, began := s.Client.RequireLimit(client.Limit{Name: "paced"}, shop), time.Now()
	for range 3 {
		visit(paced, "User", "ann")
	}
	if took := time.Since(began); took < 390*time.Millisecond {
		t.Errorf("three requests at 5/s took only %v", took)
	}
}

func TestRequirePass(t *testing.T) {
	t.Parallel()
	s := start(t)
	good := s.Join("sale", client.Join{}).Pass
	sign := func(keys *pass.Keys, room string, life time.Duration) string {
		token, err := keys.Sign(pass.Claims{Ticket: "t", Room: room, Expires: time.Now().Add(life)}, time.Now())
		must(t, err)
		return token
	}
	var fetches atomic.Int64
	c := client.New(s.URL, "")
	c.HTTP.Transport = transport(func(r *http.Request) (*http.Response, error) {
		fetches.Add(1)
		return s.Client.HTTP.Transport.RoundTrip(r)
	})
	guarded := c.RequirePass("sale", shop)
	for header, value := range map[string]string{client.PassHeader: good, "Authorization": "bearer " + good} {
		if got := visit(guarded, header, value); got.Body.String() != "served sale" || fetches.Load() != 1 {
			t.Errorf("%s: got %s after %d fetches", header, got.Body, fetches.Load())
		}
	}
	strangers, began := pass.NewKeys([]byte("another installation's secret...")), time.Now()
	for range 20 {
		for _, bad := range []string{"", "a.b.c", sign(s.Queue.Passes(), "other", time.Hour), sign(s.Queue.Passes(), "sale", -time.Minute), sign(strangers, "sale", time.Hour)} {
			if got := visit(guarded, client.PassHeader, bad); got.Code != 401 {
				t.Fatalf("%q got %d", bad, got.Code)
			}
		}
	}
	if n := fetches.Load(); n > 2+int64(time.Since(began).Seconds()) {
		t.Errorf("made-up passes caused %d fetches", n)
	}
	if got := visit(cutOff(s).RequirePass("sale", shop), client.PassHeader, good); got.Code != 503 {
		t.Errorf("with no keys to be had, got %d", got.Code)
	}
}
