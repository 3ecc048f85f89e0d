package budget

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Rank is what a request is, in the order of giving way. Sockets and long polls come before all of these.
type Rank int

// The ranks.
const (
	unranked Rank = iota // it ends at once, as a health check does
	Held                 // it waits in a job room's line
	Job                  // it asks to be proxied to a job room's upstream
	FarPoll              // it polls a ticket that is far back
	Newcomer             // it joins a line
	Waiting              // it has a place, and perhaps its turn
	Turn                 // it was held, and has its turn
	Bypass               // it goes to the origin without a pass
	Inside               // it goes to the origin with one
)

// A request is refused if all that have a rank would then take more than its ceiling, in percent.
// What is left above the highest keeps new requests being read.
var ranks = [...]struct {
	ceiling int64
	proxied bool
}{
	Held: {60, false}, Job: {60, true}, FarPoll: {64, false}, Newcomer: {68, false}, Waiting: {74, false},
	Turn: {80, true}, Bypass: {80, true}, Inside: {86, true},
}

// claimTimeout is how long a proxied request waits for evictions to free its second descriptor.
const claimTimeout = 2 * time.Second

type connKey struct{}

// Claim gives the request of ctx a rank, until it ends or claims another. It reports false if that does
// not fit. A request that did not come through [Connections.Serve] is not counted.
func Claim(ctx context.Context, rank Rank) bool {
	c, counted := ctx.Value(connKey{}).(*conn)
	return !counted || c.claim(rank)
}

// Linger lets the request of ctx stay open, as a socket or a long poll, until its connection is needed.
// Then end is called, which must not block. It reports false if it does not fit.
func Linger(ctx context.Context, end func()) bool {
	c, counted := ctx.Value(connKey{}).(*conn)
	return !counted || c.linger(end)
}

func (c *conn) claim(rank Rank) bool {
	p := c.pool
	fits := func() (within, atOnce bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		before := c.rank
		c.rank = rank
		c.recount()
		within = p.claimed.Load() <= p.part(ranks[rank].ceiling)
		if atOnce = within && (!ranks[rank].proxied || p.used.Load() <= p.capacity); !atOnce {
			c.rank = before
			c.recount()
		}
		return within, atOnce
	}
	within, atOnce := fits()
	for deadline := claimTimeout; within && !atOnce && deadline > 0; deadline -= spacePoll {
		p.awaitSpace()
		within, atOnce = fits()
	}
	if !atOnce {
		if p.refused.Add(1); rank >= Newcomer {
			p.claimRefused.Store(true)
			p.reclaimSoon()
		}
	}
	return atOnce
}

func (c *conn) linger(end func()) bool {
	if c.pool.used.Load() > c.pool.part(lingerCeiling) {
		c.pool.refused.Add(1)
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.end = end
	c.recount()
	return true
}

var shortages = []error{syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM}

// IsShortage reports whether a connection could not be made for want of something on this machine.
func IsShortage(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	// A failed lookup keeps only the text of its cause.
	return ok && failure.Op == "dial" && slices.ContainsFunc(shortages, func(cause error) bool { return strings.HasSuffix(failure.Error(), cause.Error()) })
}
