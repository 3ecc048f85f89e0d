package bucket

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// The last minute is kept as slots that expire.
const (
	slotSeconds = 10
	recentSlots = 6
	maxHeaviest = 10
)

// Stats is a limit's traffic over all nodes, about a second behind. Calls that only look are left out.
type Stats struct {
	Total Counts `json:"total"`
	// Recent covers the last 50 to 60 seconds.
	Recent Counts `json:"recent"`
	// Quotas are the limit's quotas that have no key.
	Quotas []Usage `json:"quotas"`
	// Heaviest are the callers with the most recent calls, estimated from a sample under heavy traffic.
	Heaviest []HeavyKey `json:"heaviest"`
}

// Counts are calls by outcome. Each call is either Allowed or Refused, and may be the others as well.
type Counts struct {
	Allowed int64 `json:"allowed" redis:"allowed"`
	Refused int64 `json:"refused" redis:"refused"`
	// Shadowed calls were allowed, though a shadow rule would have refused them.
	Shadowed int64 `json:"shadowed" redis:"shadowed"`
	// Degraded calls were decided without Redis.
	Degraded int64 `json:"degraded" redis:"degraded"`
}

// HeavyKey is one caller's traffic. Value is for an operator to see, and Usage, Clear and overrides accept it.
type HeavyKey struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	Calls int64  `json:"calls"`
}

// Brief returns Value as a log or a message may have it.
func (k HeavyKey) Brief() string { return brief(k.Key, k.Value) }

func (l *Limiter) slot() int64 { return l.clock.redis().Unix() / slotSeconds }

// Stats reads a limit's traffic.
func (l *Limiter) Stats(ctx context.Context, limit string) (Stats, error) {
	p, err := l.plan(limit)
	if err != nil {
		return Stats{}, err
	}
	pipe := l.store.Client.Pipeline()
	totals := pipe.HGetAll(ctx, totalsKey(limit))
	var counts []*redis.MapStringStringCmd
	var callers []*redis.ZSliceCmd
	for age := range int64(recentSlots) {
		countsKey, heaviestKey := slotKeys(limit, l.slot()-age)
		counts = append(counts, pipe.HGetAll(ctx, countsKey))
		callers = append(callers, pipe.ZRangeWithScores(ctx, heaviestKey, 0, -1))
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return Stats{}, fmt.Errorf("read a limit's traffic: %w", err)
	}
	stats := Stats{Total: sum(totals), Recent: sum(counts...), Heaviest: heaviest(callers)}
	stats.Quotas, err = l.quotas(ctx, p)
	return stats, err
}

func sum(hashes ...*redis.MapStringStringCmd) (total Counts) {
	for _, hash := range hashes {
		var c Counts
		_ = hash.Scan(&c) // only HINCRBY writes them
		total = Counts{total.Allowed + c.Allowed, total.Refused + c.Refused, total.Shadowed + c.Shadowed, total.Degraded + c.Degraded}
	}
	return total
}

func heaviest(slots []*redis.ZSliceCmd) []HeavyKey {
	calls := map[string]int64{}
	for _, slot := range slots {
		for _, z := range slot.Val() {
			calls[fmt.Sprint(z.Member)] += int64(z.Score)
		}
	}
	callers := slices.SortedFunc(maps.Keys(calls), func(a, b string) int {
		return cmp.Or(cmp.Compare(calls[b], calls[a]), cmp.Compare(a, b))
	})
	keys := []HeavyKey{}
	for _, who := range callers[:min(len(callers), maxHeaviest)] {
		key, value, _ := strings.Cut(who, "=")
		keys = append(keys, HeavyKey{key, value, calls[who]})
	}
	return keys
}

func (l *Limiter) quotas(ctx context.Context, p *plan) ([]Usage, error) {
	r := new(request)
	for _, rule := range p.rules {
		if rule.Key == "" && rule.IsQuota() {
			p.add(r, rule, "", "", "")
		}
	}
	if len(r.slots) == 0 {
		return []Usage{}, nil
	}
	return l.read(ctx, r, "")
}
