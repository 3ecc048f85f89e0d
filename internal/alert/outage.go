package alert

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"admit/internal/config"
	"admit/internal/loop"
	"admit/internal/store"
)

var rosterScript = store.NewScript("roster", lua)

const (
	rosterKey  = "admit:{meta}:alerters"
	rosterLife = 3 * time.Second
	// standbyDelay is how much longer the second oldest process waits before it sends the alert too.
	standbyDelay = 2 * time.Minute
)

// outage is this process's view of Redis. Nothing can be agreed during an outage, so the processes
// agree beforehand: the oldest sends the alert. As that one may have died with Redis, the second oldest
// sends it too if the outage goes on.
type outage struct {
	name  string
	alert atomic.Pointer[Alert]

	rank               int
	downSince, upSince time.Time
	told               bool
	// cause is why the last probe failed.
	cause string
}

func newOutage() outage {
	return outage{name: fmt.Sprintf("%020d.%s", time.Now().UnixNano(), rand.Text())}
}

func (a *Alerter) watchRedis(ctx context.Context) {
	probe := func(ctx context.Context, life time.Duration) (int, error) {
		ctx, cancel := context.WithTimeout(ctx, 2*pollEvery)
		defer cancel()
		return a.store.Run(ctx, rosterScript, []string{rosterKey}, a.outage.name, life.Milliseconds()).Int()
	}
	for more := true; more; more = loop.Sleep(ctx, pollEvery) {
		rank, err := probe(ctx, rosterLife)
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			a.outage.cause = cmp.Or(a.Trouble(), store.Cause(err))
		}
		cfg := a.config.Load()
		if e := a.outage.observe(cfg, time.Now(), rank, err == nil); e != nil {
			a.note(e)
			for _, name := range channelsFor(cfg, &e.Data) {
				a.sender(name).enqueueLocal(*e)
			}
		}
	}
	_, _ = probe(context.WithoutCancel(ctx), 0) // the next oldest moves up at once
}

// observe takes the result of a probe, and returns the event that this process must send, if any.
func (o *outage) observe(cfg *config.Alerts, now time.Time, rank int, up bool) *event {
	if up {
		o.rank, o.downSince = rank, time.Time{}
		if o.upSince.IsZero() {
			o.upSince = now
		}
		alert := o.alert.Load()
		if alert == nil || now.Sub(o.upSince) < cfg.ResolveAfter.Std() {
			return nil
		}
		o.alert.Store(nil)
		if !o.told {
			return nil
		}
		o.told = false
		return new(newEvent(resolved, *alert, now))
	}
	if o.downSince.IsZero() {
		o.downSince, o.upSince = now, time.Time{}
	}
	overdue := now.Sub(o.downSince) - cfg.RedisDownAfter.Std()
	if overdue < 0 || slices.Contains(cfg.Disable, config.AlertRedisDown) {
		return nil
	}
	if o.alert.Load() == nil {
		host, _ := os.Hostname()
		o.alert.Store(&Alert{
			Name: config.AlertRedisDown, Severity: config.Critical, Since: o.downSince.UTC(),
			Text: fmt.Sprintf("admit on %s cannot reach Redis; nobody can join a room, and limits go by on_outage. The cause: %s", host, o.cause),
		})
	}
	if o.told || o.rank > 1 || overdue < time.Duration(o.rank)*standbyDelay {
		return nil
	}
	o.told = true
	return new(newEvent(firing, *o.alert.Load(), now))
}
