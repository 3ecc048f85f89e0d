package notify

import (
	"context"
	"encoding/json"
	"errors"
	"hash/maphash"
	"io"
	"math"
	"sync"
	"time"

	"github.com/gorilla/websocket"
	"golang.org/x/time/rate"

	"admit/internal/httpx"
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

var errChatter = errors.New("the client sends too much")

// socketPace is how long a socket waits for things.
type socketPace struct {
	// A ping goes with the first read after this long, and no two reads are further apart than maxPause.
	ping, maxPause time.Duration
	// silence and write are how long a client may take to answer a ping, and to take a message.
	silence, write time.Duration
	// farewell is how long a close frame may take each way.
	farewell time.Duration
}

var defaultPace = socketPace{15 * time.Second, 30 * time.Second, 75 * time.Second, 10 * time.Second, time.Second}

// socket is one WebSocket. While idle it has one small goroutine, which listens, and a timer.
type socket struct {
	watcher
	hub       *Hub
	view      View
	from      queue.Address
	conn      *websocket.Conn
	allowance *rate.Limiter

	mu    sync.Mutex
	timer *time.Timer
	// busy says that a goroutine is reading and sending. It alone uses the fields after closing.
	busy, again, closing bool

	told   uint64 // the gist of the last message
	pinged time.Time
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
	for s.tell(s.room.ReadFrom(context.Background(), queue.Use{Ticket: s.id, From: s.from}, s.view.Claim)) {
	}
}

// tell passes on the outcome of a read, and reports whether another is due at once.
func (s *socket) tell(t *queue.Ticket, err error) (again bool) {
	pause := min(s.note(t), s.hub.pace.maxPause)
	final := t != nil && t.State.Final()
	switch {
	case errors.Is(err, queue.ErrNotFound):
		s.close(CloseNotFound)
	case errors.Is(err, queue.ErrElsewhere):
		s.close(websocket.ClosePolicyViolation)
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
	if httpx.TimedOut(err) {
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
		text   [4]string
		counts [2]int
		wait   float64
		opens  int64
		flags  [3]bool
	}{
		[...]string{string(t.State), string(t.Reason), t.Message, t.Pass},
		[...]int{t.Position, t.Attempts}, wait, t.OpensAt.Unix(), [...]bool{t.Unlikely, t.Crowded, t.Challenge != nil},
	})
}

// limitClient bounds what the client may send, and how long it may stay silent.
func (s *socket) limitClient() {
	s.allowance = rate.NewLimiter(clientFrameRate, clientFrameBurst)
	pong := s.conn.PingHandler()
	s.conn.SetPingHandler(func(data string) error { return errors.Join(s.heard(data), pong(data)) })
	s.conn.SetPongHandler(s.heard)
	s.conn.SetReadLimit(maxClientMessage)
	_ = s.heard("") // a broken connection fails the first read
}

func (s *socket) heard(string) error {
	if !s.allowance.Allow() {
		return errChatter
	}
	return s.expect(s.hub.pace.silence, false)
}

// listen takes in pongs and the client's close. It is the one place where a socket ends.
// It does little itself, to keep its stack small.
func (s *socket) listen() {
	for {
		_, message, err := s.conn.NextReader()
		if err == nil {
			err = s.ignore(message)
		}
		if err != nil {
			s.end(err)
			return
		}
	}
}

func (s *socket) ignore(message io.Reader) error {
	_, err := io.Copy(io.Discard, message)
	return errors.Join(err, s.heard(""))
}

func (s *socket) end(cause error) {
	if s.markClosing() && (httpx.TimedOut(cause) || errors.Is(cause, errChatter) || errors.Is(cause, websocket.ErrReadLimit)) {
		s.hub.dropped.Add(1)
		s.sayGoodbye(websocket.ClosePolicyViolation)
	}
	s.timer.Stop()
	s.conn.Close()
	s.hub.remove(&s.watcher)
	s.hub.sockets.Add(-1)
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
