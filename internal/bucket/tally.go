package bucket

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"admit/internal/config"
	"admit/internal/store"
)

const (
	tallyEvery = time.Second
	// Between two flushes, this many calls have their keys noted, and then one call in sampleOneIn.
	notedInFull = 256
	sampleOneIn = 16
	maxNoted    = 2048
	maxFlushed  = 32
	// The totals of a limit that nobody calls go after this long.
	totalsLife = 7 * 24 * time.Hour
)

type outcome int

const (
	allowed outcome = iota
	refused
	shadowed // allowed, though a shadow rule would have refused
	degraded
	outcomes
)

var (
	outcomeNames = [outcomes]string{"allowed", "refused", "shadowed", "degraded"}
	tallyScript  = store.NewScript("tally", Lua)
)

// tally is what this process has seen of a limit since it last told Redis.
type tally struct {
	counts [outcomes]atomic.Int64
	logged [outcomes]atomic.Bool

	mu    sync.Mutex
	noted map[caller]int64

	// unsent is the report that Redis has yet to confirm. It may have arrived all the same, so it is sent again as it is.
	unsent atomic.Pointer[report]
}

// report is a drained tally, as tally.lua takes it.
type report struct {
	serial           int64
	counts, heaviest []byte
}

type caller struct{ key, id string }

func (l *Limiter) count(p *plan, r *request, d *Decision, began time.Time) {
	t, result := p.tally, refused
	if d.Allowed {
		result = allowed
	}
	if n := t.counts[result].Add(1); n <= notedInFull {
		t.note(r, 1)
	} else if rand.IntN(sampleOneIn) == 0 { //nolint:gosec // a sample, not a secret
		t.note(r, sampleOneIn)
	}
	if d.Degraded {
		t.counts[degraded].Add(1)
	}
	var shadow *slot
	for i := range r.slots {
		s := &r.slots[i]
		if d.Allowed && s.wait != 0 {
			shadow, result = s, shadowed
		}
		if r.answered && s.Key == "" && s.IsQuota() {
			s.seen.Store(&lastReading{s.used, fromMillis(r.at + s.reset)})
		}
	}
	if shadow != nil {
		t.counts[shadowed].Add(1)
	}
	// The log gets the first decision of each outcome after each flush.
	if !t.logged[result].Load() && !t.logged[result].Swap(true) {
		attrs := []any{"limit", p.name, "outcome", outcomeNames[result], "cost", r.cost}
		if s := cmp.Or(shadow, r.decisive()); s != nil {
			attrs = append(attrs, "rule", s.name, "key", brief(s.Key, s.id), "remaining", min(s.remaining(), d.Remaining))
		}
		l.log.Info("limit decision", append(attrs, "degraded", d.Degraded, "latency", l.clock.local().Sub(began))...)
	}
}

// brief cuts a long value short: whatever its key is called, it may be a credential.
func brief(key, id string) string {
	if _, address := config.NewKey(key).Range(id); address || strings.HasPrefix(id, "#") || utf8.RuneCountInString(id) <= 16 {
		return id
	}
	return fmt.Sprintf("%.8s...", id)
}

func (t *tally) note(r *request, weight int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.noted == nil {
		t.noted = map[caller]int64{}
	}
	for i := range r.slots {
		s := &r.slots[i]
		again := slices.ContainsFunc(r.slots[:i], func(earlier slot) bool { return earlier.Key == s.Key })
		// A key with a large share is sure to be noted before the map fills.
		if who := (caller{s.Key, s.id}); s.Key != "" && !again && (len(t.noted) < maxNoted || t.noted[who] > 0) {
			t.noted[who] += weight
		}
	}
}

// drain empties the tally, and returns its counts by outcome and its heaviest callers by "key=id".
func (t *tally) drain() (counts, heaviest map[string]int64) {
	counts, heaviest = map[string]int64{}, map[string]int64{}
	for i, name := range outcomeNames {
		if n := t.counts[i].Swap(0); n > 0 {
			counts[name] = n
		}
	}
	t.mu.Lock()
	noted := t.noted
	t.noted = nil
	t.mu.Unlock()
	callers := slices.SortedFunc(maps.Keys(noted), func(a, b caller) int { return cmp.Compare(noted[b], noted[a]) })
	for _, who := range callers[:min(len(callers), maxFlushed)] {
		heaviest[who.key+"="+who.id] = noted[who]
	}
	return counts, heaviest
}

func (l *Limiter) flushTallies(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, max(tallyEvery, l.timeout))
	defer cancel()
	for _, loaded := range l.plans.Range {
		p := loaded.(*plan) //nolint:forcetypeassert // nothing else is stored
		for i := range p.tally.logged {
			p.tally.logged[i].Store(false)
		}
		if !l.sendReport(ctx, p) {
			continue // the counts wait for Redis to come back
		}
		if p.tally.counts[allowed].Load()+p.tally.counts[refused].Load() > 0 {
			l.flushTally(ctx, p)
		} else if l.catalog.Current().Limits[p.name] == nil {
			l.plans.CompareAndDelete(p.name, p)
		}
	}
}

// sendReport says whether nothing is left unsent.
func (l *Limiter) sendReport(ctx context.Context, p *plan) bool {
	r := p.tally.unsent.Load()
	if r == nil {
		return true
	}
	slotCounts, slotHeaviest := slotKeys(p.name, l.slot())
	keys := []string{tallierKey(l.id, p.name), totalsKey(p.name), slotCounts, slotHeaviest}
	err := l.store.Run(ctx, tallyScript, keys, r.serial, totalsLife.Seconds(), (recentSlots+1)*slotSeconds, r.counts, r.heaviest).Err()
	return err == nil && p.tally.unsent.CompareAndSwap(r, nil)
}

func (l *Limiter) flushTally(ctx context.Context, p *plan) {
	counts, heaviest := p.tally.drain()
	r := &report{serial: l.tallied.Add(1)}
	r.counts, _ = json.Marshal(counts) // maps of numbers cannot fail
	r.heaviest, _ = json.Marshal(heaviest)
	p.tally.unsent.Store(r)
	l.sendReport(ctx, p)
}
