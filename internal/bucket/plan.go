package bucket

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"admit/internal/config"
)

const (
	maxValueBytes = 4096
	maxCost       = 1e15 // exact in Lua
)

// plan is a limit's settings, arranged for the hot path. A change of settings makes a new one.
type plan struct {
	name   string
	source *config.Limit
	outage config.Outage
	rules  []*rule
	tally  *tally

	partitions int
	spreadKey  string // see placement.go
}

type rule struct {
	*config.Rule
	name     string
	kind     string
	key      config.Key
	prefixes []string // of its counters, by partition
	zone     *time.Location

	standard  *allowance
	tiers     map[string]*allowance
	overrides map[string]*override // by id, or by range
	ranges    []int                // the lengths of the ranges in overrides, longest first

	seen atomic.Pointer[lastReading] // of a quota with no key
}

type override struct {
	block, exempt bool
	allowance     *allowance // nil if it changes nothing in this rule
}

// allowance is a rule as it applies to one tier or one caller.
type allowance struct {
	*rule
	capacity int64
	window   time.Duration // zero for a quota
}

func compile(name string, limit *config.Limit, partitions int, spreadKey string) *plan {
	p := &plan{name: name, source: limit, outage: limit.Outage(), tally: new(tally), partitions: partitions, spreadKey: spreadKey}
	for i := range limit.Rules {
		source := &limit.Rules[i]
		r := &rule{
			Rule: source, name: limit.RuleName(i), kind: kindOf(source), key: config.NewKey(source.Key),
			zone: source.Timezone.Location(), tiers: map[string]*allowance{}, overrides: map[string]*override{},
		}
		for partition := range partitions {
			r.prefixes = append(r.prefixes, partitionPrefix(partition)+counterStem(name, limit, i))
		}
		r.standard = r.allow(source.Allowance)
		for tier, change := range source.Tiers {
			r.tiers[tier] = r.allow(source.With(change))
		}
		for value, o := range limit.Overrides[source.Key] {
			r.addOverride(value, o)
		}
		p.rules = append(p.rules, r)
	}
	return p
}

// inherit takes over what the process has learnt under the limit's earlier settings.
func (p *plan) inherit(old *plan) {
	p.tally = old.tally
	for _, r := range p.rules {
		if i := slices.IndexFunc(old.rules, func(was *rule) bool { return was.prefixes[0] == r.prefixes[0] }); i >= 0 {
			r.seen.Store(old.rules[i].seen.Load())
		}
	}
}

func (r *rule) allow(a config.Allowance) *allowance {
	if a.IsQuota() {
		return &allowance{rule: r, capacity: a.Quota.Count}
	}
	capacity, window := a.Capacity(r.Algorithm)
	return &allowance{rule: r, capacity: capacity, window: window}
}

func (r *rule) addOverride(value string, o config.Override) {
	compiled := &override{block: o.Block, exempt: o.Exempt}
	if change := o.With(o.Rules[r.name]); change != (config.Allowance{}) || o.Tier != "" {
		compiled.allowance = r.allow(r.With(r.Tiers[o.Tier]).With(change))
	}
	prefix, isRange := r.key.Range(value)
	if !isRange {
		r.overrides[r.key.OperatorID(value)] = compiled
		return
	}
	r.overrides[prefix.String()] = compiled
	if !slices.Contains(r.ranges, prefix.Bits()) {
		r.ranges = append(r.ranges, prefix.Bits())
		slices.SortFunc(r.ranges, func(a, b int) int { return b - a })
	}
}

var noOverride override

func (r *rule) overrideFor(value, id string) *override {
	if len(r.ranges) == 0 {
		return cmp.Or(r.overrides[id], &noOverride)
	}
	network, _, _ := strings.Cut(value, "/")
	addr, _ := config.ParseAddress(network)
	for _, bits := range r.ranges {
		if o := r.overrides[netip.PrefixFrom(addr, bits).Masked().String()]; o != nil {
			return o
		}
	}
	return &noOverride
}

// resolve finds the counters that a call is charged to.
func (p *plan) resolve(call Call) (*request, error) {
	if call.Cost < 0 || call.Cost > maxCost {
		return nil, &CallError{"cost", "cost must be zero or more, with at most 15 digits"}
	}
	r := &request{cost: int64(call.Cost)}
	if r.slots = r.first[:0]; len(p.rules) > len(r.first) {
		r.slots = make([]slot, 0, len(p.rules))
	}
	for _, rule := range p.rules {
		value := strings.TrimSpace(call.Keys[rule.Key])
		switch {
		case rule.Key == "":
			p.add(r, rule, "", "", call.Tier)
		case len(value) > maxValueBytes:
			return nil, &CallError{"keys." + rule.Key, fmt.Sprintf("keys.%s is over %d bytes", rule.Key, maxValueBytes)}
		case value != "":
			p.add(r, rule, value, rule.key.ID(value), call.Tier)
		case rule.NeedsKey():
			return nil, &CallError{"keys." + rule.Key, fmt.Sprintf("keys.%s is missing, and the rule %q needs it", rule.Key, rule.name)}
		}
	}
	return r, nil
}

func (p *plan) add(r *request, rule *rule, value, id, tier string) {
	o := rule.overrideFor(value, id)
	if o.exempt && !o.block {
		return
	}
	partition := p.partition(rule.Key, id)
	r.twoPartitions = r.twoPartitions || len(r.slots) > 0 && partition != r.partition
	r.partition, r.blocked = partition, r.blocked || o.block
	r.slots = append(r.slots, slot{
		allowance: cmp.Or(o.allowance, rule.tiers[tier], rule.standard),
		id:        id, counter: rule.prefixes[r.partition] + id, blocked: o.block,
	})
}

// edge returns the start of the quota's period that holds t, or of the n-th after that.
func (r *rule) edge(t time.Time, n int) time.Time { return r.Quota.Per.Start(t.In(r.zone), n) }

// windowAt returns the time in which the capacity is allowed.
func (a *allowance) windowAt(t time.Time) time.Duration {
	if a.IsQuota() {
		return a.edge(t, 1).Sub(a.edge(t, 0))
	}
	return a.window
}
