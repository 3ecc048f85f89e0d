package bucket

import (
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"
)

// maxShares bounds the counters that a process keeps for an outage. The least recently used go first.
const maxShares = 100_000

// local enforces this node's share of each limit while Redis is away.
type local struct {
	mu     sync.Mutex
	shares *simplelru.LRU[string, *share]
}

// share is a token bucket for the bucket algorithms, and a fixed window for the others.
type share struct {
	bucket *rate.Limiter
	used   float64
	ends   time.Time
	seen   *lastReading // what used counts from
}

// lastReading is how a quota last stood in Redis.
type lastReading struct {
	used float64
	ends time.Time
}

func newLocal() *local {
	shares, _ := simplelru.NewLRU[string, *share](maxShares, nil) // fails only for a size below 1
	return &local{shares: shares}
}

// decide fills in r, all or nothing, as check.lua would.
func (l *local) decide(r *request, nodes int, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	shares, allowed := make([]*share, len(r.slots)), true
	for i := range r.slots {
		s := &r.slots[i]
		mine, ok := l.shares.Get(s.counter)
		if !ok {
			mine = new(share)
			l.shares.Add(s.counter, mine)
		}
		shares[i] = mine
		s.reading = mine.read(s.allowance, r.cost, nodes, now)
		allowed = allowed && !s.refuses()
	}
	for i, share := range shares {
		if s := &r.slots[i]; allowed && s.wait == 0 && r.cost > 0 {
			share.take(s.allowance, r.cost, now)
			s.reading = share.read(s.allowance, 0, nodes, now)
		}
	}
}

// read counts the other nodes' shares as used, so that what remains is what this node can give.
func (s *share) read(a *allowance, cost int64, nodes int, now time.Time) reading {
	capacity := max(1, a.capacity/int64(nodes))
	var left, wait, reset float64 // the times in seconds
	if a.Algorithm.IsBucket() {
		perSecond := float64(a.capacity) / a.window.Seconds() / float64(nodes)
		if s.bucket == nil {
			s.bucket = rate.NewLimiter(rate.Limit(perSecond), int(capacity))
		}
		s.bucket.SetLimitAt(now, rate.Limit(perSecond))
		s.bucket.SetBurstAt(now, int(capacity))
		left = s.bucket.TokensAt(now)
		wait, reset = (float64(cost)-left)/perSecond, (float64(capacity)-left)/perSecond
	} else {
		if !now.Before(s.ends) {
			s.used, s.ends = 0, now
		}
		if latest := now.Add(a.window); s.ends.After(latest) { // Redis's clock has stepped back
			s.ends = latest
		}
		left = float64(capacity) - s.used
		if a.IsQuota() {
			s.ends = a.edge(now, 1)
			if seen := a.seen.Load(); seen != nil && now.Before(seen.ends) {
				if s.seen != seen { // it includes what an earlier outage allowed
					s.seen, s.used = seen, 0
				}
				left = min(float64(capacity), (float64(a.capacity)-seen.used)/float64(nodes)) - s.used
			}
		}
		reset = s.ends.Sub(now).Seconds()
		wait = reset
	}
	switch {
	case cost == 0 || float64(cost) <= left:
		wait = 0
	case cost > capacity || a.IsQuota():
		wait = outageRetry.Seconds() // it may well fit once Redis is back
	}
	r := reading{used: float64(a.capacity) - left, wait: wait * 1000, reset: reset * 1000}
	if cost > a.capacity {
		r.wait = never
	}
	return r
}

func (s *share) take(a *allowance, cost int64, now time.Time) {
	if s.bucket != nil {
		s.bucket.ReserveN(now, int(cost))
		return
	}
	if s.used == 0 && !a.IsQuota() {
		s.ends = now.Add(a.window)
	}
	s.used += float64(cost)
}
