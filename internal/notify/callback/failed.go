package callback

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"time"

	"admit/client"
	"admit/internal/httpx"
	"admit/internal/queue"
	"admit/internal/tasks"
)

// ErrNotFound means that no failed callback has the id.
var ErrNotFound = httpx.NewProblem(http.StatusNotFound, "", "no failed callback has this id")

// Failed is a callback that was given up, as an operator sees it: without the ticket's id or the whole URL.
type Failed struct {
	// ID is what Resend takes.
	ID     string     `json:"id"`
	Room   string     `json:"room"`
	Ticket queue.Code `json:"ticket"`
	Type   string     `json:"type"`
	// Host is the receiver's.
	Host      string    `json:"host"`
	Attempts  int       `json:"attempts"`
	LastError string    `json:"last_error"`
	FailedAt  time.Time `json:"failed_at"`
}

// Backlog counts the callbacks of all processes.
type Backlog struct {
	// Undelivered are being sent or wait to be. Failed are listed as given up.
	Undelivered, Failed int
}

// Backlog returns the counts.
func (c *Sender) Backlog(ctx context.Context) (b Backlog, err error) {
	b.Undelivered, b.Failed, err = c.tasks.Count(ctx)
	return b, err
}

// Failed returns up to count failed callbacks, newest first. They are kept for a week, and 10,000 at most.
func (c *Sender) Failed(ctx context.Context, count int) ([]Failed, error) {
	failed := []Failed{}
	backlog, err := c.Backlog(ctx)
	if err != nil || count < 1 {
		return failed, err
	}
	// The archive lists the oldest first.
	for page := (backlog.Failed + count - 1) / count; page > 0 && len(failed) < count; page-- {
		archived, err := c.tasks.Archive(page, count)
		if err != nil {
			return nil, err
		}
		for _, task := range slices.Backward(archived) {
			failed = append(failed, describeFailed(task))
		}
	}
	return failed[:min(count, len(failed))], nil
}

func describeFailed(task tasks.Archived) Failed {
	failed := Failed{ID: task.ID, Attempts: task.Failures + 1, LastError: task.Error, FailedAt: task.At}
	if cb, err := decodeCallback(task.Payload); err == nil {
		failed.Room, failed.Ticket, failed.Type = cb.Room, queue.CodeOf(cb.Ticket), eventType(cb.State)
		if target, err := url.Parse(cb.URL); err == nil {
			failed.Host = target.Host
		}
	}
	return failed
}

// Resend gives a failed callback another day of attempts, under the same webhook-id.
func (c *Sender) Resend(ctx context.Context, id string) error {
	task, err := c.tasks.FindArchived(id)
	if err != nil {
		return err
	}
	if task == nil {
		return ErrNotFound
	}
	cb, err := decodeCallback(task.Payload)
	if err != nil {
		return err
	}
	cb.Since = c.queue.Now()
	cb.Resends++
	c.recordProgress(ctx, cb, client.Callback{State: "pending"})
	if err := c.enqueue(ctx, cb); err != nil {
		return err
	}
	return c.tasks.Delete(ctx, id)
}

// trimFailed deletes the failed callbacks that are too old. asynq would keep them until the next one fails.
func (c *Sender) trimFailed(ctx context.Context) error {
	for {
		oldest, err := c.tasks.Archive(1, 20)
		if err != nil || len(oldest) == 0 {
			return err
		}
		for _, task := range oldest {
			if time.Since(task.At) < c.timing.keepFailed {
				return nil
			}
			if err := c.tasks.Delete(ctx, task.ID); err != nil {
				return err
			}
		}
	}
}
