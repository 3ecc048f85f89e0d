// Package harness runs the built binaries, on a real Redis, for end-to-end tests.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"admit/internal/app"
	"admit/internal/store/storetest"
)

// The secrets of every process that a Stack starts.
const (
	APIKey         = "test-api-key-0123456789"
	AdminToken     = "test-admin-token-0123456789"
	CallbackSecret = "whsec_dGVzdC1jYWxsYmFjay1zZWNyZXQtMDEyMzQ1Njc4OQ=="
)

var binDir string

// Main builds the binaries and runs a package's tests. Call it from TestMain.
// With ADMIT_TEST_RACE set, the binaries too are built with the race detector.
func Main(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "admit-bin"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	race := fmt.Sprint("-race=", os.Getenv("ADMIT_TEST_RACE") != "")
	if out, err := exec.Command("go", "build", race, "-o", binDir+"/", "admit/cmd/...").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("building the binaries: %v\n%s", err, out))
	}
	m.Run()
}

// Stack is a config file and a Redis, on which any number of processes can be started.
type Stack struct {
	// Redis is the server that New started, if it did.
	Redis *storetest.Server
	// RedisURL is empty for a stack whose front end runs its private Redis.
	RedisURL string
	// Dir is the processes' working folder, and holds admit.yaml.
	Dir string
	// Env is added to the environment of each process started after it is set.
	Env []string
	// Files, unless zero, is the open-file limit of those processes.
	Files int

	t      testing.TB
	binDir string
}

// New returns a stack on a fresh Redis, which is given redisArgs.
func New(t testing.TB, config string, redisArgs ...string) *Stack {
	t.Helper()
	redis := storetest.Start(t, redisArgs...)
	s := On(t, redis.URL, config)
	s.Redis = redis
	return s
}

// On returns a stack on the Redis at url.
func On(t testing.TB, url, config string) *Stack {
	t.Helper()
	s := &Stack{RedisURL: url, Dir: t.TempDir(), t: t, binDir: binDir, Env: []string{
		app.APIKeyVariable + "=" + APIKey,
		app.AdminTokenVariable + "=" + AdminToken,
		app.CallbackSecretVariable + "=" + CallbackSecret,
	}}
	s.WriteConfig(config)
	return s
}

// WithBinaries returns a stack on the same folder and Redis, which runs the binaries in dir.
func (s *Stack) WithBinaries(dir string) *Stack {
	other := *s
	other.binDir, other.Env = dir, slices.Clone(s.Env)
	return &other
}

// WriteConfig replaces the config file. Running processes read it on SIGHUP.
func (s *Stack) WriteConfig(config string) {
	s.t.Helper()
	if err := os.WriteFile(filepath.Join(s.Dir, "admit.yaml"), []byte(config), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// Command returns a call of "admit" or "worker" in the stack's folder and environment.
func (s *Stack) Command(binary string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.binDir, binary), args...)
	if s.Files > 0 {
		cmd = exec.Command("sh", append([]string{"-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, s.Files), "sh"}, cmd.Args...)...)
	}
	// The developer's own settings must not reach it, but their choice of Redis does.
	inherited := slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "ADMIT_") && !strings.HasPrefix(setting, "ADMIT_REDIS_SERVER=")
	})
	cmd.Dir, cmd.Env = s.Dir, slices.Concat(inherited, []string{"ADMIT_REDIS=" + s.RedisURL}, s.Env)
	return cmd
}

// Serve starts `admit serve` on free ports, and waits until it is ready.
func (s *Stack) Serve(args ...string) *Node {
	s.t.Helper()
	flags := []string{"serve"}
	for _, flag := range []string{"--listen", "--admin-listen", "--gate-listen"} {
		flags = append(flags, flag, "127.0.0.1:"+storetest.FreePort(s.t))
	}
	return s.start("admit", append(flags, args...))
}

// Worker starts `worker`, and waits until it is ready.
func (s *Stack) Worker(args ...string) *Node {
	s.t.Helper()
	return s.start("worker", args)
}
