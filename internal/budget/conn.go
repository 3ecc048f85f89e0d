package budget

import (
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// freeHeaders is how much of a request's headers is within inboundMemory.
	freeHeaders = 4 << 10
	// usualHeaders is how much of them is read even when the budget is used up.
	usualHeaders = 16 << 10
	// byteTime is how long each byte of an upload may take, which makes 500 a second the slowest rate.
	byteTime = 2 * time.Millisecond
)

// phase is how far a connection's request has got.
type phase int

const (
	readingHeaders phase = iota // its headers are awaited
	serving
	idle // it has been answered, and there is no other yet
	hijacked
	closed
)

// weights is a connection's part in the sums of its pool.
type weights struct{ used, claimed, lingering int64 }

// conn is a connection that counts what it takes, and how long its client keeps it waiting.
type conn struct {
	net.Conn
	pool  *Connections
	stall time.Duration

	mu    sync.Mutex
	phase phase
	// rank is that of the last request while the connection is idle.
	rank    Rank
	end     func() // set while it lingers
	headers int64
	counted weights
	// reading and writing are when a call began that has yet to return, and otherwise zero.
	reading, writing moment
	// lag is how long this request's reads have waited for the client, less byteTime for each byte.
	lag                               time.Duration
	answering, evicted                bool
	hasReadDeadline, hasWriteDeadline bool
}

// moment is a time on the monotonic clock alone, which is cheaper to read.
type moment = time.Duration

var epoch = time.Now()

func now() moment { return time.Since(epoch) }

// recount brings the pool's sums up to date. The caller holds mu.
func (c *conn) recount() {
	p := c.pool
	var w weights
	if c.phase != closed {
		w.used = p.weigh(inboundMemory + copies*max(0, c.headers-freeHeaders))
	}
	switch {
	case c.end != nil:
		w.lingering = w.used
	case c.rank != unranked && (c.phase == serving || c.phase == hijacked):
		if ranks[c.rank].proxied {
			w.used += p.weigh(outboundMemory)
		}
		w.claimed = w.used
	}
	if w == c.counted {
		return
	}
	p.claimed.Add(w.claimed - c.counted.claimed)
	p.lingering.Add(w.lingering - c.counted.lingering)
	if p.used.Add(w.used-c.counted.used) > p.part(highWatermark) {
		p.reclaimSoon()
	}
	c.counted = w
}

func (c *conn) enter(state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.phase == closed:
	case state == http.StateActive:
		c.phase, c.rank = serving, unranked
	case state == http.StateHijacked:
		c.phase = hijacked
	case state == http.StateIdle:
		c.phase, c.headers, c.answering = idle, 0, false
		c.end, c.evicted = nil, c.evicted && c.end == nil // a long poll gives way by ending
	}
	c.lag = 0
	c.recount()
}

// Read has a small frame, since an idle socket's goroutine waits in it and must not outgrow its first stack.
func (c *conn) Read(b []byte) (int, error) {
	// net/http reads one byte to notice a client who hangs up. That waits for the handler, not the client.
	if len(b) == 1 || !c.beginRead() {
		return c.Conn.Read(b)
	}
	return c.endRead(c.Conn.Read(b))
}

// beginRead reports whether the read waits for a part of a request.
func (c *conn) beginRead() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase >= hijacked {
		return false
	}
	c.reading = now()
	if c.phase == serving && !c.hasReadDeadline {
		_ = c.Conn.SetReadDeadline(epoch.Add(c.reading + c.stall - c.lag)) // if it is closed, the read says so
	}
	return true
}

func (c *conn) endRead(n int, err error) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	began := c.reading
	c.reading = 0
	switch c.phase {
	case serving:
		c.lag = max(0, c.lag+now()-began-time.Duration(n)*byteTime)
	case readingHeaders, idle:
		if c.headers > 0 {
			c.lag += now() - began
		}
		if c.phase, c.headers = readingHeaders, c.headers+int64(n); c.headers > freeHeaders {
			c.recount()
		}
		if c.headers > usualHeaders && c.pool.used.Load() > c.pool.part(lowWatermark) {
			c.evict()
		}
	}
	if c.evicted && c.end == nil {
		return 0, &net.OpError{Op: "read", Err: net.ErrClosed} // which net/http does not answer
	}
	return n, err
}

func (c *conn) Write(b []byte) (int, error) {
	c.mu.Lock()
	c.writing, c.answering = now(), true
	if !c.hasWriteDeadline {
		_ = c.Conn.SetWriteDeadline(epoch.Add(c.writing + c.stall)) // if it is closed, the write says so
	}
	c.mu.Unlock()

	n, err := c.Conn.Write(b)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.writing = 0
	return n, err
}

// CloseWrite is how net/http keeps an answer from being lost to a reset.
func (c *conn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

func (c *conn) Close() error {
	err := c.Conn.Close()
	c.pool.forget(c)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.phase = closed
	c.recount()
	return err
}

func (c *conn) SetDeadline(t time.Time) error {
	_ = c.SetReadDeadline(t) // both fail alike
	return c.SetWriteDeadline(t)
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hasReadDeadline = !t.IsZero()
	return c.Conn.SetReadDeadline(t)
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hasWriteDeadline = !t.IsZero()
	return c.Conn.SetWriteDeadline(t)
}
