package main

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"admit/bench/baseline"
	"admit/internal/freeport"
)

// runtimeEnv is given to admit and to every baseline alike. Whatever admit's binaries
// tune in the Go runtime belongs here too, such as "GOGC=400".
var runtimeEnv = []string{}

var admitEnv = []string{
	"ADMIT_API_KEY=" + baseline.Key, "ADMIT_ADMIN_TOKEN=" + adminToken,
	"ADMIT_CALLBACK_SECRET=whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text())), "ADMIT_LOG_LEVEL=error",
}

const adminToken = "the-admin-token-of-the-benchmark"

// server is a running program: admit, a worker or a baseline.
type server struct {
	// addr is its API. Only admit has the other two.
	addr, admin, gate string
	redis             *redisServer
	process           *process.Process
	stop              func()
}

func (s *server) url() string { return "http://" + s.addr }

// start runs a program until the trial ends, and waits until it listens on addr.
func (t *trial) start(addr, program string, args ...string) *server {
	command := exec.CommandContext(t.ctx, program, args...)
	inherited := slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "ADMIT_") })
	command.Env, command.Stderr = slices.Concat(runtimeEnv, inherited, admitEnv), os.Stderr
	t.check(command.Start())
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = command.Wait() // it has said why on standard error
	}()
	s := &server{addr: addr, process: &process.Process{Pid: int32(command.Process.Pid)}, stop: func() {
		_ = command.Process.Kill()
		<-exited
	}}
	t.atEnd(s.stop)
	t.await(program, func() bool {
		select {
		case <-exited:
			t.failf("%s has exited", program)
		default:
		}
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
	return s
}

// startSelf runs this program as a baseline, or as the delaying proxy.
func (t *trial) startSelf(role string, targets ...string) *server {
	self, err := os.Executable()
	t.check(err)
	addr := t.freeAddr()
	return t.start(addr, self, append([]string{"as", role, addr}, targets...)...)
}

func (t *trial) startBaseline(role string, redis *redisServer) *server {
	s := t.startSelf(role, redis.url)
	s.redis = redis
	return s
}

// program starts a server on a Redis of its own. Both sides of a row answer the same requests.
type program func(*trial) *server

func plain(role string) program {
	return func(t *trial) *server { return t.startBaseline(role, t.startRedis()) }
}

func admit(config string, flags ...string) program {
	return func(t *trial) *server { return t.startAdmit(t.startRedis(), config, flags...) }
}

func (t *trial) startAdmit(redis *redisServer, config string, flags ...string) *server {
	api, gate, admin := t.freeAddr(), t.freeAddr(), t.freeAddr()
	// The admin listener is the last to open.
	s := t.start(admin, filepath.Join(t.bin, "admit"), append([]string{
		"serve", "--config", t.writeFile("admit.yaml", []byte(config)), "--redis", redis.url,
		"--listen", api, "--gate-listen", gate, "--admin-listen", admin,
	}, flags...)...)
	s.addr, s.gate, s.admin, s.redis = api, gate, admin, redis
	return s
}

func (t *trial) startWorker(redis *redisServer) {
	addr := t.freeAddr()
	t.start(addr, filepath.Join(t.bin, "worker"), "--redis", redis.url, "--admin-listen", addr)
}

func (t *trial) writeFile(name string, content []byte) string {
	path := filepath.Join(t.tempDir(), name)
	t.check(os.WriteFile(path, content, 0o600))
	return path
}

// serve runs a handler in this process, and returns its URL.
func (t *trial) serve(handler http.HandlerFunc) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	t.check(err)
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }() // if it fails, nothing arrives
	t.atEnd(func() { _ = server.Close() })
	return "http://" + listener.Addr().String()
}

func (t *trial) freeAddr() string {
	port, lock, err := freeport.Reserve()
	t.check(err)
	t.atEnd(func() { _ = lock.Close() })
	return "127.0.0.1:" + port
}

// operate makes a call to the admin API, and decodes the answer into result unless that is nil.
func (t *trial) operate(s *server, method, path, body string, result any) {
	text, err := t.callAdmin(s, method, path, body)
	t.check(err)
	t.check(json.Unmarshal(text, cmp.Or(result, any(new(any)))))
}

// callAdmin may be called from any goroutine.
func (t *trial) callAdmin(s *server, method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(t.ctx, method, "http://"+s.admin+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+adminToken)
	response, err := (&http.Client{Timeout: replyTimeout}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s %s", method, path, response.Status, text)
	}
	return text, err
}

// codeOf returns the start of a ticket's id, by which an operator knows it.
func codeOf(id string) string { return id[:len("01234567-89ab")] }

func (t *trial) changeRoom(s *server, patch string) {
	t.operate(s, http.MethodPatch, roomPath, patch, nil)
}

// counts is what the admin API tells of the room.
type counts struct {
	State           string
	Waiting, Active int
}

func (t *trial) roomCounts(s *server) (c counts) {
	t.operate(s, http.MethodGet, roomPath, "", &c)
	return c
}

func (t *trial) residentBytes(s *server) float64 {
	memory, err := s.process.MemoryInfo()
	t.check(err)
	return float64(memory.RSS)
}

// processCPU includes the worker that admit runs.
func (t *trial) processCPU(s *server) (total time.Duration) {
	var family []*process.Process
	if s.admin != "" {
		family, _ = s.process.Children() // there may be none
	}
	for _, p := range append(family, s.process) {
		times, err := p.Times()
		t.check(err)
		total += time.Duration((times.User + times.System) * float64(time.Second))
	}
	return total
}
