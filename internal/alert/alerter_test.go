package alert

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"admit/internal/config"
	"admit/internal/metrics"
	"admit/internal/notify/callback"
	"admit/internal/store"
	"admit/internal/store/storetest"
)

type logBuffer struct {
	sync.Mutex
	strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.Builder.Write(p)
}

func newAlerter(t *testing.T, st *store.Store, text string, bots ...*bot) *Alerter {
	cfg, logs := &config.Config{Alerts: *settings(t, text)}, new(logBuffer)
	cfg.Alerts.Channels = map[string]*config.Channel{}
	for i, b := range bots {
		cfg.Alerts.Channels[fmt.Sprint(b.Type, i)] = b.Channel
	}
	t.Cleanup(func() {
		if strings.Contains(logs.String(), token) || strings.Contains(logs.String(), botSecret) {
			t.Errorf("the log has a secret:\n%s", logs)
		}
	})
	return New(st, must(callback.NewSigner(hookSecret)), cfg, slog.New(slog.NewTextHandler(logs, nil)))
}

func run(t *testing.T, a *Alerter) *Alerter {
	var running sync.WaitGroup
	running.Go(func() { _ = a.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return a
}

func TestEachChannelHearsOnceFromACluster(t *testing.T) {
	t.Parallel()
	server := storetest.StartCluster(t)
	bots := []*bot{newBot(t, config.Webhook, nil)}
	for _, kind := range chats {
		bots = append(bots, newBot(t, kind, nil))
	}
	first, second := run(t, newAlerter(t, server.Open(t), "", bots...)), run(t, newAlerter(t, server.Open(t), "", bots...))
	var judging sync.WaitGroup
	for _, a := range []*Alerter{first, second} { // as if both took themselves for the leader
		judging.Go(func() { a.Follow(t.Context(), roundOf(0, quota(10))) })
	}
	judging.Wait()
	if alerts := must(second.Firing(t.Context())); len(alerts) != 1 || alerts[0].Name != config.AlertQuotaLow || alerts[0].Subject != "sms" {
		t.Fatalf("firing: %+v", alerts)
	}
	for _, b := range bots {
		b.await(t, "10 of 100 left")
	}
	second.Follow(t.Context(), roundOf(1, quota(100)))
	second.Follow(t.Context(), roundOf(31, quota(100)))
	for _, b := range bots {
		end := map[bool]string{true: resolved, false: "RESOLVED quota_low, limit sms, after 31s"}[b.Type == config.Webhook]
		if all := b.await(t, end); strings.Count(all, "quota_low") != 2 {
			t.Errorf("%s got:\n%s", b.Type, all)
		}
		if b.mu.Lock(); len(b.times) != 2 {
			t.Errorf("%s was called %d times, so it has refused a message", b.Type, len(b.times))
		}
		b.mu.Unlock()
	}
	if alerts := must(first.Firing(t.Context())); len(alerts) != 0 {
		t.Errorf("still firing: %+v", alerts)
	}
}

func TestAnotherProcessDeliversAStormInFewMessages(t *testing.T) {
	t.Parallel()
	st, b := storetest.New(t), newBot(t, config.Feishu, nil)
	var statuses []*metrics.Status
	for i := range 200 {
		statuses = append(statuses, with(quota(1), func(s *metrics.Status) { s.Name = fmt.Sprintf("l%03d", i) }))
	}
	newAlerter(t, st, "", b).Follow(t.Context(), roundOf(0, statuses...))
	run(t, newAlerter(t, st, "", b))
	if all := b.await(t, "l199"); strings.Count(all, "quota_low") != 200 || len(b.messages()) > 4 {
		t.Errorf("%d alerts came in %d messages", strings.Count(all, "quota_low"), len(b.messages()))
	}
}

func TestRetriesFiltersAndBadChannels(t *testing.T) {
	t.Parallel()
	var ids []string
	flaky := newBot(t, config.Webhook, func(w http.ResponseWriter, r *http.Request) bool {
		if ids = append(ids, r.Header.Get("webhook-id")); len(ids) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
		return len(ids) == 1
	})
	hung := newBot(t, config.Slack, func(http.ResponseWriter, *http.Request) bool { <-t.Context().Done(); return true })
	refusing, critical, only := newBot(t, config.Feishu, nil), newBot(t, config.Webhook, nil), newBot(t, config.Webhook, nil)
	refusing.Secret, critical.Severity, only.Only = "wrong", config.Critical, []config.AlertName{config.AlertHotKey}
	st := storetest.New(t)
	a := run(t, newAlerter(t, st, "", flaky, hung, refusing, critical, only))
	a.Follow(t.Context(), roundOf(0, quota(5)))
	a.Follow(t.Context(), roundOf(1, quota(0)))
	a.Follow(t.Context(), roundOf(2, with(hotLimit("u", 999), func(s *metrics.Status) { s.Limit.Quotas = quota(0).Limit.Quotas })))

	all := flaky.await(t, "hot_key")
	if low, spent := strings.Index(all, "quota_low"), strings.Index(all, "quota_spent"); low < 0 || spent < low || len(ids) != 4 || ids[0] != ids[1] || ids[1] == ids[2] {
		t.Errorf("under the ids %v came:\n%s", ids, all)
	}
	for b, want := range map[*bot]string{critical: "quota_spent", only: "hot_key"} {
		if all := b.await(t, want); len(b.messages()) != 1 {
			t.Errorf("a channel for %s got:\n%s", want, all)
		}
	}
	storetest.Await(t, "the refused messages to be dropped", func() bool { return st.Client.Exists(t.Context(), channelKeys("feishu2")[0]).Val() == 0 })
}

func TestRedisDownIsToldByOneProcess(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string][2]func(*storetest.Server){
		"killed": {(*storetest.Server).Kill, (*storetest.Server).Restart},
		"frozen": {(*storetest.Server).Freeze, (*storetest.Server).Thaw},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, b := storetest.Start(t), newBot(t, config.Webhook, nil)
			var nodes []*Alerter
			for i := range int64(3) {
				nodes = append(nodes, run(t, newAlerter(t, server.Open(t), "redis_down_after: 2s, resolve_after: 1s", b)))
				storetest.Await(t, "the roster", func() bool { return nodes[0].store.Client.ZCard(t.Context(), rosterKey).Val() == i+1 })
			}
			// A process has heard its rank by the time that it probes again.
			last := func() float64 {
				return nodes[0].store.Client.ZScore(t.Context(), rosterKey, nodes[2].outage.name).Val()
			}
			first := last()
			storetest.Await(t, "a second probe", func() bool { return last() > first })
			all := func(down bool) func() bool {
				return func() bool {
					return !slices.ContainsFunc(nodes, func(a *Alerter) bool { return (a.outage.alert.Load() != nil) != down })
				}
			}

			outage[0](server)
			b.await(t, "cannot reach Redis")
			storetest.Await(t, "all to know", all(true))
			ctx, cancel := context.WithTimeout(t.Context(), pollEvery)
			defer cancel()
			if alerts := must(nodes[2].Firing(ctx)); len(alerts) != 1 || alerts[0].Name != config.AlertRedisDown {
				t.Errorf("firing: %+v", alerts)
			}
			outage[1](server)
			storetest.Await(t, "all to know", all(false))
			if got := b.await(t, resolved); len(b.messages()) != 2 {
				t.Errorf("got:\n%s", got)
			}
		})
	}
}

func TestTestMessage(t *testing.T) {
	t.Parallel()
	good, bad := newBot(t, config.Slack, nil), newBot(t, config.Feishu, nil)
	good.Severity, bad.Secret = config.Critical, "wrong"
	server := storetest.Start(t)
	for range 2 { // another process's test must keep to the bot's rate
		got := newAlerter(t, server.Open(t), "", good, bad).Test(t.Context())
		if len(got) != 2 || !strings.Contains(got[0].Error, "19021: the secret") || got[1] != (Delivery{Channel: "slack0"}) {
			t.Errorf("got %+v", got)
		}
	}
	if messages := good.messages(); len(messages) != 2 || !strings.Contains(messages[0], "This is a test") {
		t.Errorf("got %q", messages)
	}
}
