package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
)

// Submit asks a room for a ticket. It tries again while admit is away, under an idempotency key of
// its own making, so it never takes two. Without the API key that is not possible, and it tries once.
func (c *Client) Submit(ctx context.Context, room string, join Join) (*Ticket, error) {
	if c.key == "" {
		t, _, err := send[Ticket](ctx, c, joinCall(room, "", join))
		return t, err
	}
	return c.SubmitOnce(ctx, room, rand.Text(), join)
}

// SubmitOnce is Submit with the caller's idempotency key, such as an order number. Every call with
// the same room, subject and key gets the same ticket, for as long as the room keeps it.
func (c *Client) SubmitOnce(ctx context.Context, room, idempotencyKey string, join Join) (*Ticket, error) {
	if c.key == "" || idempotencyKey == "" {
		return nil, errors.New("admit: SubmitOnce needs both the API key and an idempotency key")
	}
	return retryWithin(ctx, c.retryLimit(), func() (*Ticket, error) { return c.join(ctx, room, idempotencyKey, join) })
}

// join tries once, in a batch if other joins are under way.
func (c *Client) join(ctx context.Context, room, idempotencyKey string, join Join) (*Ticket, error) {
	item := &BatchJoin{Join: join, IdempotencyKey: &idempotencyKey, Traceparent: join.Trace.Parent, Tracestate: join.Trace.State}
	alone := sending[BatchTicket](ctx, c, joinCall(room, idempotencyKey, join))
	t, err := c.joins.do(ctx, c, batchRoute{path: roomPath(room) + "/batch", timeout: callTimeout}, item, alone)
	if err == nil && t.Replayed && t.State.Final() { // a batch leaves the result out
		t, err = alone()
	}
	if err != nil {
		return nil, err
	}
	return &t.Ticket, nil
}

func joinCall(room, idempotencyKey string, join Join) call {
	return call{method: http.MethodPost, path: ticketsPath(room), body: join, idempotencyKey: idempotencyKey, trace: join.Trace}
}

func roomPath(room string) string { return "/v1/rooms/" + url.PathEscape(room) }

func ticketsPath(room string) string { return roomPath(room) + "/tickets" }

// path needs only Room and ID, which are all that a caller must store to come back to a ticket.
func (t *Ticket) path() string { return ticketsPath(t.Room) + "/" + url.PathEscape(t.ID) }

// Poll reads a ticket again. That keeps a visitor present, and renews an admitted one's slot and pass.
func (c *Client) Poll(ctx context.Context, t *Ticket) (*Ticket, error) {
	return retry[Ticket](ctx, c, call{method: http.MethodGet, path: t.path()})
}

// Cancel gives up a place, or ends a visit. For a running job the error is a Problem with status 409.
func (c *Client) Cancel(ctx context.Context, t *Ticket) (*Ticket, error) {
	return retry[Ticket](ctx, c, call{method: http.MethodDelete, path: t.path()})
}

// ErrTruncated means that a job is done, but its answer was longer than the room's upstream.max_result.
var ErrTruncated = errors.New("the answer is longer than upstream.max_result, so only its start was kept")

// JobError is a job that was accepted, and gave no whole result. Any part that came is in its Ticket.
type JobError struct {
	// Ticket is the last that was known of the job. Unless it is final, the job may still run.
	Ticket *Ticket
	// Err is what ended the wait if the ticket is not final, or ErrTruncated.
	Err error
}

func (e *JobError) Error() string {
	switch {
	case errors.Is(e.Err, ErrTruncated):
		return "admit: the job is done, but " + e.Err.Error()
	case e.Err != nil:
		return "admit: waiting for a job: " + e.Err.Error()
	case e.Ticket.Error != nil:
		return fmt.Sprintf("admit: the job ended as %s: %s", e.Ticket.State, e.Ticket.Error.Message)
	}
	return fmt.Sprintf("admit: the job ended as %s, with no result", e.Ticket.State)
}

func (e *JobError) Unwrap() error { return e.Err }

// Do submits a job and waits for the upstream's answer. Once the job is accepted, any error is a
// *JobError. Ending ctx ends the wait, and not the job.
func (c *Client) Do(ctx context.Context, room string, join Join) (*Result, error) {
	t, err := c.Submit(ctx, room, join)
	if err != nil {
		return nil, err
	}
	if t, err = c.Wait(ctx, t, nil); err != nil {
		return nil, &JobError{t, err}
	}
	return t.Answer()
}

// Answer returns the upstream's whole answer to a job that has ended, or else a *JobError.
func (t *Ticket) Answer() (*Result, error) {
	switch {
	case t.State != Done || t.Result == nil:
		return nil, &JobError{Ticket: t}
	case t.Result.Truncated:
		return nil, &JobError{t, ErrTruncated}
	}
	return t.Result, nil
}

// Bytes returns the body, in whichever form it came.
func (r *Result) Bytes() []byte {
	if r.Body != nil {
		return []byte(*r.Body)
	}
	return r.BodyBase64
}
