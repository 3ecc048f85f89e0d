package callback

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"admit/client"
	"admit/internal/loop"
	"admit/internal/queue"
	"admit/internal/tasks"
)

const (
	// poll is how often a process looks for the callbacks that another has left.
	poll = time.Second
	// shutdownGrace is how long attempts under way may take once the process is stopping.
	shutdownGrace = 3 * time.Second
)

// retryPauses are the pauses after each failed attempt. The last one repeats.
var retryPauses = [...]time.Duration{
	time.Second, 3 * time.Second, 10 * time.Second, 30 * time.Second, 2 * time.Minute,
	10 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour, 4 * time.Hour,
}

// Run delivers callbacks until ctx ends. Those that it has not finished are left for another process.
func (c *Sender) Run(ctx context.Context) error {
	if c.signer == nil {
		return errors.New("callbacks cannot be delivered without a callback secret")
	}
	defer func() { c.transport.Load().CloseIdleConnections() }()
	group, ctx := errgroup.WithContext(ctx)
	abort, cutShort := context.WithCancel(context.WithoutCancel(ctx))
	defer cutShort()
	context.AfterFunc(ctx, func() { time.AfterFunc(shutdownGrace, cutShort) })

	group.Go(func() error {
		return c.tasks.Serve(ctx, tasks.Server{Concurrency: maxInFlight, Poll: poll, Handle: func(task tasks.Task) error {
			cb, err := decodeCallback(task.Payload)
			if err != nil {
				return tasks.GiveUp(err.Error())
			}
			return c.deliver(abort, cb, task.Failures)
		}})
	})
	for loop.Sleep(ctx, c.timing.trimEvery) {
		if err := c.trimFailed(ctx); err != nil {
			c.log.Debug("old failed callbacks could not be deleted", "error", err)
		}
	}
	return group.Wait()
}

// deliver makes an attempt if the receiver has a permit free, and says what becomes of the task.
func (c *Sender) deliver(ctx context.Context, cb *delivery, attempts int) error {
	target, err := url.Parse(cb.URL)
	if err != nil {
		return c.giveUp(ctx, cb, attempts, "the callback URL is not valid")
	}
	age := c.queue.Now().Sub(cb.Since)
	left := c.timing.retryFor - age

	release := c.receivers.acquire(ctx, target, c.timing.acquireTimeout)
	if release == nil {
		if left <= 0 && ctx.Err() == nil {
			return c.giveUp(ctx, cb, attempts, "the receiver was too slow to take all its callbacks")
		}
		c.postponed.Add(1)
		// The older a callback is, the longer it may be put off.
		return tasks.Retry{After: c.receivers.pause(target) + rand.N(min(max(age/2, time.Second), 10*time.Minute))}
	}
	fault := c.send(ctx, cb, target)
	if fault != nil {
		c.receivers.slowDown(target, fault.slowDown)
	}
	release()

	switch attempts++; {
	case fault == nil:
		c.delivered.Add(1)
		c.recordProgress(ctx, cb, client.Callback{State: "delivered", Attempts: attempts})
		return nil
	case ctx.Err() != nil:
		return tasks.Retry{}
	case fault.unsent:
		return tasks.Retry{After: time.Second}
	case fault.final || left <= 0:
		return c.giveUp(ctx, cb, attempts, fault.text)
	}
	c.retried.Add(1)
	c.recordProgress(ctx, cb, client.Callback{State: "retrying", Attempts: attempts, LastError: fault.text})
	pause := retryPauses[min(attempts, len(retryPauses))-1]
	return tasks.Retry{After: min(max(pause+rand.N(pause/4), fault.slowDown), left), Failure: fault.text}
}

func (c *Sender) giveUp(ctx context.Context, cb *delivery, attempts int, why string) error {
	c.failed.Add(1)
	c.log.Warn("gave up on a callback",
		"room", cb.Room, "ticket", queue.CodeOf(cb.Ticket), "state", cb.State, "attempts", attempts, "error", why)
	c.recordProgress(ctx, cb, client.Callback{State: "failed", Attempts: attempts, LastError: why})
	return tasks.GiveUp(why)
}

// recordProgress shows the delivery on the ticket, if there still is one. It outlasts a short outage.
func (c *Sender) recordProgress(ctx context.Context, cb *delivery, progress client.Callback) {
	room, err := c.queue.Room(cb.Room)
	if err != nil {
		return
	}
	_, err = backoff.Retry(ctx, func() (any, error) {
		return nil, room.NoteDelivery(context.WithoutCancel(ctx), cb.Ticket, cb.State, progress)
	}, backoff.WithMaxElapsedTime(20*time.Second))
	if err != nil {
		c.log.Warn("a callback's progress could not be recorded", "room", cb.Room, "ticket", queue.CodeOf(cb.Ticket), "error", err)
	}
}
