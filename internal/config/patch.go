package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// Patched returns a copy of r changed by a JSON merge patch (RFC 7386), and checked as the file is.
// A null puts a setting back to its default. The error is Mistakes.
func (r *Room) Patched(patch []byte, limits map[string]*Limit) (*Room, error) {
	base, change, err := readPatch(r, patch)
	if err == nil {
		err = refuseSecretVariables(change)
	}
	if err != nil {
		return nil, err
	}
	var inherited map[string]string
	if r.HoldsJobs() {
		inherited = r.Upstream.Headers
	}
	return build("", overlay(base, change), func(next *Room, c checker) { next.checkLive(c, r, inherited, limits) })
}

// Patched is Room.Patched for a limit. A list of rules replaces them all, and
// an object changes single rules by name: {"rules": {"ip": {"rate": "10/m"}}}.
func (l *Limit) Patched(patch []byte) (*Limit, error) {
	base, change, err := readPatch(l, patch)
	if err != nil {
		return nil, err
	}
	if byName := change.member("rules"); byName != nil && byName.shape == mapping {
		rules, names := base.member("rules").children, l.RuleNames()
		for _, rule := range byName.children {
			i := slices.Index(names, rule.key)
			if i < 0 {
				return nil, Mistakes{{Key: "rules", Text: fmt.Sprintf("rules has none called %s; %s", quote(rule.key), suggest(rule.key, names))}}
			}
			rules[i] = overlay(rules[i], rule)
		}
		byName.shape, byName.children = list, slices.DeleteFunc(rules, func(rule *node) bool { return rule.removed })
	}
	if overrides := change.member("overrides"); overrides != nil {
		for _, key := range overrides.children {
			for _, caller := range key.children {
				caller.key = OverrideID(key.key, caller.key)
			}
		}
	}
	return build("", overlay(base, change), (*Limit).settle)
}

// settle checks l, and leaves its overrides in the one form that is stored, shown and logged.
func (l *Limit) settle(c checker) {
	l.check(c)
	for key, callers := range l.Overrides {
		l.Overrides[key] = make(map[string]Override, len(callers))
		for value, override := range callers {
			l.Overrides[key][OverrideID(key, value)] = override
		}
		if len(callers) == 0 {
			delete(l.Overrides, key)
		}
	}
}

// OverrideID gives a caller one spelling, so that a change finds an earlier one. It keeps a credential
// out of Redis, replies and the audit log: its digest stands for it.
func OverrideID(name, value string) string {
	key := NewKey(name)
	prefix, isRange := key.Range(value)
	switch {
	case !isRange:
		return key.OperatorID(value)
	case prefix.IsSingleIP() && prefix.Addr().Is4(): // a bare IPv6 address would mean its /64
		return prefix.Addr().String()
	}
	return prefix.String()
}

// RuleNames returns RuleName for each rule.
func (l *Limit) RuleNames() []string {
	names := make([]string, len(l.Rules))
	for i := range names {
		names[i] = l.RuleName(i)
	}
	return names
}

func readPatch(settings any, patch []byte) (base, change *node, err error) {
	var before, after map[string]any
	if err := json.Unmarshal(patch, &after); err != nil || after == nil {
		return nil, nil, Mistakes{{Text: `the change is not a JSON object; write it like {"rate": "100/s"}`}}
	}
	text, err := json.Marshal(settings)
	if err == nil {
		err = json.Unmarshal(text, &before)
	}
	base, change = jsonNode(before), jsonNode(after)
	for _, setting := range change.children {
		setting.key = tidy(setting.key)
	}
	return base, change, err
}

func (n *node) member(key string) *node {
	for _, entry := range n.children {
		if entry.key == key {
			return entry
		}
	}
	return nil
}

func jsonNode(value any) *node {
	n := &node{shape: scalar}
	switch value := value.(type) {
	case nil:
		n.shape = blank
	case map[string]any:
		n.shape = mapping
		for _, key := range slices.Sorted(maps.Keys(value)) {
			entry := jsonNode(value[key])
			entry.key, entry.removed = key, entry.shape == blank
			n.children = append(n.children, entry)
		}
	case []any:
		n.shape = list
		for _, item := range value {
			n.children = append(n.children, jsonNode(item))
		}
	case float64:
		n.text = strconv.FormatFloat(value, 'f', -1, 64)
	default:
		n.text = fmt.Sprint(value)
	}
	return n
}

// overlay puts base behind change, as << does in the file, but at every depth.
func overlay(base, change *node) *node {
	if base.shape != mapping || change.shape != mapping {
		return change
	}
	for _, old := range base.children {
		if entry := change.member(old.key); entry != nil {
			overlay(old, entry)
		}
		old.merged = true
	}
	change.children = append(change.children, base.children...)
	return change
}
