package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/gorilla/websocket"

	"admit/client"
	"admit/e2e/harness"
	"admit/internal/queue"
)

// crowd is the clients. Each joins, follows its ticket to the end and joins again.
type crowd struct {
	ctx                   context.Context
	fronts, gates, admins []string
	// schedules says that Redis keeps our time, so that a job can name one.
	schedules   bool
	callbackURL string
	// Nobody gives up before calmUntil, since no estimate can foresee that.
	calmUntil Time
	// surprise is told of an answer that no fault excuses.
	surprise func(...any)

	leaving, redisWasFull atomic.Bool
	clients               sync.WaitGroup
	joins                 atomic.Int64
	sockets               atomic.Int64 // open now
	mu                    sync.Mutex   // for each room's Tickets and Orders
}

// add keeps so many tickets of a room under way.
func (c *crowd) add(room *Room, size int) {
	for range size {
		c.clients.Go(func() {
			for !c.leaving.Load() && c.ctx.Err() == nil {
				if room.Gate {
					c.order(room, c.joins.Add(1))
				} else {
					c.visit(room, c.joins.Add(1))
				}
			}
		})
	}
}

// visit takes one ticket through. Its number decides what kind of client holds it.
func (c *crowd) visit(room *Room, n int64) {
	t := &Ticket{Join: Span{From: now()}, WantsCallback: n%3 == 0 || !room.Jobs && n%3 == 1}
	join := client.Join{}
	if t.WantsCallback {
		join.CallbackURL = c.callbackURL
	}
	if room.Jobs {
		join.Request = &client.Request{Body: fmt.Appendf(nil, `{"order": %d}`, n)}
	}
	if room.SubjectRate > 0 {
		if n%9 == 0 {
			join.Request.Path = refusedOnce
		}
		t.Subject = fmt.Sprint("tenant-", n%4)
		if join.Subject = t.Subject; n%7 < 2 && c.schedules {
			t.NotBefore = now() + time.Second
			join.NotBefore = began.Add(t.NotBefore)
		}
	}
	body, _ := json.Marshal(join)
	h := &holder{crowd: c, ticket: t}
	if !h.call(http.MethodPost, "/v1/rooms/"+room.Name+"/tickets", string(body),
		"Authorization", "Bearer "+harness.APIKey, "Idempotency-Key", fmt.Sprint(n)) {
		return
	}
	t.ID, t.Join.To = h.latest.ID, now()
	c.mu.Lock()
	room.Tickets = append(room.Tickets, t)
	c.mu.Unlock()

	if n%23 == 0 && now() > c.calmUntil {
		time.Sleep(h.pause())
		h.call(http.MethodDelete, h.latest.URL, "")
	}
	for c.ctx.Err() == nil && t.Vanished == 0 && (!h.latest.State.Final() || h.latest.State == client.Failed && room.SubjectRate > 0) {
		switch {
		case h.latest.State == client.Failed:
			if !h.replay(room) {
				return
			}
		case h.inside(room):
			t.Visit.From = t.last().To
			time.Sleep(100 * time.Millisecond)
			t.Visit.To = now()
			h.call(http.MethodDelete, h.latest.URL, "")
		case n%4 == 0 && h.listen(room):
		default:
			time.Sleep(h.pause())
			h.call(http.MethodGet, h.latest.URL, "")
		}
	}
	if n%5 == 0 { // a final state must stay
		h.call(http.MethodGet, h.latest.URL, "")
	}
}

func (c *crowd) anyFront() string { return c.fronts[rand.IntN(len(c.fronts))] }

// holder is a client with one ticket.
type holder struct {
	*crowd
	ticket *Ticket
	latest client.Ticket
}

// replay has a failed job run again, as an operator would. If no answer comes, its ticket tells whether it was.
// It returns false for a job that has given way in a full Redis, and so stays failed.
func (h *holder) replay(room *Room) (kept bool) {
	code := queue.CodeOf(uuid.MustParse(h.ticket.ID))
	url := fmt.Sprintf("%s/v1/rooms/%s/tickets/%v/retry?confirm=true", h.admins[rand.IntN(len(h.admins))], room.Name, code)
	reply, err := harness.Try(http.MethodPost, url, "", "Authorization", "Bearer "+harness.AdminToken)
	if err == nil && reply.Status == http.StatusNotFound {
		h.surprise(fmt.Sprintf("%s: %s", url, reply.Body))
	}
	time.Sleep(250 * time.Millisecond)
	h.call(http.MethodGet, h.latest.URL, "")
	if err == nil && strings.Contains(reply.Body, queue.ErrNotKept.Error()) && h.latest.State == client.Failed && h.redisWasFull.Load() {
		return false
	}
	h.ticket.Replayed, h.ticket.Sights = true, []Sight{h.ticket.last()}
	return true
}

func (h *holder) inside(room *Room) bool { return !room.Jobs && h.latest.State == client.Admitted }

func (h *holder) pause() time.Duration {
	if h.latest.State != client.Waiting {
		return 100 * time.Millisecond
	}
	return time.Duration(min(1, h.latest.PollAfterSeconds) * float64(time.Second))
}

// call repeats a request until admit gives a definite answer, and reports whether that was the ticket.
func (h *holder) call(method, path, body string, headers ...string) bool {
	for ; h.ctx.Err() == nil; time.Sleep(250 * time.Millisecond) {
		asked := now()
		reply, err := harness.Try(method, h.anyFront()+path, body, headers...)
		var shown client.Ticket
		switch {
		case err != nil, reply.Status == http.StatusServiceUnavailable:
			continue
		case reply.Status == http.StatusConflict:
		case reply.Status < 300 && json.Unmarshal([]byte(reply.Body), &shown) == nil:
			h.see(shown, asked)
			return true
		case reply.Status == http.StatusNotFound && method != http.MethodPost:
			h.ticket.Vanished = now()
		default:
			h.surprise(fmt.Sprintf("%s %s: %d %s", method, path, reply.Status, reply.Body))
		}
		break
	}
	return false
}

// listen follows the ticket over a WebSocket, and reports whether that led to its turn or its end.
func (h *holder) listen(room *Room) bool {
	asked := now()
	socket, _, err := websocket.DefaultDialer.DialContext(h.ctx, "ws"+strings.TrimPrefix(h.anyFront(), "http")+h.latest.URL+"/ws", nil)
	if err != nil {
		return false
	}
	defer socket.Close()
	defer context.AfterFunc(h.ctx, func() { socket.Close() })()
	h.sockets.Add(1)
	defer h.sockets.Add(-1)
	for !h.inside(room) && !h.latest.State.Final() {
		var shown client.Ticket
		if socket.ReadJSON(&shown) != nil {
			return false
		}
		h.see(shown, asked)
	}
	return true
}

func (h *holder) see(shown client.Ticket, asked Time) {
	sight := Sight{Span: Span{asked, now()}, State: shown.State, Reason: shown.Reason, Attempts: shown.Attempts}
	if bounds := shown.WaitRangeSeconds; len(bounds) == 2 {
		sight.Wait = &Span{Time(bounds[0] * float64(time.Second)), Time(bounds[1] * float64(time.Second))}
	}
	if shown.Error != nil {
		sight.OutcomeUnknown = shown.Error.OutcomeUnknown
	}
	if shown.Result != nil && shown.Result.Body != nil {
		sight.ResultBytes = len(*shown.Result.Body)
	}
	h.latest, h.ticket.Sights = shown, append(h.ticket.Sights, sight)
}
