package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Patched returns a copy of r changed by a JSON merge patch (RFC 7386), and checked as the file is.
// A null puts a setting back to its default. The error is Mistakes.
func (r *Room) Patched(patch []byte, limits map[string]*Limit) (*Room, error) {
	return patched(r, patch, func(next *Room, c checker) {
		if next.HoldsJobs() != r.HoldsJobs() {
			c.at("upstream").say("decides whether the room holds jobs or visitors; add or remove it in the file")
		}
		next.check(c, limits)
	})
}

// Patched is Room.Patched for a limit. A list, such as the rules, is replaced as a whole.
func (l *Limit) Patched(patch []byte) (*Limit, error) { return patched(l, patch, (*Limit).check) }

func patched[T any](value *T, patch []byte, check func(*T, checker)) (*T, error) {
	var base, change map[string]any
	if err := json.Unmarshal(patch, &change); err != nil || change == nil {
		return nil, Mistakes{{Text: `the change is not a JSON object; write it like {"rate": "100/s"}`}}
	}
	text, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(text, &base)
	}
	if err != nil {
		return nil, fmt.Errorf("copy the settings: %w", err)
	}
	return build("", overlay(jsonNode(base), jsonNode(change)), check)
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
		for _, entry := range change.children {
			if strings.EqualFold(entry.key, old.key) {
				overlay(old, entry)
			}
		}
		old.merged = true
	}
	change.children = append(change.children, base.children...)
	return change
}
