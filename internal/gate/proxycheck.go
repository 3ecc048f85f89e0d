package gate

import (
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"admit/internal/queue"
)

// proxyCheck notices the two ways in which a block of nginx's config drops a part of the snippet.
type proxyCheck struct {
	// relayed counts the refusals that nginx was handed, and shown those that it brought back.
	relayed, shown atomic.Int64
	// expected is relayed as of the last review, and reported how many of those have been logged as missing.
	expected, reported int64
	// lastGiven is the last address to be given a first pass for a page, and streak how many it has had and not brought back.
	lastGiven           atomic.Uint64
	streak              atomic.Int64
	errorPage, noCookie rate.Sometimes
}

const lostInARow = 3

func newProxyCheck() *proxyCheck {
	return &proxyCheck{errorPage: rate.Sometimes{Interval: 10 * time.Minute}, noCookie: rate.Sometimes{Interval: 10 * time.Minute}}
}

// notePage counts a page that forward auth has let in.
func (m *proxyCheck) notePage(log *slog.Logger, r *request, hadPass bool) {
	switch from := r.from(); {
	case hadPass:
		if queue.Address(m.lastGiven.Load()) == from {
			m.lastGiven.Store(0)
		}
	case queue.Address(m.lastGiven.Swap(uint64(from))) != from:
		m.streak.Store(1)
	case m.streak.Add(1) > lostInARow:
		m.noCookie.Do(func() {
			log.Warn("one client has been given turn after turn, and has brought no cookie back. Unless it keeps none, the proxy drops it: "+
				"in nginx, a location with an add_header of its own must repeat those of admit.conf. Try admit check --site", "host", r.host)
		})
	}
}

// review looks for refusals that never came back. With several nodes, any may be brought to another.
func (m *proxyCheck) review(log *slog.Logger, nodes int) {
	shown := m.shown.Load()
	missing := m.expected - shown - m.reported
	if nodes <= 1 && missing > 0 && (shown == 0 || missing > lostInARow+m.expected/100) || shown == 0 && missing > 50 {
		m.reported += missing
		m.errorPage.Do(func() {
			log.Warn("nginx has not fetched the waiting page for some who were refused, so they see a bare 403: " +
				"a location with an error_page of its own must repeat that of admit.conf. Try admit check --site")
		})
	}
	m.expected = m.relayed.Load()
}
