// Package api is the API listener: joins, tickets and limits over HTTP.
package api

import (
	"log/slog"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/rs/cors"
	"golang.org/x/time/rate"

	"admit/internal/browser"
	"admit/internal/bucket"
	"admit/internal/config"
	"admit/internal/httpx"
	"admit/internal/notify"
	"admit/internal/queue"
	"admit/internal/ticketapi"
)

// Options are what a Server is made of.
type Options struct {
	Queue   *queue.Queue
	Limiter *bucket.Limiter
	Hub     *notify.Hub
	// Key is the value of ADMIT_API_KEY.
	Key string
	Log *slog.Logger
}

// Server is the API listener's handler.
type Server struct {
	queue   *queue.Queue
	limiter *bucket.Limiter
	rootKey string
	log     *slog.Logger
	// keyLog keeps a caller with a wrong key from filling the log.
	keyLog  rate.Sometimes
	guard   ticketapi.Guard
	tickets ticketapi.Tickets
	keys    atomic.Pointer[httpx.Keyring]
	config  atomic.Pointer[config.Config]

	mux      http.ServeMux
	withCORS http.Handler
}

// New returns a Server. The Hub's allowed origins are its own too.
func New(o Options) *Server {
	s := &Server{
		queue: o.Queue, limiter: o.Limiter, rootKey: o.Key, log: o.Log,
		keyLog: rate.Sometimes{Interval: time.Minute}, guard: ticketapi.Guard{Limiter: o.Limiter},
		tickets: ticketapi.Tickets{Queue: o.Queue, Hub: o.Hub, View: notify.View{Claim: true}},
	}
	s.Configure(&config.Config{})
	s.tickets.File, s.tickets.From = s.config.Load, s.from

	s.mux.Handle("/v1/rooms/{room}/tickets", httpx.Methods{http.MethodPost: s.join})
	s.mux.Handle("/v1/rooms/{room}/batch", httpx.Methods{http.MethodPost: s.joinBatch})
	s.tickets.Mount(&s.mux, "/v1/rooms/{room}/tickets/{id}")
	s.mux.Handle("/v1/rooms/{room}/tickets/{id}/answer", httpx.Methods{http.MethodPost: s.tickets.Answer})
	s.mux.Handle("/v1/limits/{limit}/check", httpx.Methods{http.MethodPost: s.check})
	s.mux.Handle("/v1/limits/{limit}/batch", httpx.Methods{http.MethodPost: s.checkBatch})
	s.mux.Handle("/v1/limits/{limit}/refund", httpx.Methods{http.MethodPost: s.refund})
	s.mux.Handle("/.well-known/jwks.json", httpx.Methods{http.MethodGet: ticketapi.JWKS(o.Queue)})
	s.mux.Handle("/openapi.json", httpx.Methods{http.MethodGet: serveOpenAPI})
	for name, module := range browser.Modules {
		s.mux.Handle("/"+name, httpx.Methods{http.MethodGet: browser.Serve(name, module)})
	}
	s.mux.Handle("/", httpx.NotFound)

	s.withCORS = cors.New(cors.Options{
		AllowOriginFunc: o.Hub.AllowsOrigin,
		AllowedMethods:  []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodDelete},
		AllowedHeaders:  []string{"Authorization", "Content-Type", httpx.IdempotencyHeader, "Prefer", httpx.TraceparentHeader, httpx.TracestateHeader},
		ExposedHeaders:  httpx.ExposedHeaders,
		MaxAge:          600,
	}).Handler(&s.mux)
	return s
}

// Configure applies api_keys, trusted_proxies, and the secrets of challenges.
func (s *Server) Configure(cfg *config.Config) {
	s.keys.Store(httpx.NewKeyring(s.rootKey, cfg.APIKeys))
	s.config.Store(cfg)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Without an Origin, CORS would only add Vary, which a reply that is never stored can do without.
	if r.Header["Origin"] == nil {
		s.mux.ServeHTTP(w, r)
	} else {
		s.withCORS.ServeHTTP(w, r)
	}
}

// authorize returns a request's API key, if that may use the room or the limit that the path value kind names.
// It comes before any look-up, so a key learns nothing of what lies outside its scope.
func (s *Server) authorize(r *http.Request, kind string, has func(*config.APIKey, string) bool) (*config.APIKey, error) {
	switch key := s.keyOf(r); {
	case key == nil:
		s.keyLog.Do(func() { s.log.Warn("a caller's API key is wrong or missing", "ip", s.clientIP(r)) })
		return nil, httpx.ErrNoKey
	case !has(key, r.PathValue(kind)):
		return nil, httpx.OutOfScope(key, kind)
	default:
		return key, nil
	}
}

func (s *Server) keyOf(r *http.Request) *config.APIKey {
	return s.keys.Load().Find(httpx.Bearer(r.Header))
}

// from is zero for a caller with a key to the room.
func (s *Server) from(r *http.Request) queue.Address {
	if key := s.keyOf(r); key != nil && key.HasRoom(r.PathValue("room")) {
		return 0
	}
	return queue.AddressOf(s.clientIP(r))
}

func (s *Server) clientIP(r *http.Request) netip.Addr {
	return httpx.ClientIP(r, s.config.Load().TrustedProxies)
}
