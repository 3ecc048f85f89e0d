package notify

import (
	"context"
	"encoding/json"
	"errors"
	"hash/maphash"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/gorilla/websocket"
	"golang.org/x/time/rate"

	"admit/internal/queue"
)

// A client has nothing to say, so what it may send is only enough for a keepalive of its own.
const (
	maxClientMessage = 512
	clientFrameRate  = 10
	clientFrameBurst = 50
)

// CloseNotFound is the close code of a socket whose ticket has been forgotten.
const CloseNotFound = 4404

var (
	// ErrOrigin means that the page which opens a socket is of a site that may not.
	ErrOrigin = errors.New("this origin is not in allowed_origins")
	// ErrHandshake means that a request for a socket is not a WebSocket handshake.
	ErrHandshake = errors.New("this route needs a WebSocket handshake, of version 13")

	errChatter = errors.New("the client sends too much")
)

// socketPace is how long a socket waits for things.
type socketPace struct {
	// A ping goes with the first read after this long, and no two reads are further apart than longestPause.
	ping, longestPause time.Duration
	// silence and write are how long a client may take to answer a ping, and to take a message.
	silence, write time.Duration
	// farewell is how long a close frame may take each way.
	farewell time.Duration
}

var defaultPace = socketPace{15 * time.Second, 30 * time.Second, 75 * time.Second, 10 * time.Second, time.Second}

var upgrader = websocket.Upgrader{
	HandshakeTimeout: 10 * time.Second,
	ReadBufferSize:   256,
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

// socket is one WebSocket. While idle it has one small goroutine, which listens, and a timer.
type socket struct {
	watcher
	hub  *Hub
	view View
	conn *websocket.Conn

	mu    sync.Mutex
	timer *time.Timer
	// busy says that a goroutine is reading and sending. It alone uses the fields after closing.
	busy, again, closing bool

	told   uint64 // the gist of the last message
	pinged time.Time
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
func (h *Hub) ServeSocket(w http.ResponseWriter, r *http.Request, room *queue.Room, id uuid.UUID, view View) error {
	if !websocket.IsWebSocketUpgrade(r) {
		return ErrHandshake
	}
	if !h.acceptsOrigin(r) {
		return ErrOrigin
	}
	s := &socket{hub: h, view: view, busy: true, pinged: time.Now()}
	s.room, s.id = room, id
	s.wake, s.stop = func() { go s.refresh() }, func() { go s.goAway() }
	// Watching begins before the first read, so no change falls between them.
	if err := h.add(&s.watcher); err != nil {
		return err
	}
	first, err := room.Read(r.Context(), id, view.Claim)
	if err != nil {
		h.remove(&s.watcher)
		return err
	}
	conn, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		h.remove(&s.watcher)
		if _, refused := errors.AsType[websocket.HandshakeError](err); refused {
			return ErrHandshake
		}
		return nil // the connection has been taken over, and is closed
	}
	h.sockets.Add(1)
	s.mu.Lock()
	s.conn, s.timer = conn, time.AfterFunc(h.pace.longestPause, s.refresh)
	stopped := s.closing
	s.mu.Unlock()
	// The handler must return, so that net/http lets go of its buffers and its grown stack.
	go s.listen()
	if stopped {
		s.sayGoodbye(websocket.CloseGoingAway)
	} else if s.tell(first, nil) {
		go s.catchUp()
	}
	return nil
}

// refresh reads the ticket and tells the client, or has the goroutine that is at it go once more.
func (s *socket) refresh() {
	s.mu.Lock()
	idle := !s.busy && !s.closing
	s.busy, s.again = true, !idle
	s.mu.Unlock()
	if idle {
		s.catchUp()
	}
}

func (s *socket) catchUp() {
	for s.tell(s.room.Read(context.Background(), s.id, s.view.Claim)) {
	}
}

// tell passes on the outcome of a read, and reports whether another is due at once.
func (s *socket) tell(t *queue.Ticket, err error) (again bool) {
	pause := min(s.note(t), s.hub.pace.longestPause)
	final := t != nil && t.State.Final()
	switch {
	case errors.Is(err, queue.ErrNotFound):
		s.close(CloseNotFound)
	case !s.send(t):
		s.conn.Close()
		return false
	case final:
		s.close(websocket.CloseNormalClosure)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing {
		return false
	}
	s.timer.Reset(pause)
	s.busy, s.again = s.again, false
	return s.busy
}

// send writes the ticket if it is news, and a ping if one is due. It reports whether the socket still works.
func (s *socket) send(t *queue.Ticket) bool {
	var err error
	now := time.Now()
	deadline := now.Add(s.hub.pace.write)
	if t != nil && gist(t) != s.told {
		s.told = gist(t)
		var message []byte
		if message, err = json.Marshal(s.view.Of(t)); err == nil {
			_ = s.conn.SetWriteDeadline(deadline) // only stores the time
			err = s.conn.WriteMessage(websocket.TextMessage, message)
		}
	}
	if err == nil && now.Sub(s.pinged) >= s.hub.pace.ping {
		s.pinged = now
		err = s.conn.WriteControl(websocket.PingMessage, nil, deadline)
	}
	if timedOut(err) {
		s.hub.dropped.Add(1)
	}
	return err == nil || errors.Is(err, websocket.ErrCloseSent)
}

var gistSeed = maphash.MakeSeed()

// gist sums up a ticket, but for the jitter and fractions of a second that differ on every read.
func gist(t *queue.Ticket) uint64 {
	wait := -1.0
	if t.WaitSeconds != nil {
		wait = math.Round(*t.WaitSeconds)
	}
	return maphash.Comparable(gistSeed, struct {
		text     [4]string
		counts   [2]int
		wait     float64
		opens    int64
		unlikely bool
	}{
		[...]string{string(t.State), string(t.Reason), t.Message, t.Pass},
		[...]int{t.Position, t.Attempts}, wait, t.OpensAt.Unix(), t.Unlikely,
	})
}

// listen takes in pongs and the client's close. It is the one place where a socket ends.
func (s *socket) listen() {
	allowance := rate.NewLimiter(clientFrameRate, clientFrameBurst)
	heard := func(string) error {
		if !allowance.Allow() {
			return errChatter
		}
		return s.expect(s.hub.pace.silence, false)
	}
	pong := s.conn.PingHandler()
	s.conn.SetPingHandler(func(data string) error { return errors.Join(heard(data), pong(data)) })
	s.conn.SetPongHandler(heard)
	s.conn.SetReadLimit(maxClientMessage)
	err := heard("")
	for err == nil {
		var message io.Reader
		if _, message, err = s.conn.NextReader(); err == nil {
			_, err = io.Copy(io.Discard, message)
			err = errors.Join(err, heard(""))
		}
	}
	s.end(err)
}

func (s *socket) end(cause error) {
	if s.markClosing() && (timedOut(cause) || errors.Is(cause, errChatter) || errors.Is(cause, websocket.ErrReadLimit)) {
		s.hub.dropped.Add(1)
		s.sayGoodbye(websocket.ClosePolicyViolation)
	}
	s.timer.Stop()
	s.conn.Close()
	s.hub.sockets.Add(-1)
	s.hub.remove(&s.watcher)
}

// expect sets how long the client may stay silent. Once the socket is closing, only a farewell moves that.
func (s *socket) expect(within time.Duration, farewell bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing && !farewell {
		return nil
	}
	return s.conn.NetConn().SetReadDeadline(time.Now().Add(within))
}

// markClosing reports whether the caller is the first to close a socket that has been opened.
func (s *socket) markClosing() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := !s.closing
	s.closing = true
	return first && s.conn != nil
}

func (s *socket) goAway() { s.close(websocket.CloseGoingAway) }

func (s *socket) close(code int) {
	if s.markClosing() {
		s.sayGoodbye(code)
	}
}

// sayGoodbye sends a close frame, and leaves the listener a moment to hear the client's. To hang
// up at once could reset the connection and lose the last message.
func (s *socket) sayGoodbye(code int) {
	farewell := s.hub.pace.farewell
	_ = s.conn.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(code, ""), time.Now().Add(farewell))
	_ = s.expect(farewell, true)
}

func timedOut(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}
