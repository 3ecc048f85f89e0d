package alert

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"admit/internal/config"
	"admit/internal/loop"
	"admit/internal/store"
)

var (
	claimScript  = store.NewScript("claim", lua)
	settleScript = store.NewScript("settle", lua)
)

const (
	// A turn to send outlives the attempt, so it only lapses if its process has died.
	turnLife = postTimeout + 5*time.Second
	// With retries, these attempts span about an hour.
	attempts = 20
	maxHeld  = 20
)

var retries = loop.Backoff{First: time.Second, Max: 5 * time.Minute}

// channelKeys returns a channel's outbox, turn and retry state.
func channelKeys(name string) []string {
	prefix := "admit:{meta}:channel:" + name
	return []string{prefix + ":outbox", prefix + ":turn", prefix + ":retry"}
}

// channelSender sends this process's messages to one channel.
type channelSender struct {
	*Alerter
	name string
	busy atomic.Bool

	// held is the outbox for news of Redis itself.
	mu       sync.Mutex
	held     []event
	failures int
	retryAt  time.Time
	// lastSent keeps this process to the bot's rate when Redis cannot.
	lastSent atomic.Int64
}

func (a *Alerter) sender(name string) *channelSender {
	c, _ := a.senders.LoadOrStore(name, &channelSender{Alerter: a, name: name})
	return c.(*channelSender)
}

func (c *channelSender) hold(e event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.held) < maxHeld {
		c.held = append(c.held, e)
	}
}

// deliver sends what is due.
func (c *channelSender) deliver(ctx context.Context, channel *config.Channel) {
	c.mu.Lock()
	held := slices.Clone(c.held)
	c.mu.Unlock()
	if len(held) == 0 {
		for ctx.Err() == nil && c.deliverStored(ctx, channel) {
		}
		return
	}
	if time.Now().Before(c.retryAt) {
		return
	}
	_ = c.outOfTurn(ctx, channel, func() {
		done, pause := c.attempt(ctx, channel, held, c.failures)
		if c.failures, c.retryAt = c.failures+1, time.Now().Add(pause); done > 0 {
			c.failures = 0
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.held = c.held[done:]
	})
}

// deliverStored sends one message from the outbox in Redis, and reports whether another may follow at once.
func (c *channelSender) deliverStored(ctx context.Context, channel *config.Channel) bool {
	token := rand.Text()
	reply, err := c.claim(ctx, token, false)
	if err != nil {
		return false
	}
	failures, _ := strconv.Atoi(reply[0])
	stored := reply[1:]
	events := make([]event, len(stored))
	for i := range stored {
		_ = json.Unmarshal([]byte(stored[i]), &events[i]) // Follow wrote it
	}
	done, pause := c.attempt(ctx, channel, events, failures)
	return c.settle(ctx, channel, token, pause, stored[:done]) && done > 0 && loop.Sleep(ctx, protocols[channel.Type].gap+time.Millisecond)
}

// attempt sends as many events as fit in one message. It returns how many are dealt with, for good or ill, or else when to try again.
func (c *channelSender) attempt(ctx context.Context, channel *config.Channel, events []event, failures int) (done int, pause time.Duration) {
	// A message that is on its way at shutdown is seen through, or another process would send it again.
	count, fault := c.send(context.WithoutCancel(ctx), channel, events)
	switch {
	case fault == nil:
		return count, 0
	case fault.final || failures+1 >= attempts:
		c.log.Error("alerts were not delivered", "channel", c.name, "alerts", count, "error", fault.text)
		return count, 0
	}
	pause = max(fault.pause, retries.Pause(failures))
	c.log.Warn("alerts were not delivered yet", "channel", c.name, "error", fault.text, "retry_in", pause)
	return 0, pause
}

func (c *channelSender) send(ctx context.Context, channel *config.Channel, events []event) (int, *failure) {
	count, fault := c.poster.post(ctx, channel, events)
	c.lastSent.Store(time.Now().UnixNano())
	outcome := "delivered"
	if fault != nil {
		outcome = "failed"
	}
	c.messages.WithLabelValues(c.name, outcome).Inc()
	return count, fault
}

func (c *channelSender) claim(ctx context.Context, token string, anyway bool) ([]string, error) {
	return c.store.Run(ctx, claimScript, channelKeys(c.name), token, turnLife.Milliseconds(), anyway).StringSlice()
}

func (c *channelSender) settle(ctx context.Context, channel *config.Channel, token string, pause time.Duration, done []string) bool {
	args := []any{token, protocols[channel.Type].gap.Milliseconds(), int(pause.Seconds()), outboxLife.Milliseconds()}
	for _, text := range done {
		args = append(args, text)
	}
	return c.store.Run(context.WithoutCancel(ctx), settleScript, channelKeys(c.name), args...).Err() == nil
}

// outOfTurn runs send ahead of the outbox, but within the bot's rate. It does not need Redis.
func (c *channelSender) outOfTurn(ctx context.Context, channel *config.Channel, send func()) error {
	token := rand.Text()
	for {
		if time.Since(time.Unix(0, c.lastSent.Load())) >= protocols[channel.Type].gap {
			claimCtx, cancel := context.WithTimeout(ctx, 2*tick)
			_, err := c.claim(claimCtx, token, true)
			cancel()
			if !errors.Is(err, redis.Nil) && ctx.Err() == nil {
				send()
				if err == nil {
					c.settle(ctx, channel, token, 0, nil)
				}
				return nil
			}
		}
		if !loop.Sleep(ctx, tick/5) {
			return ctx.Err()
		}
	}
}

// Delivery is how a test message fared on one channel.
type Delivery struct {
	Channel string `json:"channel"`
	// Error is empty if the channel took the message.
	Error string `json:"error,omitempty"`
}

// Test sends one message to every channel, whatever its filters, and returns the outcomes by name.
func (a *Alerter) Test(ctx context.Context) []Delivery {
	ctx, cancel := context.WithTimeout(ctx, turnLife)
	defer cancel()
	now, channels := time.Now(), a.config.Load().Channels
	e := newEvent(trial, Alert{Name: "test", Severity: config.Warning, Text: "This is a test. Alerts will arrive here.", Since: now.UTC()}, now)
	deliveries := make([]Delivery, len(channels))
	var sending sync.WaitGroup
	for i, name := range slices.Sorted(maps.Keys(channels)) {
		d, c := &deliveries[i], a.sender(name)
		d.Channel = name
		sending.Go(func() {
			err := c.outOfTurn(ctx, channels[name], func() {
				if _, fault := c.send(ctx, channels[name], []event{e}); fault != nil {
					d.Error = fault.text
				}
			})
			if err != nil {
				d.Error = "the channel is busy with other messages; try again"
			}
		})
	}
	sending.Wait()
	return deliveries
}
