package store

import (
	"context"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Script is a Lua script, joined with the modules that it requires.
type Script struct {
	lua     *redis.Script
	origins []origin // of each line
}

// NewScript reads lua/<name>.lua from the first source that has it.
//
// Redis has no require, so a line's require("x") is resolved here, to the value that
// lua/x.lua returns. A module is evaluated once in a run, after those it requires.
// NewScript panics if a file is missing or modules require each other.
func NewScript(name string, sources ...fs.FS) *Script {
	l := linker{sources: sources, linked: map[string]bool{}}
	var shebang string
	body := l.resolve(name)
	own := originsOf(name, body)
	origins := slices.Concat(l.origins, own)
	if strings.HasPrefix(body, "#!") {
		shebang, body, _ = strings.Cut(body, "\n")
		shebang += "\n"
		origins = slices.Concat(own[:1], l.origins, own[1:])
	}
	return &Script{lua: redis.NewScript(shebang + l.modules.String() + body), origins: origins}
}

// Run runs a script. It may be sent again after a lost reply, so it must be idempotent.
// An error raised in Lua begins with its file and line, and wraps Redis's own.
func (s *Store) Run(ctx context.Context, script *Script, keys []string, args ...any) *redis.Cmd {
	cmd := script.lua.Run(ctx, s.Client, keys, args...)
	if err := cmd.Err(); err != nil {
		cmd.SetErr(script.locate(err))
	}
	return cmd
}

// require begins with a literal, which makes it quick to look for: every start of a program links all scripts.
var require = regexp.MustCompile(`require\(["']([\w-]+)["']\)`)

type linker struct {
	sources []fs.FS
	linked  map[string]bool // false while a module's own requires are being resolved
	modules strings.Builder
	origins []origin // of each line of modules
}

// resolve returns a file's text with each require replaced by its module's variable.
func (l *linker) resolve(name string) string {
	var text strings.Builder
	for line := range strings.Lines(l.read(name)) {
		if found := require.FindStringSubmatch(line); found != nil && !strings.HasPrefix(strings.TrimSpace(line), "--") {
			line = strings.Replace(line, found[0], l.link(found[1]), 1)
		}
		text.WriteString(line)
	}
	return text.String()
}

// link adds a module, once, and returns the variable that holds its value.
func (l *linker) link(module string) string {
	variable := "module_" + strings.ReplaceAll(module, "-", "_")
	switch done, seen := l.linked[module]; {
	case !seen:
		l.linked[module] = false
		body := l.resolve(module)
		fmt.Fprintf(&l.modules, "local %s = (function()\n%s\nend)()\n", variable, body)
		own := originsOf(module, body)
		l.origins = slices.Concat(l.origins, own[:1], own, own[len(own)-1:]) // the wrapper's lines count as their neighbours
		l.linked[module] = true
	case !done:
		panic("store: lua/" + module + ".lua requires itself")
	}
	return variable
}

func (l *linker) read(name string) string {
	path := "lua/" + name + ".lua"
	for _, source := range l.sources {
		if text, err := fs.ReadFile(source, path); err == nil {
			return string(text)
		}
	}
	panic("store: no source has " + path)
}
