package config

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Limit is a named list of rate rules, checked all or nothing.
//
// The defaults that follow from other settings (on_outage, and a rule's name and burst) are
// left empty and worked out by methods, so that they keep following them after a live change.
type Limit struct {
	// OnOutage says what a check answers while Redis is away: local, allow or deny.
	// The default is local, or deny for a limit with a quota.
	OnOutage Outage `json:"on_outage,omitempty"`
	// Rules must all allow a call. A refusal charges none of them.
	Rules []Rule `json:"rules"`
	// Overrides single out callers, by a key's name and then its value. For ip, the value may be a range.
	Overrides map[string]map[string]Override `json:"overrides,omitempty"`
	// Adaptive lets admit scale the rules' rates down by itself.
	Adaptive *Adaptive `json:"adaptive,omitempty"`
}

// Outage is what a limit does without Redis.
type Outage string

// The choices for an outage.
const (
	OutageLocal Outage = "local" // each node enforces its share
	OutageAllow Outage = "allow"
	OutageDeny  Outage = "deny"
)

// Algorithm is how a rule counts.
type Algorithm string

// The algorithms.
const (
	TokenBucket   Algorithm = "token_bucket"
	LeakyBucket   Algorithm = "leaky_bucket"
	FixedWindow   Algorithm = "fixed_window"
	SlidingWindow Algorithm = "sliding_window"
	SlidingLog    Algorithm = "sliding_log"
)

// IsBucket tells the algorithms that have a burst from those that have a window.
func (a Algorithm) IsBucket() bool { return a == TokenBucket || a == LeakyBucket }

// Rule is one rate or quota, counted for each value of a key.
type Rule struct {
	// Name stands for the rule in replies and overrides. The default is its key, or "global",
	// followed by its period if another rule has the same key.
	Name string `json:"name,omitempty"`
	// Key names the part of a call that is counted, such as ip or user. Without one, all calls count together.
	Key string `json:"key,omitempty"`
	Allowance
	// Algorithm is token_bucket (the default), leaky_bucket, fixed_window, sliding_window or sliding_log.
	Algorithm Algorithm `json:"algorithm,omitempty"`
	// Timezone is where a quota's periods begin, such as Asia/Shanghai. The default is UTC.
	Timezone Zone `json:"timezone,omitzero"`
	// Optional skips the rule for a call that lacks its key.
	Optional bool `json:"optional,omitempty"`
	// Shadow counts and logs what the rule would refuse, and refuses nothing.
	Shadow bool `json:"shadow,omitempty"`
	// Tiers changes the allowance for calls that name a tier.
	Tiers map[string]Allowance `json:"tiers,omitempty"`
}

// Allowance is how much a rule lets through.
type Allowance struct {
	// Rate is a count per period, such as 5/m.
	Rate Rate `json:"rate,omitzero"`
	// Burst is a bucket's capacity. The default is the rate's count.
	Burst int64 `json:"burst,omitempty"`
	// Quota is a count per calendar hour, day, week or month, in place of a rate.
	Quota Quota `json:"quota,omitzero"`
}

// Override sets one value of a key apart.
type Override struct {
	// Block refuses every call with this value.
	Block bool `json:"block,omitempty"`
	// Exempt skips the rules that count this key. The other rules still apply.
	Exempt bool `json:"exempt,omitempty"`
	// Tier is used for the rules that count this key, whichever tier the call names.
	Tier string `json:"tier,omitempty"`
	Allowance
	// Rules gives allowances by rule name, for a key that several rules count.
	Rules map[string]Allowance `json:"rules,omitempty"`
}

// Outage returns OnOutage or its default.
func (l *Limit) Outage() Outage {
	if slices.ContainsFunc(l.Rules, func(r Rule) bool { return r.IsQuota() && !r.Shadow }) {
		return cmp.Or(l.OnOutage, OutageDeny)
	}
	return cmp.Or(l.OnOutage, OutageLocal)
}

// RuleName returns the name of the i-th rule, or its default.
func (l *Limit) RuleName(i int) string {
	rule := &l.Rules[i]
	name := cmp.Or(rule.Key, "global")
	for j, other := range l.Rules {
		if j != i && other.Key == rule.Key && other.Name == "" {
			return cmp.Or(rule.Name, name+"-"+rule.Period())
		}
	}
	return cmp.Or(rule.Name, name)
}

// RequiredKeys lists the keys that every call must give.
func (l *Limit) RequiredKeys() []string {
	var keys []string
	for _, rule := range l.Rules {
		if rule.NeedsKey() && !slices.Contains(keys, rule.Key) {
			keys = append(keys, rule.Key)
		}
	}
	return keys
}

// LeadRate returns the rate of the first rule that has one, or the zero Rate.
func (l *Limit) LeadRate() Rate {
	for _, rule := range l.Rules {
		if !rule.IsQuota() {
			return rule.Rate
		}
	}
	return Rate{}
}

// Scaled returns a copy of l with every rate multiplied by factor. Quotas and written bursts stay.
func (l *Limit) Scaled(factor float64) *Limit {
	scale := func(a Allowance) Allowance {
		a.Rate = a.Rate.Scaled(factor)
		return a
	}
	scaled := *l
	scaled.Rules = slices.Clone(l.Rules)
	for i, rule := range l.Rules {
		scaled.Rules[i].Allowance, scaled.Rules[i].Tiers = scale(rule.Allowance), mapValues(rule.Tiers, scale)
	}
	scaled.Overrides = mapValues(l.Overrides, func(values map[string]Override) map[string]Override {
		return mapValues(values, func(o Override) Override {
			o.Allowance, o.Rules = scale(o.Allowance), mapValues(o.Rules, scale)
			return o
		})
	})
	return &scaled
}

func mapValues[V any](from map[string]V, change func(V) V) map[string]V {
	if from == nil {
		return nil
	}
	to := make(map[string]V, len(from))
	for key, value := range from {
		to[key] = change(value)
	}
	return to
}

// NeedsKey says whether a call without the rule's key is a mistake.
func (r *Rule) NeedsKey() bool { return r.Key != "" && !r.Optional && !r.Shadow }

// IsQuota tells a quota from a rate.
func (a Allowance) IsQuota() bool { return a.Quota != Quota{} }

// Period returns the period as text: "1m" or "30s" for a rate, "day" for a quota.
func (a Allowance) Period() string {
	if a.IsQuota() {
		return string(a.Quota.Per)
	}
	return Duration(a.Rate.Per).String()
}

// With returns a, changed by whatever change sets.
func (a Allowance) With(change Allowance) Allowance {
	return Allowance{cmp.Or(change.Rate, a.Rate), cmp.Or(change.Burst, a.Burst), cmp.Or(change.Quota, a.Quota)}
}

// Capacity returns how much an algorithm lets through at once, and how long that takes to come back
// at the allowance's rate. So a window of 0.5/s is one call in two seconds.
func (a Allowance) Capacity(algorithm Algorithm) (int64, time.Duration) {
	capacity := max(1, int64(a.Rate.Count+1e-9))
	if algorithm.IsBucket() {
		capacity = cmp.Or(a.Burst, capacity)
	}
	span := float64(a.Rate.Per) * (float64(capacity) / a.Rate.Count)
	return capacity, time.Duration(math.Round(min(span, float64(10*maxDuration))))
}
