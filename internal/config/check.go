package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

var safeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// checker stands at one key, written or not, and notes mistakes there. Each section has a
// check method that takes one, fills in the section's defaults and says what is wrong.
//
// A key gets one mistake at most, and none once a key above it has one. So a
// check need not ask whether a value could be read before it judges it.
type checker struct {
	*findings
	path   string
	node   *node // nil for a key that is left out
	line   int
	parent *checker
}

type findings struct {
	file     string // other files are named relative to it
	mistakes Mistakes
	failed   map[string]bool // by path
}

// build decodes a tree as a T, checks it, and returns it or its Mistakes.
func build[T any](file string, root *node, check func(*T, checker)) (*T, error) {
	value := new(T)
	c := checker{findings: &findings{file: file, failed: map[string]bool{}}, node: root, line: root.line}
	c.decode(reflect.ValueOf(value).Elem())
	check(value, c)
	if len(c.mistakes) == 0 {
		return value, nil
	}
	slices.SortStableFunc(c.mistakes, func(a, b Mistake) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Key, b.Key))
	})
	return nil, c.mistakes
}

// at steps into a key of a struct or a map.
func (c checker) at(key string) checker {
	if c.node == nil {
		return c.enter(key, nil)
	}
	return c.enter(key, c.node.byKey[key])
}

// index steps into an item of a list.
func (c checker) index(i int) checker {
	var item *node
	if c.node != nil && i < len(c.node.items()) {
		item = c.node.items()[i]
	}
	return c.child(fmt.Sprintf("%s[%d]", c.path, i), item)
}

func (c checker) enter(key string, n *node) checker {
	if !safeName.MatchString(key) {
		key = quote(key)
	}
	return c.child(strings.TrimPrefix(c.path+"."+key, "."), n)
}

func (c checker) child(path string, n *node) checker {
	child := checker{findings: c.findings, path: path, node: n, line: c.line, parent: &c}
	if n != nil && n.removed {
		child.node = nil
	} else if n != nil {
		child.line = n.line
	}
	return child
}

// given says whether the key is written, which tells an explicit zero from a default.
func (c checker) given() bool { return c.node != nil }

// ok says whether the key, and each above it, is free of mistakes so far.
func (c checker) ok() bool { return !c.failed[c.path] && (c.parent == nil || c.parent.ok()) }

// fail notes `key is "value", which <text>`, or `key <text>` where there is no value to show.
// The text is a fault, a semicolon and a remedy: "has no period; write 300/s".
func (c checker) fail(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if c.given() && c.node.shape == scalar && !c.node.secret {
		text = "is " + quote(c.node.text) + ", which " + text
	}
	c.say(text)
}

// say notes `key <text>`, without the value.
func (c checker) say(text string) {
	if c.ok() {
		c.failed[c.path] = true
		c.record(text)
	}
}

func (c checker) record(text string) {
	c.mistakes = append(c.mistakes, Mistake{File: c.file, Line: c.line, Key: c.path, Text: cmp.Or(c.path, "the config") + " " + text})
}

// require notes a key that is left out, and says whether it is there and could be read.
func (c checker) require(remedy string) bool {
	if !c.given() {
		c.say("is missing; " + remedy)
	}
	return c.ok()
}

// forbid fails each of the keys that is written, with the same text.
func (c checker) forbid(text string, keys ...string) {
	for _, key := range keys {
		if at := c.at(key); at.given() {
			at.fail("%s", text)
		}
	}
}

// name checks a name that will appear in URLs, headers and Redis keys.
func (c checker) name(name string) {
	if !safeName.MatchString(name) {
		c.record("has an unusable name; use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit")
	}
}

// webURL checks for an absolute http or https URL. It returns nil for anything else.
func (c checker) webURL(text string) *url.URL {
	if c.given() && strings.ContainsAny(text, "@?") {
		c.node.secret = true // it may hold a password or a token
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		c.fail("is not a web address; write it like http://127.0.0.1:9000 or https://example.com")
		return nil
	}
	if _, err := strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16); err != nil {
		c.fail("has no valid port; write one up to 65535")
		return nil
	}
	return u
}

// positive gives a key that is left out its default, and refuses a written zero or negative.
func positive[T ~int | ~int64 | ~float64](c checker, value *T, standard T) {
	switch {
	case !c.given():
		*value = standard
	case *value > 0:
	case standard == 0:
		c.fail("is not above zero; raise it, or leave the key out")
	default:
		c.fail("is not above zero; raise it, or leave the key out to get %v", standard)
	}
}

// oneOf gives a key that is left out its default, and otherwise wants one of the choices, in any letter case.
func oneOf[T ~string](c checker, value *T, standard T, choices ...T) {
	if !c.given() {
		*value = standard
		return
	}
	*value = T(strings.NewReplacer(" ", "_", "-", "_").Replace(tidy(string(*value))))
	if !slices.Contains(choices, *value) {
		c.fail("is unknown; %s", suggest(*value, choices))
	}
}

// refers checks that a written name is one of the file's rooms or limits (the kind), and returns that one, or nil.
func refers[T any](c checker, name, kind string, among map[string]*T) *T {
	switch {
	case !c.given() || among[name] != nil:
	case len(among) == 0:
		c.fail("names no %[1]s; define it under %[1]ss", kind)
	default:
		c.fail("names no %s; %s", kind, suggest(name, slices.Sorted(maps.Keys(among))))
	}
	return among[name]
}

// suggest is the remedy for a word that is not among the choices.
func suggest[T ~string](word T, choices []T) string {
	const most = 30
	if meant := closest(word, choices); meant != "" {
		return "did you mean " + string(meant) + "?"
	}
	var names []string
	for _, choice := range choices[:min(len(choices), most)] {
		names = append(names, string(choice))
	}
	if len(choices) > most {
		names = append(names, "...")
	}
	return "choose from " + strings.Join(names, ", ")
}

// closest returns the choice that word is a likely slip for, or "".
func closest[T ~string](word T, choices []T) (meant T) {
	best := min(len(word)/4+2, 4)
	for _, choice := range choices {
		if len(word) >= len(choice)+best {
			continue
		}
		if distance := levenshtein.ComputeDistance(tidy(string(word)), tidy(string(choice))); distance < best {
			meant, best = choice, distance
		}
	}
	return meant
}

// quote shows a user's text on one line, cut short if it is long.
func quote(text string) string {
	if short := fmt.Sprintf("%.80s", text); short != text {
		text = short + "..."
	}
	return strconv.Quote(text)
}
