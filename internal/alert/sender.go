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
	claimScript   = store.NewScript("claim", lua)
	releaseScript = store.NewScript("release", lua)
)

const (
	// A channel's lease outlives the attempt, so it expires only if its process has died.
	leaseLife = postTimeout + 5*time.Second
	// With retries, these attempts span about an hour.
	attempts = 20
	maxLocal = 20
)

var retries = loop.Backoff{First: time.Second, Max: 5 * time.Minute}

// channelKeys returns a channel's outbox, lease and retry state.
func channelKeys(name string) []string {
	prefix := "admit:{meta}:channel:" + name
	return []string{prefix + ":outbox", prefix + ":turn", prefix + ":retry"}
}

// channelSender sends this process's messages to one channel.
type channelSender struct {
	*Alerter
	name string
	busy atomic.Bool

	// local is the outbox for alerts about Redis itself.
	mu       sync.Mutex
	local    []event
	failures int
	retryAt  time.Time
	// lastSent keeps this process to the bot's rate when Redis cannot.
	lastSent atomic.Int64
}

func (a *Alerter) sender(name string) *channelSender {
	c, _ := a.senders.LoadOrStore(name, &channelSender{Alerter: a, name: name})
	return c.(*channelSender)
}

func (c *channelSender) enqueueLocal(e event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.local) < maxLocal {
		c.local = append(c.local, e)
	}
}

// deliver sends the local outbox if it has events, and else the one in Redis.
func (c *channelSender) deliver(ctx context.Context, channel *config.Channel) {
	c.mu.Lock()
	local := slices.Clone(c.local)
	c.mu.Unlock()
	if len(local) == 0 {
		for ctx.Err() == nil && c.deliverStored(ctx, channel) {
		}
		return
	}
	if time.Now().Before(c.retryAt) {
		return
	}
	_ = c.sendDirect(ctx, channel, func() {
		done, pause := c.attempt(ctx, channel, local, c.failures)
		if c.failures, c.retryAt = c.failures+1, time.Now().Add(pause); done > 0 {
			c.failures = 0
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.local = c.local[done:]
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
	return c.release(ctx, channel, token, pause, stored[:done]) && done > 0 && loop.Sleep(ctx, protocols[channel.Type].interval+time.Millisecond)
}

// attempt sends as many events as fit in one message. It returns how many were delivered or given up, or else when to try again.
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
	return c.store.Run(ctx, claimScript, channelKeys(c.name), token, leaseLife.Milliseconds(), anyway).StringSlice()
}

func (c *channelSender) release(ctx context.Context, channel *config.Channel, token string, pause time.Duration, done []string) bool {
	args := []any{token, protocols[channel.Type].interval.Milliseconds(), int(pause.Seconds()), outboxLife.Milliseconds()}
	for _, text := range done {
		args = append(args, text)
	}
	return c.store.Run(context.WithoutCancel(ctx), releaseScript, channelKeys(c.name), args...).Err() == nil
}

// sendDirect runs send ahead of the outbox, but within the bot's rate. It does not need Redis.
func (c *channelSender) sendDirect(ctx context.Context, channel *config.Channel, send func()) error {
	token := rand.Text()
	for {
		if time.Since(time.Unix(0, c.lastSent.Load())) >= protocols[channel.Type].interval {
			claimCtx, cancel := context.WithTimeout(ctx, 2*pollEvery)
			_, err := c.claim(claimCtx, token, true)
			cancel()
			if !errors.Is(err, redis.Nil) && ctx.Err() == nil {
				send()
				if err == nil {
					c.release(ctx, channel, token, 0, nil)
				}
				return nil
			}
		}
		if !loop.Sleep(ctx, pollEvery/5) {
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
	ctx, cancel := context.WithTimeout(ctx, leaseLife)
	defer cancel()
	now, channels := time.Now(), a.config.Load().Channels
	e := newEvent(testEvent, Alert{Name: "test", Severity: config.Warning, Text: "This is a test. Alerts will arrive here.", Since: now.UTC()}, now)
	deliveries := make([]Delivery, len(channels))
	var sending sync.WaitGroup
	for i, name := range slices.Sorted(maps.Keys(channels)) {
		d, c := &deliveries[i], a.sender(name)
		d.Channel = name
		sending.Go(func() {
			err := c.sendDirect(ctx, channels[name], func() {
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
