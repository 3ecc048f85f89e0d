// Package gate stands in front of an unchanged site or API, as its proxy or as its proxy's forward auth.
//
// Both ways in build a request and get a verdict from decide. A verdict lets the request
// through or holds a refusal, and may carry cookies either way. A visitor with a pass that
// this process has seen before costs no call to Redis and no signature.
package gate

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/puzpuzpuz/xsync/v4"
	"github.com/rs/cors"
	"golang.org/x/time/rate"

	"admit/internal/bucket"
	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/dispatch"
	"admit/internal/gate/route"
	"admit/internal/httpx"
	"admit/internal/notify"
	"admit/internal/page"
	"admit/internal/queue"
	"admit/internal/ticketapi"
	"admit/internal/visits"
)

// Options are what a Gate works with.
type Options struct {
	Queue      *queue.Queue
	Catalog    *catalog.Catalog
	Limiter    *bucket.Limiter
	Dispatcher *dispatch.Dispatcher
	Hub        *notify.Hub
	// Key is the value of ADMIT_API_KEY.
	Key string
	Log *slog.Logger
}

// Gate is the handler of the gate's listener. It is safe for concurrent use.
type Gate struct {
	Options
	site   atomic.Pointer[site]
	rooms  *xsync.Map[*queue.Room, *room]
	own    http.Handler
	jobs   *ticketapi.Tickets
	counts [len(outcomeNames)]atomic.Int64
	// offers counts the cookies given to newcomers, to rotate through their names.
	offers     atomic.Uint32
	warnings   rate.Sometimes
	wellKnown  wellKnown
	proxyCheck *proxyCheck
	// guesses limits the wrong access codes of each address.
	guesses *lru.Cache[queue.Address, *rate.Limiter]

	held   atomic.Int64
	relays relays
	// proxyLog takes what a ReverseProxy has to say.
	proxyLog *log.Logger
}

// site is what a gate takes from one reading of the config file.
type site struct {
	*config.Gate
	table route.Table
	file  *config.Config
	keys  *httpx.Keyring
	// authTable lacks the routes that are safe only if the gate sees their answers.
	authTable route.Table
	// pages are by room, with that of all others under "".
	pages     map[string]*page.Page
	cors      *cors.Cors // nil without allowed_origins
	origin    *url.URL   // nil if there is none
	transport *http.Transport
}

// New returns the gate that cfg describes. It needs [Gate.Run] to keep visits alive.
func New(cfg *config.Config, options Options) (*Gate, error) {
	g := &Gate{Options: options, rooms: xsync.NewMap[*queue.Room, *room](), wellKnown: newWellKnown(), proxyCheck: newProxyCheck()}
	g.relays.stopping, g.relays.stop = context.WithCancel(context.Background())
	g.guesses, _ = lru.New[queue.Address, *rate.Limiter](maxGuessers) // only a size of zero fails
	g.proxyLog = slog.NewLogLogger(g.Log.Handler(), slog.LevelDebug)
	g.warnings.Interval = time.Second
	g.jobs = &ticketapi.Tickets{Queue: g.Queue, Hub: g.Hub, View: notify.View{Claim: true, Render: ticketapi.Prefixed(config.GatePrefix + "v1")}}
	g.jobs.From = g.from
	g.own = g.ownRoutes()
	return g, g.Reload(cfg)
}

// Reload takes up the routes, the origin and the page of a config that has a gate. Visits carry on.
func (g *Gate) Reload(cfg *config.Config) (err error) {
	s := &site{Gate: cfg.Gate, table: route.NewTable(cfg.Gate.Routes), file: cfg, keys: httpx.NewKeyring(g.Key, cfg.APIKeys)}
	s.authTable = slices.DeleteFunc(slices.Clone(s.table), func(r *config.Route) bool { return len(r.Suffix) > 0 && r.Path == "/" })
	s.cors, s.pages = newCORS(cfg.AllowedOrigins), map[string]*page.Page{}
	for _, room := range slices.AppendSeq([]string{""}, maps.Keys(s.Pages)) {
		look := s.look(room)
		if look.Logo != nil {
			look.LogoURL = strings.TrimSuffix(logoPath+"?room="+room, "?room=")
		}
		if s.pages[room], err = page.New(look); err != nil {
			return fmt.Errorf("the waiting page: %w", err)
		}
	}
	s.transport = newTransport(s.OriginTimeout.Std())
	if s.Origin != "" {
		if s.origin, err = url.Parse(s.Origin); err != nil {
			return fmt.Errorf("the origin: %w", err)
		}
	}
	if old := g.site.Swap(s); old != nil {
		old.transport.CloseIdleConnections()
	}
	return nil
}

func (s *site) look(room string) page.Look { return cmp.Or(s.Pages[room], &s.Page).Look }

func (s *site) page(room string) *page.Page { return cmp.Or(s.pages[room], s.pages[""]) }

func (g *Gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch s := g.site.Load(); {
	case r.URL.Path == authPath:
		g.forwardAuth(w, r, s)
	case strings.HasPrefix(r.URL.Path, config.GatePrefix):
		w.Header()["Cache-Control"] = noStore
		if in := (request{Request: r, site: s, method: r.Method}); r.URL.Path == refusalPath || !in.writeCORS(w) {
			g.own.ServeHTTP(w, r)
		}
	case s.origin == nil && !g.isForJobs(r, s):
		httpx.WriteProblem(w, problem(http.StatusNotFound, "this gate has no origin; it serves only its job routes, and forward auth at "+authPath))
	default:
		g.proxy(w, r, s)
	}
}

// Run keeps the gate and Redis in step until ctx ends.
func (g *Gate) Run(ctx context.Context) error {
	ticker := time.NewTicker(visits.SyncEvery)
	defer ticker.Stop()
	for running := true; running; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			running = false // after one more round, to flush the last requests' updates
		}
		g.syncRooms(context.WithoutCancel(ctx))
		g.proxyCheck.review(g.Log, g.Catalog.Current().Nodes)
	}
	g.site.Load().transport.CloseIdleConnections()
	return nil
}

func (g *Gate) syncRooms(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var wg sync.WaitGroup
	for line, room := range g.rooms.All() {
		if current, _ := g.Queue.Room(line.Name); current != line {
			g.rooms.Delete(line)
			continue
		}
		wg.Go(func() { room.sync(ctx) })
	}
	wg.Wait()
}

func (g *Gate) from(in *http.Request) queue.Address {
	return (&request{Request: in, site: g.site.Load()}).from()
}

// warn logs something that any request may run into, and so only once in a while.
func (g *Gate) warn(message string, args ...any) {
	g.warnings.Do(func() { g.Log.Warn(message, args...) })
}

// room returns the gate's side of the room with the given name.
func (g *Gate) room(name string) (*room, error) {
	line, err := g.Queue.Room(name)
	if err != nil {
		return nil, err
	}
	r, _ := g.rooms.LoadOrCompute(line, func() (*room, bool) { return newRoom(g, line), false })
	return r, nil
}
