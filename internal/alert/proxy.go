package alert

import (
	"context"
	"time"

	"admit/internal/config"
	"admit/internal/httpx"
)

// untrustedKey names a peer that has lately sent some front end many requests with X-Forwarded-For, and is not trusted.
const (
	untrustedKey    = "admit:{meta}:untrusted"
	untrustedWindow = time.Minute
)

// proxyWatch counts such requests to this process.
type proxyWatch struct {
	since time.Time
	base  int64
}

func (a *Alerter) watchProxies(ctx context.Context, now time.Time) {
	count, peer := httpx.Untrusted()
	many := count-a.proxies.base >= int64(a.config.Load().MinCalls)
	if many && a.store.Client.Set(ctx, untrustedKey, peer.String(), untrustedWindow).Err() != nil {
		return // the next poll tries again
	}
	if many || now.Sub(a.proxies.since) > untrustedWindow {
		a.proxies = proxyWatch{now, count}
	}
}

func (a *Alerter) untrustedProxy(ctx context.Context) finding {
	peer := a.store.Client.Get(ctx, untrustedKey).Val()
	return find(config.AlertUntrustedProxy, config.Warning, when(peer != ""),
		"many requests carry X-Forwarded-For from %s, which is not in trusted_proxies; if that is your proxy, add it, or all its callers count as one address", peer)
}
