package queue

import (
	"io/fs"
	"maps"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"admit/internal/bucket"
	"admit/internal/store"
)

// luaSources returns each file's text by its module's name.
func luaSources(t *testing.T) map[string]string {
	entries, err := fs.ReadDir(lua, "lua")
	if err != nil {
		t.Fatal(err)
	}
	sources := map[string]string{}
	for _, entry := range entries {
		text, err := lua.ReadFile("lua/" + entry.Name())
		if err != nil {
			t.Fatal(err)
		}
		sources[strings.TrimSuffix(entry.Name(), ".lua")] = string(text)
	}
	return sources
}

// declaredFields returns the fields of each class of fields.lua, with those that it inherits.
func declaredFields(text string) map[string]map[string]bool {
	classes := map[string]map[string]bool{}
	parents := map[string]string{}
	var class string
	for _, m := range regexp.MustCompile(`(?m)^---@(class|field) (\w+)(?:: (\w+))?`).FindAllStringSubmatch(text, -1) {
		if m[1] == "class" {
			class = m[2]
			classes[class], parents[class] = map[string]bool{}, m[3]
		} else {
			classes[class][m[2]] = true
		}
	}
	for class, parent := range parents {
		maps.Copy(classes[class], classes[parent])
	}
	return classes
}

func TestEveryStoredFieldIsDeclared(t *testing.T) {
	sources := luaSources(t)
	declared, used := declaredFields(sources["fields"]), map[string]bool{}
	delete(sources, "fields")
	use := func(class, field, where string) {
		if used[field] = true; !declared[class][field] {
			t.Errorf("%s uses %s.%s, which fields.lua does not declare", where, class, field)
		}
	}
	// A variable's name tells its class.
	classOf := map[string]string{
		"t": "Ticket", "state": "State", "settings": "Settings", "trends": "Trends", "c": "Subject", "own": "Subject",
	}
	comment, word := regexp.MustCompile(`--.*`), regexp.MustCompile(`\w+(\.\w+)+`)
	for name, text := range sources {
		for _, path := range word.FindAllString(comment.ReplaceAllString(text, ""), -1) {
			parts := strings.Split(path, ".")
			for i, variable := range parts[:len(parts)-1] {
				if class, ok := classOf[variable]; ok {
					use(class, parts[i+1], name+".lua")
				}
			}
		}
	}
	for class, sent := range map[string]reflect.Type{"Settings": reflect.TypeFor[scriptSettings](), "Ticket": reflect.TypeFor[extras]()} {
		for field := range sent.Fields() {
			use(class, field.Tag.Get("msgpack"), sent.Name())
		}
	}
	for class, fields := range declared {
		for field := range fields {
			if !used[field] {
				t.Errorf("nothing uses %s.%s", class, field)
			}
		}
	}
}

func TestLoadingTheModulesWritesNothing(t *testing.T) {
	b := newBench(t, "rate: 1/s, opens_at: 2040-01-01T00:01:00Z, prequeue: 30s")
	b.crowd(3, Join{})
	// New settings, a reset and the start of a draw are all due.
	b.check(b.catalog.Reset(ctx, b.Name))
	b.advance(45 * time.Second)
	probe := "#!lua flags=no-writes\n"
	for name, text := range luaSources(t) {
		if !strings.HasPrefix(text, "#!") && name != "fields" {
			probe += `local _ = require("` + name + "\")\n"
		}
	}
	script := store.NewScript("probe", fstest.MapFS{"lua/probe.lua": {Data: []byte(probe + "return 1")}}, lua, bucket.Lua)
	current := b.current.Load()
	b.check(b.store.Run(ctx, script, b.Room.keys, b.Name, current.revision, pack(current.forScripts()), float64(fromTime(b.now()))).Err())
}
