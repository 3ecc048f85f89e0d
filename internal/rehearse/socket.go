package rehearse

import (
	"context"
	"net/http"
	"time"

	"github.com/gorilla/websocket"

	"admit/client"
)

// takeSocket reports whether there is a connection to spare for one more WebSocket.
func (c *crowd) takeSocket() bool {
	select {
	case c.sockets <- struct{}{}:
		return true
	default:
		return false
	}
}

// listen follows a ticket over a WebSocket, as the waiting page does. It goes back to polling once there is
// something to do: the turn has come, the person gives up or falls asleep, or the socket has failed.
func (c *crowd) listen(ctx context.Context, p *person) error {
	err := c.readSocket(ctx, p)
	p.socket = false
	c.count(func(t *tally) {
		if t.Sockets++; err != nil && ctx.Err() == nil {
			t.SocketsLost++
		}
	})
	c.after(0, c.near, p, c.poll)
	<-c.sockets
	return nil
}

func (c *crowd) readSocket(ctx context.Context, p *person) error {
	request, err := c.request(ctx, p, http.MethodGet, p.url, nil)
	if err != nil {
		return err
	}
	request.URL.Scheme = "ws"
	conn, _, err := (&websocket.Dialer{ReadBufferSize: 512, WriteBufferSize: 256}).DialContext(ctx, request.URL.JoinPath("ws").String(), request.Header) //nolint:bodyclose // gorilla closes it
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	for {
		var t client.Ticket
		_ = conn.SetReadDeadline(p.quits) // a broken connection fails the read
		err := conn.ReadJSON(&t)
		p.asked = time.Now() // an open socket proves presence
		switch {
		case !p.quits.IsZero() && !p.asked.Before(p.quits):
			return nil
		case err != nil || t.State != client.Waiting:
			return err
		}
		c.noteEstimate(p, &t)
	}
}
