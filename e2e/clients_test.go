package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"admit/e2e/harness"
)

// A walk in the manual is a program, whose first line names its file, and then the commands that run it.
var (
	clientWalk = regexp.MustCompile("(?s)```(?:go|ts)\n// (\\S+)\n(.*?)```\n\n```sh\n(.*?)```")
	npmInstall = regexp.MustCompile(`(?m)^npm install .*`)
)

func TestTheManualsClientsRunAJob(t *testing.T) {
	t.Parallel()
	source, _ := filepath.Abs("..")
	manual, err := os.ReadFile("../docs/clients.md")
	walks := clientWalk.FindAllStringSubmatch(string(manual), -1)
	if len(walks) != 2 {
		t.Fatalf("found %d walks: %v", len(walks), err)
	}
	upstream := harness.Record(t, func(w http.ResponseWriter, seen harness.Seen) { fmt.Fprint(w, seen.URI, " ", seen.Body) })
	admit := harness.New(t, "rooms: {orders: {rate: 100/s, upstream: {url: "+upstream.URL+"}}}").Serve()
	for _, walk := range walks {
		file, program, commands := walk[1], walk[2], walk[3]
		t.Run(file, func(t *testing.T) {
			shell := exec.CommandContext(t.Context(), "sh", "-ec", npmInstall.ReplaceAllLiteralString(commands, `ln -s "$ADMIT_SOURCE/.tools/tsclient/node_modules" .`))
			shell.Dir, shell.Env = t.TempDir(), append(os.Environ(), "GOPROXY=off", "GOSUMDB=off", "npm_config_offline=true",
				"ADMIT_SOURCE="+source, "ADMIT_URL="+admit.API, "ADMIT_API_KEY="+harness.APIKey)
			if err := os.WriteFile(filepath.Join(shell.Dir, file), []byte(program), 0o600); err != nil {
				t.Fatal(err)
			}
			if out, err := shell.CombinedOutput(); err != nil || !strings.HasSuffix(string(out), "200 /orders {\"sku\":42}\n") {
				t.Errorf("%v:\n%s", err, out)
			}
		})
	}
}
