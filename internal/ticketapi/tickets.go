// Package ticketapi holds what the API and the gate both do with tickets over HTTP: guard a join,
// answer it, and serve the ticket to its holder.
package ticketapi

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"admit/client"
	"admit/internal/budget"
	"admit/internal/config"
	"admit/internal/httpx"
	"admit/internal/notify"
	"admit/internal/queue"
)

// Tickets serves a ticket to its holder. The ticket's id is the only credential.
type Tickets struct {
	Queue *queue.Queue
	Hub   *notify.Hub
	// View says whether a read claims a turn, and what is sent.
	View notify.View
	// Find returns the ticket that a request is about. If nil, the path values room and id name it.
	Find func(*http.Request) (*queue.Room, queue.Use, error)
	// From returns the address of whoever cancels a ticket or answers for it.
	From func(*http.Request) queue.Address
	// File returns this process's config, which has the secrets of challenges. Only Answer needs it.
	File func() *config.Config
}

// Mount adds Poll, Cancel and Socket under a path such as /v1/rooms/{room}/tickets/{id}.
func (ts *Tickets) Mount(mux *http.ServeMux, path string) {
	mux.Handle(path, httpx.Methods{http.MethodGet: ts.Poll, http.MethodDelete: ts.Cancel})
	mux.Handle(path+"/ws", httpx.Methods{http.MethodGet: ts.Socket})
}

// Prefixed returns a View's Render that sends a ticket with prefix in place of the /v1 of its URL.
func Prefixed(prefix string) func(*queue.Ticket) any {
	return func(t *queue.Ticket) any {
		t.URL = prefix + strings.TrimPrefix(t.URL, "/v1")
		return &t.Ticket
	}
}

func (ts *Tickets) find(r *http.Request) (*queue.Room, queue.Use, error) {
	if ts.Find != nil {
		return ts.Find(r)
	}
	room, err := ts.Queue.Room(r.PathValue("room"))
	if err != nil {
		return nil, queue.Use{}, err
	}
	id, err := uuid.Parse(r.PathValue("id"))
	if err != nil {
		return nil, queue.Use{}, queue.ErrNotFound
	}
	return room, queue.Use{Ticket: id}, nil
}

// claims is false for HEAD, which hands no pass over.
func (ts *Tickets) claims(r *http.Request) bool { return ts.View.Claim && r.Method != http.MethodHead }

// Joined sends the reply to a join, after a wait if the request prefers one. It is 202 if the
// ticket is in the line or the wait was not enough, and otherwise 200.
func (ts *Tickets) Joined(w http.ResponseWriter, r *http.Request, room *queue.Room, t *queue.Ticket) error {
	if t.Repeat {
		w.Header().Set("Idempotent-Replayed", "true")
	}
	t, waited, err := ts.await(w, r, room, t)
	if err != nil {
		return err
	}
	status := http.StatusOK
	if t.State == client.Waiting || waited && !notify.Settled(t) {
		status = http.StatusAccepted
		w.Header()["Retry-After"] = httpx.RetryAfter(t.PollAfterSeconds)
	}
	shown := ts.View.Of(t) // which may move the URL
	w.Header()["Location"] = []string{t.URL}
	httpx.WriteJSON(w, status, shown)
	return nil
}

// Poll sends the ticket, after a wait if the request prefers one.
func (ts *Tickets) Poll(w http.ResponseWriter, r *http.Request) error {
	room, use, err := ts.find(r)
	if err != nil {
		return err
	}
	if !budget.Claim(r.Context(), budget.FarPoll) && (room.IsFarBack(use.Ticket) || !budget.Claim(r.Context(), budget.Waiting)) {
		return httpx.ErrOverloaded
	}
	t, err := room.ReadFrom(r.Context(), use, ts.claims(r))
	if err == nil {
		t, _, err = ts.await(w, r, room, t)
	}
	if err != nil {
		return err
	}
	if bodies := budget.Current().Bodies; t.ResultSize > httpx.FreeBody {
		size := min(t.ResultSize, bodies.Size)
		if !bodies.TryAcquire(size) {
			return httpx.ErrOverloaded
		}
		defer bodies.Release(size)
	}
	httpx.WriteJSON(w, http.StatusOK, ts.View.Of(t))
	return nil
}

// await holds a reply for as long as the request prefers, or until the ticket is settled.
// It returns the ticket as it then stands, and whether a wait was asked for.
func (ts *Tickets) await(w http.ResponseWriter, r *http.Request, room *queue.Room, t *queue.Ticket) (*queue.Ticket, bool, error) {
	wait := httpx.PreferredWait(r.Header)
	if wait == 0 {
		return t, false, nil
	}
	// The server's own deadline is meant for replies that come at once. Without one, there is nothing to move.
	deadline := time.Now().Add(wait)
	_ = http.NewResponseController(w).SetWriteDeadline(deadline.Add(30 * time.Second))
	t, err := ts.Hub.Await(r.Context(), room, t, ts.claims(r), wait)
	if err == nil && (notify.Settled(t) || !time.Now().Before(deadline)) {
		w.Header().Set("Preference-Applied", "wait="+strconv.Itoa(int(wait.Seconds())))
	}
	return t, true, err
}

// Cancel gives up a place or ends a visit, and sends the ticket.
func (ts *Tickets) Cancel(w http.ResponseWriter, r *http.Request) error {
	room, use, err := ts.find(r)
	if err != nil {
		return err
	}
	t, err := room.EndFrom(r.Context(), queue.Use{Ticket: use.Ticket, From: ts.From(r)})
	if err != nil {
		return err
	}
	if t.State == client.Running {
		return httpx.NewProblem(http.StatusConflict, "", "the job is running, and can no longer be cancelled")
	}
	httpx.WriteJSON(w, http.StatusOK, ts.View.Of(t))
	return nil
}

// Socket sends the ticket and its changes over a WebSocket.
func (ts *Tickets) Socket(w http.ResponseWriter, r *http.Request) error {
	room, use, err := ts.find(r)
	if err != nil {
		return err
	}
	return ts.Hub.ServeSocket(w, r, room, use, ts.View)
}
