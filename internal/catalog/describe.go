package catalog

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// switches has the words for turning a setting on, and off.
var switches = map[string][2]string{
	"paused": {"paused the room", "resumed the room"},
	"closed": {"closed the room", "reopened the room"},
}

// describe says in plain words how settings differ, and whether that names no caller.
func describe(before, after json.RawMessage) (text string, anonymous bool) {
	old, now := flattened(before), flattened(after)
	paths := maps.Clone(old)
	maps.Copy(paths, now)
	var changes []string
	anonymous = true
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if old[path] != now[path] {
			changes = append(changes, DescribeChange(path, old[path], now[path]))
			anonymous = anonymous && !strings.HasPrefix(path, "blocked.") && !strings.Contains(path, "overrides.")
		}
	}
	return strings.Join(changes, ", "), anonymous
}

// DescribeChange says in plain words how one setting changed. An empty value is one that is unset.
func DescribeChange(path, old, now string) string {
	words, isSwitch := switches[path]
	if address, blocked := strings.CutPrefix(path, "blocked."); blocked {
		words, isSwitch = [2]string{"blocked " + address, "unblocked " + address}, true
	}
	switch {
	case isSwitch && now != "":
		return words[0]
	case isSwitch:
		return words[1]
	case now == "true":
		return "turned on " + path
	case old == "true" && now == "":
		return "turned off " + path
	case strings.HasPrefix(path, "upstream.headers."): // its value may be a credential
		return "changed " + path
	case old == "":
		return fmt.Sprintf("set %s to %s", path, now)
	case now == "":
		return fmt.Sprintf("removed %s (it was %s)", path, old)
	}
	return fmt.Sprintf("changed %s from %s to %s", path, old, now)
}

// flattened returns each plain value of some settings, by its path.
func flattened(settings json.RawMessage) map[string]string {
	values := map[string]string{}
	for key, value := range tree(settings) {
		flatten(values, key, value)
	}
	return values
}

func flatten(into map[string]string, path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			flatten(into, path+"."+key, member)
		}
	case []any:
		for i, item := range value {
			if path == "blocked" { // a set, in which an item's position means nothing
				into[fmt.Sprint(path, ".", item)] = "true"
			} else {
				flatten(into, fmt.Sprintf("%s[%d]", path, i), item)
			}
		}
	case float64:
		into[path] = strconv.FormatFloat(value, 'f', -1, 64)
	default:
		if into[path] = fmt.Sprint(value); path == "message" {
			into[path] = strconv.Quote(into[path])
		}
	}
}
