// Package promtest runs a real Prometheus for tests.
package promtest

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"admit/internal/store/storetest"
)

// Start runs a Prometheus on loopback until the test ends, and returns its URL.
// The files, by name, are its config prometheus.yml and those that the config names.
func Start(t testing.TB, files map[string]string) string {
	t.Helper()
	dir, addr := t.TempDir(), "127.0.0.1:"+storetest.FreePort(t)
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	server := exec.CommandContext(t.Context(), "prometheus", "--log.level=error",
		"--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+addr)
	server.Dir, server.Stderr = dir, t.Output()
	if err := server.Start(); err != nil {
		t.Fatalf("%v; install it with: scripts/setup prometheus", err)
	}
	t.Cleanup(func() { _ = server.Wait() }) // it has been killed
	storetest.Await(t, "Prometheus", func() bool {
		response, err := http.Get("http://" + addr + "/-/ready")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return "http://" + addr
}
