package queue

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/google/uuid"

	"admit/client"
)

// Event is a change of state that a ticket's callback_url is owed.
type Event struct {
	// ID is the same each time that the event is offered, and gives nothing of the ticket's id away.
	ID   string
	URL  string
	Time time.Time
	// State is the state that the ticket entered.
	State    client.State
	Room     *Room
	TicketID uuid.UUID
	// Trace is the traceparent of the ticket's join, if it had one.
	Trace string

	view view
}

type eventReply struct {
	ID     rawID        `msgpack:"id"`
	State  client.State `msgpack:"event"`
	URL    string       `msgpack:"url"`
	Trace  string       `msgpack:"trace"`
	Joined millis       `msgpack:"joined"`
	View   view         `msgpack:"view"`
}

// delivery is client.Callback as the scripts hold it.
type delivery struct {
	State     string `msgpack:"state"`
	Attempts  int    `msgpack:"attempts"`
	LastError string `msgpack:"last_error"`
}

type reportCall struct {
	Report   string       `msgpack:"report"`
	ID       rawID        `msgpack:"id"`
	Event    client.State `msgpack:"event"`
	Callback *delivery    `msgpack:"callback"`
	Node     string       `msgpack:"node"`
	Stock    *int         `msgpack:"stock"`
	ByOrigin bool         `msgpack:"by_origin"`
	Visit    string       `msgpack:"visit"`
	Units    int          `msgpack:"units"`
	Calls    int          `msgpack:"calls"`
	Errors   int          `msgpack:"errors"`
	Latency  millis       `msgpack:"latency"`
}

type reportReply struct {
	OK bool `msgpack:"ok"`
}

func (r *Room) event(reply eventReply) *Event {
	sum := sha256.Sum256(pack([]any{reply.ID, reply.Joined, reply.State}))
	at := reply.View.Due
	if reply.State == client.Admitted {
		at = reply.View.Turn
	}
	return &Event{
		ID: "msg_" + hex.EncodeToString(sum[:16]), URL: reply.URL, Trace: reply.Trace, Time: r.outside(at.time()),
		State: reply.State, Room: r, TicketID: reply.ID.uuid(), view: reply.View,
	}
}

// ResultSize is how many bytes of a result its ticket has.
func (e *Event) ResultSize() int64 { return e.view.Stored }

// Ticket returns the ticket as the event shows it. It has a pass only if the visit is still on.
func (e *Event) Ticket(ctx context.Context) (*Ticket, error) {
	t, err := e.Room.ticket(ctx, e.TicketID, &e.view, true)
	if err != nil {
		return nil, err
	}
	t.State = e.State
	return t, nil
}

// Confirm says that the event is stored elsewhere now, and need not be offered again.
func (e *Event) Confirm(ctx context.Context) error {
	return e.Room.report(ctx, reportCall{Report: "relayed", ID: toRaw(e.TicketID), Event: e.State})
}

// NoteDelivery shows on a ticket how the callback for one of its states is getting on.
func (r *Room) NoteDelivery(ctx context.Context, id uuid.UUID, event client.State, progress client.Callback) error {
	return r.report(ctx, reportCall{Report: "delivery", ID: toRaw(id), Event: event, Callback: (*delivery)(&progress)})
}

func (r *Room) report(ctx context.Context, call reportCall) error {
	_, err := r.reports.Do(ctx, call)
	return err
}
