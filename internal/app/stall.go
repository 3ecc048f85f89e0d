package app

import (
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	// stallTimeout is how long an upload or an answer at the gate may stand still.
	stallTimeout = 30 * time.Second
	// byteTime is the time that each byte of an upload earns, which makes 500 a second the slowest pace.
	byteTime = 2 * time.Millisecond
)

// conn is a connection that a doorkeeper has counted.
type conn struct {
	*net.TCPConn
	open   *atomic.Int64
	closed atomic.Bool
	// stall, unless zero, bounds each write that has no deadline of its own.
	stall       time.Duration
	hasDeadline atomic.Bool
}

func (c *conn) Close() error {
	if !c.closed.Swap(true) {
		c.open.Add(-1)
	}
	return c.TCPConn.Close()
}

func (c *conn) Write(p []byte) (int, error) {
	if c.stall > 0 && !c.hasDeadline.Load() {
		_ = c.TCPConn.SetWriteDeadline(time.Now().Add(c.stall)) // if it is closed, the write says so
	}
	return c.TCPConn.Write(p)
}

// ReadFrom hides the TCPConn's own, which would go round Write.
func (c *conn) ReadFrom(r io.Reader) (int64, error) { return io.Copy(struct{ io.Writer }{c}, r) }

func (c *conn) SetDeadline(t time.Time) error {
	c.hasDeadline.Store(!t.IsZero())
	return c.TCPConn.SetDeadline(t)
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.hasDeadline.Store(!t.IsZero())
	return c.TCPConn.SetWriteDeadline(t)
}

// withMovingBodies gives up on a request whose body stops or only drips.
func withMovingBodies(next http.Handler, stall time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 {
			body := &movingBody{ReadCloser: r.Body, control: http.NewResponseController(w), stall: stall, credit: stall}
			body.allow() // for net/http, which reads what the handler leaves
			r = new(*r)
			r.Body = body
		}
		next.ServeHTTP(w, r)
	})
}

// movingBody spends its credit while it waits for the client, and earns it back as bytes come.
type movingBody struct {
	io.ReadCloser
	control       *http.ResponseController
	stall, credit time.Duration
	ended         bool
}

func (b *movingBody) allow() { _ = b.control.SetReadDeadline(time.Now().Add(b.credit)) }

func (b *movingBody) Read(p []byte) (int, error) {
	if !b.ended { // from then on a deadline would end the request while its answer is awaited
		b.allow()
	}
	began := time.Now()
	n, err := b.ReadCloser.Read(p)
	b.credit, b.ended = min(b.stall, b.credit-time.Since(began)+time.Duration(n)*byteTime), err != nil
	return n, err
}
