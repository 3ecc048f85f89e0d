package budget

import (
	"context"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// Marks on the use of all connections, in percent.
const (
	// Past keepAliveCeiling, not counting those that linger, only connections of the highest ranks are kept alive.
	keepAliveCeiling = 75
	// No more may linger past lingerCeiling.
	lingerCeiling = 86
	// Past the high watermark, connections are evicted until the low one is reached.
	lowWatermark, highWatermark = 88, 92
	// New connections wait in the kernel's queue past acceptCeiling.
	acceptCeiling = 96
)

// Connections bounds the inbound connections of some servers, and what their requests take.
type Connections struct {
	scale
	// used is the weight of all, of which claimed have a rank and lingering do not need one.
	used, claimed, lingering atomic.Int64
	refused, evicted         atomic.Int64
	reclaiming, claimRefused atomic.Bool

	mu   sync.Mutex
	open map[*conn]struct{}
}

// NewConnections returns a bound of so many descriptors and bytes.
func NewConnections(files, memory int64) *Connections {
	return &Connections{scale: newScale(files, memory), open: map[*conn]struct{}{}}
}

// Capacity returns how many plain connections fit.
func (p *Connections) Capacity() int64 { return p.capacity / p.weigh(inboundMemory) }

// ConnectionStats is how a bound stands.
type ConnectionStats struct {
	// Used is the part of it that is taken, from 0 to 1.
	Used float64
	// Refused counts the claims that did not fit, and Evicted the connections that were closed to make space.
	Refused, Evicted int64
}

// Stats returns the counts.
func (p *Connections) Stats() ConnectionStats {
	return ConnectionStats{float64(p.used.Load()) / float64(p.capacity), p.refused.Load(), p.evicted.Load()}
}

// Serve is server.Serve within the bound. Where the server sets no deadline, an upload or an answer
// may fall behind by stall at most.
func (p *Connections) Serve(server *http.Server, tcp net.Listener, stall time.Duration) error {
	next := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.used.Load()-p.lingering.Load() > p.part(keepAliveCeiling) {
			w.Header()["Connection"] = []string{"close"}
		}
		next.ServeHTTP(w, r)
	})
	server.ConnContext = func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) }
	server.ConnState = func(c net.Conn, state http.ConnState) { c.(*conn).enter(state) }
	onSocket(tcp, deferAccept)
	return server.Serve(&listener{Listener: tcp, pool: p, stall: stall})
}

// KeepAlive lets the connection of a proxied request stay open past keepAliveCeiling.
func KeepAlive(w http.ResponseWriter) { delete(w.Header(), "Connection") }

type listener struct {
	net.Listener
	pool   *Connections
	stall  time.Duration
	closed atomic.Bool
}

func (l *listener) Accept() (net.Conn, error) {
	p := l.pool
	for p.used.Load() > p.part(acceptCeiling) && !l.closed.Load() {
		p.awaitSpace()
	}
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: accepted, pool: p, stall: l.stall}
	c.recount()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open[c] = struct{}{}
	return c, nil
}

func (l *listener) Close() error {
	l.closed.Store(true)
	return l.Listener.Close()
}

func (p *Connections) forget(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, c)
}
