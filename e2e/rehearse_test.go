package e2e

import (
	"bufio"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"admit/e2e/harness"
)

const rehearsedConfig = `
rooms:
  sale: {rate: 20/s, max_active: 5, adaptive: {min: 1/s, query: up, target: 1, settle: 100ms}}
  orders: {rate: 20/s, upstream: {url: "http://TRAP"}}
gate:
  listen: TRAP
  origin: http://TRAP
  routes: [{path: /orders, room: orders}, {path: /, room: sale}]
prometheus: {url: "http://TRAP"}
callbacks: {allow: [127.0.0.1/32]}
alerts:
  overload_wait: 1ms
  overload_after: 1ms
  channels: {ops: {type: webhook, url: "http://TRAP"}}
`

// Every address in the config and the environment is one listener, which must hear nothing.
func TestARehearsalTouchesNothingAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, room := range []string{"sale", "orders"} {
		t.Run(room, func(t *testing.T) {
			t.Parallel()
			trap, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			defer trap.Close()
			var touched atomic.Bool
			go func() {
				for conn, err := trap.Accept(); err == nil; conn, err = trap.Accept() {
					touched.Store(true)
					conn.Close()
				}
			}()
			addr, scratch := trap.Addr().String(), t.TempDir()
			stack := harness.On(t, "redis://"+addr, strings.ReplaceAll(rehearsedConfig, "TRAP", addr))
			cmd := stack.Command("admit", "rehearse", "--config", "admit.yaml", "--room", room, "--visitors", "3000", "--for", "10m", "--over", "5s")
			cmd.Env = append(cmd.Env, "TMPDIR="+scratch, "ADMIT_DATA_DIR="+filepath.Join(scratch, "data"),
				"ADMIT_LISTEN="+addr, "ADMIT_ADMIN_LISTEN="+addr, "ADMIT_GATE_LISTEN="+addr)
			var out, said strings.Builder
			cmd.Stdout, cmd.SysProcAttr = &out, &syscall.SysProcAttr{Setpgid: true}
			progress, err := cmd.StderrPipe()
			if err == nil {
				err = cmd.Start()
			}
			if err != nil {
				t.Fatal(err)
			}

			// The second line of progress comes after four seconds. Then press Ctrl-C, which a terminal sends to the whole group.
			words, lines := bufio.NewScanner(io.TeeReader(progress, &said)), 0
			for words.Split(bufio.ScanWords); words.Scan(); {
				if words.Text() != "inside," {
					continue
				}
				if lines++; lines == 2 {
					_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) // a failure shows in what follows
				}
			}
			if err := cmd.Wait(); err == nil || !strings.Contains(out.String(), "The run was interrupted") {
				t.Fatalf("the rehearsal ended with %v:\n%s\n%s", err, out.String(), said.String())
			}
			if text := said.String(); strings.ContainsAny(text, "\r\x1b") || strings.Count(text, " turns\n") != lines {
				t.Errorf("the progress in a pipe is not plain lines: %q", text)
			}
			if touched.Load() {
				t.Error("the rehearsal called an address from the config or the environment")
			}
			if left, _ := os.ReadDir(scratch); len(left) > 0 {
				t.Errorf("the rehearsal left %v behind", left)
			}
			if _, err := os.Stat(filepath.Join(stack.Dir, "rehearsal.html")); err != nil {
				t.Error(err)
			}
		})
	}
}
