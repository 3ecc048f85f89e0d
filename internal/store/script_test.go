package store_test

import (
	"testing"
	"testing/fstest"

	"admit/internal/store"
	"admit/internal/store/storetest"
)

func luaFiles(files map[string]string) fstest.MapFS {
	source := fstest.MapFS{}
	for name, text := range files {
		source["lua/"+name+".lua"] = &fstest.MapFile{Data: []byte(text)}
	}
	return source
}

func TestScriptLinksEachModuleOnce(t *testing.T) {
	t.Parallel()
	own := luaFiles(map[string]string{
		"main":    "#!lua flags=allow-oom\n-- require(\"absent\")\nlocal a = require(\"add-one\")\nreturn a + require('base')",
		"add-one": `return require("base") + 1 -- a last comment`,
	})
	other := luaFiles(map[string]string{"base": `return 10 * redis.call("INCR", KEYS[1])`, "main": "return 0"})
	got, err := storetest.New(t).Run(t.Context(), store.NewScript("main", own, other), []string{"runs"}).Int()
	if got != 21 || err != nil {
		t.Fatalf("got %d, %v; want 21", got, err)
	}
}

func TestScriptPanicsOnBrokenRequire(t *testing.T) {
	for want, module := range map[string]string{
		"store: no source has lua/b.lua":   `return require("b")`,
		"store: lua/a.lua requires itself": `return require("a")`,
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got := recover(); got != want {
					t.Errorf("panic = %v", got)
				}
			}()
			store.NewScript("main", luaFiles(map[string]string{"main": `return require("a")`, "a": module}))
		})
	}
}
