package alert

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"admit/internal/config"
	"admit/internal/loop"
	"admit/internal/metrics"
	"admit/internal/notify/callback"
	"admit/internal/store"
)

//go:embed lua/*.lua
var lua embed.FS

var announceScript, rewordScript = store.NewScript("announce", lua), store.NewScript("reword", lua)

const (
	alertsKey = "admit:{meta}:alerts"
	// An outbox keeps this many events, for this long after the last.
	outboxSize = 1000
	outboxLife = 24 * time.Hour
	pollEvery  = 500 * time.Millisecond
)

// Alerter judges, remembers and delivers alerts. Every front end runs one.
type Alerter struct {
	// Trouble says what is known here to be wrong with Redis, or returns "". Set it before Run.
	Trouble func() string

	store   *store.Store
	log     *slog.Logger
	poster  *poster
	config  atomic.Pointer[config.Alerts]
	judge   judge
	outage  outage
	proxies proxyWatch
	// senders holds a *channelSender for each channel's name.
	senders  sync.Map
	messages *prometheus.CounterVec
}

// New returns an Alerter for the given config. The signer signs webhooks.
func New(st *store.Store, signer *callback.Signer, cfg *config.Config, log *slog.Logger) *Alerter {
	a := &Alerter{Trouble: func() string { return "" }, store: st, log: log, poster: newPoster(signer), outage: newOutage()}
	a.messages = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "admit_alert_messages_total", Help: "Attempts of this process to send an alert, by channel and outcome.",
	}, []string{"channel", "outcome"})
	a.Configure(cfg)
	return a
}

// Configure puts a new config in force.
func (a *Alerter) Configure(cfg *config.Config) {
	a.config.Store(&cfg.Alerts)
	for name := range cfg.Alerts.Channels { // a counter must be seen at zero for its first rise to show
		a.messages.WithLabelValues(name, "delivered")
		a.messages.WithLabelValues(name, "failed")
	}
}

// Collector returns this process's metrics.
func (a *Alerter) Collector() prometheus.Collector { return a.messages }

// Run delivers alerts and watches Redis until ctx ends.
func (a *Alerter) Run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { a.watchRedis(ctx) })
	running.Go(func() {
		for loop.Sleep(ctx, pollEvery) {
			a.watchProxies(ctx, time.Now())
		}
	})
	for loop.Sleep(ctx, pollEvery) {
		for name, channel := range a.config.Load().Channels {
			// Each channel goes on its own, so that one that hangs delays no other.
			if c := a.sender(name); c.busy.CompareAndSwap(false, true) {
				running.Go(func() {
					defer c.busy.Store(false)
					c.deliver(ctx, channel)
				})
			}
		}
	}
	return nil
}

// Follow judges one round of the sampler's.
func (a *Alerter) Follow(ctx context.Context, round *metrics.Round) {
	active, err := a.active(ctx)
	if err != nil {
		return // watchRedis reports the outage
	}
	cfg := a.config.Load()
	events := a.judge.rule(cfg, round, active, a.untrustedProxy(ctx))
	slices.SortFunc(events, func(a, b event) int { return compare(a.Data, b.Data) })
	for _, e := range events {
		keys := []string{alertsKey}
		if e.Type == reworded {
			a.store.Run(ctx, rewordScript, keys, e.Data.key(), marshal(e.Data))
			continue
		}
		for _, name := range channelsFor(cfg, &e.Data) {
			keys = append(keys, channelKeys(name)[0])
		}
		var state []byte
		if e.Type == firing {
			state = marshal(e.Data)
		}
		// If this fails, the next round comes to the same event.
		if done, _ := a.store.Run(ctx, announceScript, keys, e.Data.key(), state, marshal(e), outboxSize, outboxLife.Milliseconds()).Bool(); done {
			a.note(&e)
		}
	}
}

func (a *Alerter) note(e *event) {
	level, message := slog.LevelWarn, "alert firing"
	if e.Type == resolved {
		level, message = slog.LevelInfo, "alert resolved"
	}
	attrs := []any{"alert", e.Data.Name, "severity", e.Data.Severity, "text", e.Data.Text}
	if e.Data.Subject != "" {
		attrs = append(attrs, string(e.Data.Kind), e.Data.Subject)
	}
	a.log.Log(context.Background(), level, message, attrs...)
}

// channelsFor returns the names of the channels that want an alert.
func channelsFor(cfg *config.Alerts, alert *Alert) (names []string) {
	for name, channel := range cfg.Channels {
		if (channel.Severity != config.Critical || alert.Severity == config.Critical) &&
			(len(channel.Only) == 0 || slices.Contains(channel.Only, alert.Name)) {
			names = append(names, name)
		}
	}
	return names
}

// Firing returns the alerts that are firing, the critical ones first. While this
// process has lost Redis, that is the only one that it can know of.
func (a *Alerter) Firing(ctx context.Context) ([]Alert, error) {
	active, err := a.active(ctx)
	alerts := slices.AppendSeq([]Alert{}, maps.Values(active))
	if down := a.outage.alert.Load(); down != nil {
		alerts, err = append(alerts, *down), nil
	}
	slices.SortFunc(alerts, compare)
	return alerts, err
}

func compare(a, b Alert) int {
	return cmp.Or(cmp.Compare(a.Severity, b.Severity), a.Since.Compare(b.Since), cmp.Compare(a.key(), b.key()))
}

func (a *Alerter) active(ctx context.Context) (map[string]Alert, error) {
	stored, err := a.store.Client.HGetAll(ctx, alertsKey).Result()
	active := make(map[string]Alert, len(stored))
	for key, text := range stored {
		var alert Alert
		err = cmp.Or(err, json.Unmarshal([]byte(text), &alert))
		active[key] = alert
	}
	if err != nil {
		return nil, fmt.Errorf("read the alerts: %w", err)
	}
	return active, nil
}

func marshal(v any) []byte {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err) // only this package's own plain types come here
	}
	return text
}
