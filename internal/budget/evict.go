package budget

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"syscall"
	"time"

	"admit/client"
)

const (
	// When connections run short, a client is evicted if it stalls for shortStall in the middle of its headers,
	// or for longStall before them, or during a request with a rank.
	shortStall, longStall = 50 * time.Millisecond, time.Second
	// closeFrameTimeout is the time that an evicted socket has to send its close frame.
	closeFrameTimeout = 50 * time.Millisecond
	spacePoll         = time.Millisecond
)

// Overloaded says why a request was refused for lack of budget.
const Overloaded = "this node is serving all that it can, so nothing was done; try again"

// refusal answers a request that no handler will see the whole of.
var refusal = func() []byte {
	const status = http.StatusServiceUnavailable
	body, _ := json.Marshal(client.Problem{ // this type always encodes
		Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: Overloaded, RetryAfterSeconds: 1,
	})
	return fmt.Appendf(nil, "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nConnection: close\r\nCache-Control: no-store\r\n"+
		"Content-Type: application/problem+json\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
}()

// tier orders evictions.
type tier int

const (
	leaving   tier = iota // it has been evicted, and is not closed yet
	lingering             // a socket or a long poll
	slow                  // it is idle, or waits for its client
	transient             // it is about to end by itself, or to get a rank
	keptAlive             // it is idle after a proxied request, whose rank is added to this
	exempt    = keptAlive + tier(len(ranks))
)

// candidate is a connection that can be evicted from the moment evictAt.
type candidate struct {
	conn    *conn
	tier    tier
	evictAt moment
	weights weights
}

// asCandidate says when, and in which order, the connection may be evicted. The caller holds mu.
func (c *conn) asCandidate() candidate {
	at := func(tier tier, evictAt moment) candidate { return candidate{c, tier, evictAt, c.counted} }
	ranked := c.counted.claimed > 0
	switch {
	case c.evicted:
		return at(leaving, 0)
	case c.end != nil:
		return at(lingering, 0)
	case c.phase == idle && c.reading > 0 && ranks[c.rank].proxied:
		return at(keptAlive+tier(c.rank), c.reading+shortStall)
	case ranked && c.rank == Inside:
		return at(exempt, 0)
	case c.reading > 0 && !ranked && c.headers > 0:
		return at(slow, c.reading-c.lag+shortStall)
	case c.reading > 0:
		return at(slow, c.reading-c.lag+longStall)
	case c.writing > 0:
		return at(slow, c.writing+longStall)
	case ranked:
		return at(exempt, 0)
	}
	return at(transient, math.MaxInt64)
}

func (p *Connections) awaitSpace() {
	p.reclaimSoon()
	time.Sleep(spacePoll)
}

// reclaimSoon has one goroutine evict connections, for no more than a quarter of its time.
func (p *Connections) reclaimSoon() {
	if p.reclaiming.Load() || p.reclaiming.Swap(true) {
		return
	}
	go func() {
		defer p.reclaiming.Store(false)
		began := now()
		p.reclaim()
		time.Sleep(max(2*spacePoll, min(3*(now()-began), shortStall)))
	}()
}

// reclaim evicts in order until the low watermark is reached. A candidate whose time has not come counts as freed,
// so slow clients cause the eviction only of other slow clients. A slow one that has a rank is also
// evicted if a claim of the rank Newcomer or higher has been refused.
func (p *Connections) reclaim() {
	excess, claimRefused := p.used.Load()-p.part(lowWatermark), p.claimRefused.Swap(false)
	if excess <= 0 && !claimRefused {
		return
	}
	for _, next := range p.candidates() {
		if next.tier != leaving && (excess > 0 || claimRefused && next.weights.claimed > 0) && next.evictAt <= now() {
			next.conn.evictIfStill(next)
		}
		excess -= next.weights.used
	}
}

func (p *Connections) candidates() (found []candidate) {
	p.mu.Lock()
	open := slices.AppendSeq(make([]*conn, 0, len(p.open)), maps.Keys(p.open))
	p.mu.Unlock()
	for _, c := range open {
		c.mu.Lock()
		if next := c.asCandidate(); next.tier != exempt {
			found = append(found, next)
		}
		c.mu.Unlock()
	}
	slices.SortFunc(found, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.tier, b.tier), cmp.Compare(a.evictAt, b.evictAt))
	})
	return found
}

// evictIfStill spares a connection that has moved on, or that has unread bytes.
func (c *conn) evictIfStill(seen candidate) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase != closed && c.asCandidate() == seen && (c.end != nil || c.reading == 0 || !c.hasUnread()) {
		c.evict()
	}
}

func (c *conn) hasUnread() bool {
	n := 0
	onSocket(c.Conn, func(fd int) { n, _, _ = syscall.Recvfrom(fd, make([]byte, 1), syscall.MSG_PEEK) })
	return n > 0
}

// onSocket makes a call on the descriptor, which does not block, beside any read or write that is waiting.
func onSocket(socket any, call func(fd int)) {
	if raw, err := socket.(syscall.Conn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { call(int(fd)) }) // it fails only if the connection is closed
	}
}

// evict is called with mu held.
func (c *conn) evict() {
	if c.evicted {
		return
	}
	c.evicted = true
	c.pool.evicted.Add(1)
	if c.end != nil {
		if c.end(); c.phase == hijacked {
			time.AfterFunc(closeFrameTimeout, func() { c.Close() })
		}
		return
	}
	if proxied := c.phase == serving && ranks[c.rank].proxied; c.phase != idle && !c.answering && !proxied {
		onSocket(c.Conn, func(fd int) {
			_, _ = syscall.Write(fd, refusal) // a client that has left needs no answer
			_ = syscall.Shutdown(fd, syscall.SHUT_WR)
		})
	}
	go c.Close() // which waits for the read to return
}
