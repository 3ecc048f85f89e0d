package config

import (
	"maps"
	"slices"
	"strings"
)

const (
	maxRules     = 16
	maxOverrides = 10_000
)

func (l *Limit) check(c checker) {
	oneOf(c.at("on_outage"), &l.OnOutage, "", OutageLocal, OutageAllow, OutageDeny)
	switch {
	case len(l.Rules) == 0:
		c.at("rules").say("is missing; list at least one, such as {key: ip, rate: 5/m}")
	case len(l.Rules) > maxRules:
		c.at("rules").fail("has over %d rules; split the limit", maxRules)
		return
	}
	named := map[string]bool{}
	for i := range l.Rules {
		at := c.at("rules").index(i)
		l.Rules[i].check(at)
		name := l.RuleName(i)
		if named[name] && l.Rules[i].Allowance != (Allowance{}) {
			at.say("is called " + quote(name) + ", as an earlier rule is; give it a name of its own")
		}
		named[name] = true
	}
	for key := range l.Overrides {
		l.checkOverrides(c.at("overrides").at(key), key)
	}
	if l.Adaptive != nil {
		l.Adaptive.check(c.at("adaptive"), nil)
	}
}

func (r *Rule) check(c checker) {
	if c.at("name").given() {
		c.at("name").name(r.Name)
	}
	if c.at("key").given() {
		c.at("key").name(r.Key)
	} else if r.Optional {
		c.at("optional").fail("is for a rule with a key; add one, or remove it")
	}
	switch {
	case c.at("quota").given():
		c.forbid("does not go with a quota; remove it, or make it a rule of its own", "rate", "burst", "algorithm")
	case c.at("rate").require("write one such as 5/m, or a quota such as 10000/day"):
		c.forbid("is for a quota; remove it", "timezone")
		oneOf(c.at("algorithm"), &r.Algorithm, TokenBucket, TokenBucket, LeakyBucket, FixedWindow, SlidingWindow, SlidingLog)
		r.checkChange(c, Allowance{})
	}
	for name, tier := range r.Tiers {
		c.at("tiers").at(name).name(name)
		r.checkChange(c.at("tiers").at(name), tier)
	}
}

// checkChange checks an allowance that stands in for the rule's own.
func (r *Rule) checkChange(c checker, change Allowance) {
	if r.IsQuota() {
		c.forbid("cannot change a quota; write quota instead", "rate", "burst")
		if change.IsQuota() && change.Quota.Per != r.Quota.Per {
			c.at("quota").fail("is not by the %[1]s, as its rule is; write a count per %[1]s", r.Quota.Per)
		}
		return
	}
	if r.Rate == (Rate{}) {
		return
	}
	c.forbid("cannot change a rate; write rate instead", "quota")
	changed, burst := r.With(change), c.at("burst")
	capacity, span := changed.Capacity(r.Algorithm)
	switch {
	case burst.given() && (changed.Burst < 1 || change.Burst == 0 && strings.Trim(burst.node.text, "0") == ""):
		burst.fail("is not above zero; raise it, or leave the key out")
	case burst.given() && changed.Burst != capacity && c.at("algorithm").ok():
		burst.fail("is for a bucket, and a %s allows its rate's count at once; remove it, or use token_bucket", r.Algorithm)
	case span > maxDuration:
		burst.fail("would take over ten years to refill; lower it, or raise the rate")
	}
}

func (l *Limit) checkOverrides(c checker, name string) {
	rules := map[string]*Rule{}
	for i := range l.Rules {
		if l.Rules[i].Key == name {
			rules[l.RuleName(i)] = &l.Rules[i]
		}
	}
	switch {
	case len(rules) == 0 || name == "":
		c.say("is not the key of any rule; add a rule that counts it")
		return
	case len(l.Overrides[name]) > maxOverrides:
		c.fail("has over %d values; let calls name a tier instead", maxOverrides)
		return
	}
	key, seen := NewKey(name), map[string]string{}
	for _, value := range slices.Sorted(maps.Keys(l.Overrides[name])) {
		id := key.OperatorID(value)
		if prefix, ok := key.Range(value); ok {
			id = prefix.String()
		} else if name == IPKey {
			c.at(value).say("is not an address or a range; write it like 192.0.2.7 or 10.0.0.0/8")
		}
		if first, twice := seen[id]; twice {
			c.at(value).say("is the same caller as " + quote(first) + "; keep one")
		}
		seen[id] = value
		l.Overrides[name][value].check(c.at(value), rules)
	}
}

// check is given the rules that count the override's key.
func (o Override) check(c checker, rules map[string]*Rule) {
	names := slices.Sorted(maps.Keys(rules))
	if o.Tier != "" && !slices.ContainsFunc(names, func(name string) bool { _, ok := rules[name].Tiers[o.Tier]; return ok }) {
		c.at("tier").fail("is not a tier of any rule with this key; add it under the rule's tiers")
	}
	if len(names) > 1 {
		c.forbid("could mean any of "+strings.Join(names, ", ")+"; write it under rules, by the rule's name", "rate", "burst", "quota")
	}
	rules[names[0]].checkChange(c, o.Allowance)
	for name, change := range o.Rules {
		if rule := rules[name]; rule != nil {
			rule.checkChange(c.at("rules").at(name), change)
		} else {
			c.at("rules").at(name).say("is not a rule with this key; " + suggest(name, names))
		}
	}
}
