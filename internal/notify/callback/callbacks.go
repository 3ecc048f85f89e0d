// Package callback tells the callback URL of a ticket of its changes, in signed webhooks.
package callback

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/vmihailenco/msgpack/v5"

	"admit/client"
	"admit/internal/config"
	"admit/internal/queue"
	"admit/internal/store"
	"admit/internal/tasks"
)

const (
	callbackQueue = "callbacks"
	callbackTask  = "admit:callback"
)

// Sender delivers events to tickets' callback URLs, at least once. Each is an asynq task.
// It is safe for concurrent use.
type Sender struct {
	queue     *queue.Queue
	signer    *Signer
	log       *slog.Logger
	tasks     *tasks.Queue
	transport atomic.Pointer[http.Transport]
	receivers *receivers
	timing    timing

	delivered, retried, failed, postponed atomic.Int64
}

// timing holds the timeouts and periods, which tests shorten.
type timing struct {
	// timeout bounds one attempt, and acquireTimeout the wait for a busy receiver's permit.
	timeout, acquireTimeout time.Duration
	// A callback is tried for retryFor, and listed as failed for keepFailed.
	retryFor, keepFailed time.Duration
	// trimEvery is how often a process looks for failed callbacks that are too old.
	trimEvery time.Duration
}

// delivery is a task's payload.
type delivery struct {
	ID     string       `msgpack:"id"`
	URL    string       `msgpack:"url"`
	Body   []byte       `msgpack:"body"`
	Room   string       `msgpack:"room"`
	Ticket uuid.UUID    `msgpack:"ticket"`
	State  client.State `msgpack:"state"`
	// Trace is the traceparent of the ticket's join.
	Trace string `msgpack:"trace,omitempty"`
	// Since is when the attempts began.
	Since time.Time `msgpack:"since"`
	// Resends counts the tasks that this one replaces.
	Resends int `msgpack:"copies"`
}

// Stats counts what one process has done with callbacks.
type Stats struct {
	// Each attempt ends as one of Delivered, Retried and Failed, which is for good.
	Delivered, Retried, Failed int64
	// Postponed counts the times that a callback was put off, unsent, because its receiver was busy.
	Postponed int64
	// Rescued counts the callbacks taken over from dead workers.
	Rescued int64
}

// Plus returns the sums of two processes' counts.
func (s Stats) Plus(o Stats) Stats {
	return Stats{s.Delivered + o.Delivered, s.Retried + o.Retried, s.Failed + o.Failed, s.Postponed + o.Postponed, s.Rescued + o.Rescued}
}

// NewSender returns a Sender that reaches public addresses only. signer may be nil unless Run is called.
func NewSender(st *store.Store, q *queue.Queue, signer *Signer, log *slog.Logger) *Sender {
	c := &Sender{
		queue: q, signer: signer, log: log,
		tasks: tasks.New(st, log).Queue(callbackQueue, callbackTask), receivers: newReceivers(),
		timing: timing{15 * time.Second, 5 * time.Second, 24 * time.Hour, 7 * 24 * time.Hour, time.Minute},
	}
	c.transport.Store(newTransport(nil))
	return c
}

// Configure applies callbacks.allow. Connections made under the old list are not used again.
func (c *Sender) Configure(cfg *config.Config) {
	c.transport.Swap(newTransport(cfg.Callbacks.Allow)).CloseIdleConnections()
}

// Stats returns the counts.
func (c *Sender) Stats() Stats {
	return Stats{c.delivered.Load(), c.retried.Load(), c.failed.Load(), c.postponed.Load(), c.tasks.Recovered()}
}

// Enqueue stores an event for delivery. Doing so again while it is undelivered changes nothing.
func (c *Sender) Enqueue(ctx context.Context, event *queue.Event) error {
	// The callback is sent even if the ticket has been deleted since.
	data := client.Ticket{ID: event.TicketID.String(), Room: event.Room.Name, State: event.State}
	switch t, err := event.Ticket(ctx); {
	case err == nil:
		data = t.Ticket
	case !errors.Is(err, queue.ErrNotFound):
		return err
	}
	data.Callback = nil // it would only ever say "pending"
	body, err := json.Marshal(client.Event{Type: eventType(event.State), Timestamp: event.Time.UTC(), Data: data})
	if err != nil {
		return err
	}
	return c.enqueue(ctx, &delivery{
		ID: event.ID, URL: event.URL, Body: body, Trace: event.Trace,
		Room: event.Room.Name, Ticket: event.TicketID, State: event.State, Since: c.queue.Now(),
	})
}

func (c *Sender) enqueue(ctx context.Context, cb *delivery) error {
	payload, err := msgpack.Marshal(cb)
	if err != nil {
		return err
	}
	return c.tasks.Enqueue(ctx, cb.taskID(), payload)
}

func decodeCallback(payload []byte) (*delivery, error) {
	var cb delivery
	if err := msgpack.Unmarshal(payload, &cb); err != nil {
		return nil, errors.New("the stored callback is unreadable")
	}
	return &cb, nil
}

// taskID is the same in every process that stores a given callback, or a given resend of it.
func (cb *delivery) taskID() string { return cb.ID + "." + strconv.Itoa(cb.Resends) }

func eventType(state client.State) string { return "ticket." + string(state) }
