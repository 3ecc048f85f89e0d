// Package api serves tickets and limits over HTTP, and holds the ways of reading a request and
// writing a reply that admit's other listeners share.
package api

import (
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/cors"
	"golang.org/x/time/rate"

	"admit/internal/browser"
	"admit/internal/bucket"
	"admit/internal/config"
	"admit/internal/notify"
	"admit/internal/queue"
)

// Options are what a Server is made of.
type Options struct {
	Queue   *queue.Queue
	Limiter *bucket.Limiter
	Hub     *notify.Hub
	// Key is the API key.
	Key string
	Log *slog.Logger
}

// Server is the API listener's handler.
type Server struct {
	queue *queue.Queue
	key   string
	log   *slog.Logger
	// keyLog keeps a caller with a wrong key from filling the log.
	keyLog  rate.Sometimes
	door    Door
	tickets Tickets
	config  atomic.Pointer[config.Config]

	mux      http.ServeMux
	withCORS http.Handler
}

// New returns a Server. The Hub's allowed origins are its own too.
func New(o Options) *Server {
	s := &Server{
		queue: o.Queue, key: o.Key, log: o.Log, keyLog: rate.Sometimes{Interval: time.Minute}, door: Door{o.Limiter},
		tickets: Tickets{Queue: o.Queue, Hub: o.Hub, View: notify.View{Claim: true}},
	}
	s.config.Store(&config.Config{})

	s.mux.Handle("/v1/rooms/{room}/tickets", Methods{http.MethodPost: s.join})
	s.tickets.Mount(&s.mux, "/v1/rooms/{room}/tickets/{id}")
	s.mux.Handle("/v1/limits/{limit}/check", Methods{http.MethodPost: s.needsKey(CheckLimit(o.Limiter))})
	s.mux.Handle("/v1/limits/{limit}/refund", Methods{http.MethodPost: s.needsKey(RefundLimit(o.Limiter))})
	s.mux.Handle("/.well-known/jwks.json", Methods{http.MethodGet: JWKS(o.Queue)})
	s.mux.Handle("/openapi.json", Methods{http.MethodGet: serveOpenAPI})
	s.mux.Handle("/admit.js", Methods{http.MethodGet: func(w http.ResponseWriter, r *http.Request) error {
		browser.Module.ServeHTTP(w, r)
		return nil
	}})
	s.mux.Handle("/", NotFound)

	s.withCORS = cors.New(cors.Options{
		AllowOriginFunc: o.Hub.AllowsOrigin,
		AllowedMethods:  []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodDelete},
		AllowedHeaders:  []string{"Authorization", "Content-Type", idempotencyHeader, "Prefer"},
		ExposedHeaders:  append([]string{"Location", "Retry-After", "Preference-Applied", "Idempotent-Replayed"}, limitHeaders[:]...),
		MaxAge:          600,
	}).Handler(&s.mux)
	return s
}

// Configure applies trusted_proxies.
func (s *Server) Configure(cfg *config.Config) { s.config.Store(cfg) }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Without an Origin, CORS would only add Vary, which a reply that is never stored can do without.
	if r.Header["Origin"] == nil {
		s.mux.ServeHTTP(w, r)
	} else {
		s.withCORS.ServeHTTP(w, r)
	}
}

func (s *Server) needsKey(next Handler) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if !s.hasKey(r) {
			return errNoKey
		}
		return next(w, r)
	}
}

func (s *Server) hasKey(r *http.Request) bool {
	ok := HasBearer(r, s.key)
	if !ok {
		s.keyLog.Do(func() { s.log.Warn("a caller's API key is wrong or missing", "ip", s.clientIP(r)) })
	}
	return ok
}

func (s *Server) clientIP(r *http.Request) string { return ClientIP(r, s.config.Load().TrustedProxies) }

// JWKS serves the keys that verify passes, to anyone.
func JWKS(q *queue.Queue) Handler {
	return func(w http.ResponseWriter, _ *http.Request) error {
		writePublic(w, q.Passes().JWKS(q.Now()))
		return nil
	}
}

// NotFound answers for a path that has no route.
var NotFound Handler = func(http.ResponseWriter, *http.Request) error {
	return NewProblem(http.StatusNotFound, "", "there is no such route")
}

// Methods is one path's handlers, by method. HEAD is served as GET, and any other gets a 405 problem.
type Methods map[string]Handler

func (m Methods) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	handler := m[r.Method]
	if handler == nil && r.Method == http.MethodHead {
		handler = m[http.MethodGet]
	}
	if handler == nil {
		allowed := strings.Join(slices.Sorted(maps.Keys(m)), ", ")
		w.Header().Set("Allow", allowed)
		WriteProblem(w, NewProblem(http.StatusMethodNotAllowed, "", "this route takes "+allowed))
		return
	}
	handler.ServeHTTP(w, r)
}
