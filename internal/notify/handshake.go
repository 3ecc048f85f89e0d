package notify

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"admit/internal/httpx"
	"admit/internal/queue"
)

var (
	// ErrOrigin means that the page which opens a socket is of a site that may not.
	ErrOrigin = httpx.NewProblem(http.StatusForbidden, "Origin", "this origin is not in allowed_origins")
	// ErrHandshake means that a request for a socket is not a WebSocket handshake.
	ErrHandshake = httpx.NewProblem(http.StatusBadRequest, "Upgrade", "this route needs a WebSocket handshake, of version 13")
)

var upgrader = websocket.Upgrader{
	HandshakeTimeout: 10 * time.Second,
	ReadBufferSize:   128, // the least that holds a control frame
	WriteBufferPool:  new(sync.Pool),
	// ServeSocket checks the origin before it reads the ticket, and its caller writes the errors.
	CheckOrigin: func(*http.Request) bool { return true },
	Error:       func(http.ResponseWriter, *http.Request, int, error) {},
}

// View is how a ticket is shown to its holder. The zero value shows it as it is, and claims nothing.
type View struct {
	// Claim makes a read take up or renew an admitted visitor's slot, and hand over the pass.
	Claim bool
	// Render returns what to send as JSON. It may change the ticket. It outlives the request that
	// opened a socket, so it must not hold on to that.
	Render func(*queue.Ticket) any
}

// Of returns what to send for a ticket.
func (v View) Of(t *queue.Ticket) any {
	if v.Render == nil {
		return &t.Ticket
	}
	return v.Render(t)
}

// AllowsOrigin reports whether allowed_origins lists a site.
func (h *Hub) AllowsOrigin(origin string) bool {
	return slices.ContainsFunc(h.config.Load().AllowedOrigins, func(allowed string) bool {
		return allowed == "*" || strings.EqualFold(allowed, origin)
	})
}

func (h *Hub) acceptsOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	site, err := url.Parse(origin)
	return origin == "" || err == nil && strings.EqualFold(site.Host, r.Host) || h.AllowsOrigin(origin)
}

// ServeSocket upgrades a request and returns. The socket sends the ticket at once and whenever it
// reads differently, and closes after a final state. On an error, nothing has been written.
func (h *Hub) ServeSocket(w http.ResponseWriter, r *http.Request, room *queue.Room, use queue.Use, view View) error {
	if !websocket.IsWebSocketUpgrade(r) {
		return ErrHandshake
	}
	if !h.acceptsOrigin(r) {
		return ErrOrigin
	}
	s := &socket{hub: h, view: view, from: use.From, busy: true, pinged: time.Now()}
	s.room, s.id = room, use.Ticket
	s.wake, s.stop = func() { go s.refresh() }, func() { go s.goAway() }
	// Watching begins before the first read, so no change falls between them.
	if err := h.add(r.Context(), &s.watcher); err != nil {
		return err
	}
	first, err := room.ReadFrom(r.Context(), use, view.Claim)
	if err != nil {
		h.remove(&s.watcher)
		return err
	}
	h.sockets.Add(1) // before the client can know of it
	conn, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		h.remove(&s.watcher)
		h.sockets.Add(-1)
		if _, refused := errors.AsType[websocket.HandshakeError](err); refused {
			return ErrHandshake
		}
		return nil // the connection has been taken over, and is closed
	}
	s.mu.Lock()
	s.conn, s.timer = conn, time.AfterFunc(h.pace.maxPause, s.refresh)
	stopped := s.closing
	s.mu.Unlock()
	s.limitClient()
	// The handler must return, so that net/http lets go of its buffers and its grown stack.
	go s.listen()
	if stopped {
		s.sayGoodbye(websocket.CloseGoingAway)
	} else if s.tell(first, nil) {
		go s.catchUp()
	}
	return nil
}
