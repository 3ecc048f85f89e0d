package client

import (
	"context"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// socketSilence is longer than admit ever leaves between two pings.
const socketSilence = 75 * time.Second

// settled reports whether there is nothing left to wait for.
func (t *Ticket) settled() bool { return t.State.Final() || t.Pass != "" }

// Wait follows a ticket until it is final or has a pass, and calls onNews, which may be nil, with
// each version. It uses a WebSocket, and polls whenever it has none. It outlasts any outage: it fails
// only when ctx ends or the ticket is gone, and then also returns the last version that it saw.
func (c *Client) Wait(ctx context.Context, t *Ticket, onNews func(*Ticket)) (*Ticket, error) {
	hear := func(news *Ticket) (settled bool) {
		if t = news; onNews != nil {
			onNews(t)
		}
		return t.settled()
	}
	var nextDial time.Time
	dialPauses := backoff.NewExponentialBackOff()
	for !t.settled() {
		if c.Dialer != nil && time.Now().After(nextDial) {
			c.listen(ctx, t, hear)
			nextDial = time.Now().Add(dialPauses.NextBackOff())
			continue
		}
		// A long poll tells of a turn at once, and of the position as often as admit advises.
		seconds := int(math.Ceil(min(max(t.PollAfterSeconds, 1), 30)))
		next := time.Now().Add(time.Duration(seconds) * time.Second)
		news, err := retryWithin(ctx, 0, sending[Ticket](ctx, c, call{method: http.MethodGet, path: t.path(), waitSeconds: seconds}))
		if err == nil && !hear(news) {
			err = sleep(ctx, time.Until(next)) // a full server answers at once
		}
		if err != nil {
			return t, err
		}
	}
	return t, nil
}

// listen passes on a socket's messages until hear is content or the socket fails. Why it failed does
// not matter, since a poll follows.
func (c *Client) listen(ctx context.Context, t *Ticket, hear func(*Ticket) bool) {
	conn, _, err := c.Dialer.DialContext(ctx, "ws"+strings.TrimPrefix(c.base, "http")+t.path()+"/ws", nil)
	if err != nil {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	alive := func() error { return conn.SetReadDeadline(time.Now().Add(socketSilence)) }
	pong := conn.PingHandler()
	conn.SetPingHandler(func(data string) error {
		_ = alive() // a broken connection fails the next read
		return pong(data)
	})
	conn.SetReadLimit(maxReply)
	for {
		var news Ticket
		if alive() != nil || conn.ReadJSON(&news) != nil || hear(&news) {
			return
		}
	}
}
