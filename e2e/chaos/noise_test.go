package chaos

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"admit/internal/store/storetest"
)

const sampleEvery = 50 * time.Millisecond

// meter measures the machine's noise: how late its own timer fires and, on Linux, how long the
// kernel kept each process waiting for a core. A process that is stopped, or asleep, adds nothing.
type meter struct {
	mu    sync.Mutex
	pids  []int
	noise Noise
}

func startMeter(t *testing.T) *meter {
	m, waited := &meter{pids: []int{os.Getpid()}}, map[string]Time{}
	go func() {
		for t.Context().Err() == nil {
			due := now() + sampleEvery
			time.Sleep(sampleEvery)
			lost := now() - due
			m.mu.Lock()
			m.pids = slices.DeleteFunc(m.pids, func(pid int) bool {
				longest, alive := longestWait(pid, waited)
				lost += longest
				return !alive
			})
			m.noise = append(m.noise, Stall{now(), lost})
			m.mu.Unlock()
		}
	}()
	return m
}

// longestWait returns the longest that a thread of a process has waited for a core since the last call.
func longestWait(pid int, waited map[string]Time) (longest Time, alive bool) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))
	for _, thread := range threads {
		var ran, total Time
		text, _ := os.ReadFile(thread + "/schedstat")
		if _, err := fmt.Sscan(string(text), &ran, &total); err == nil {
			if before, known := waited[thread]; known {
				longest = max(longest, total-before)
			}
			waited[thread] = total
		}
	}
	return longest, len(threads) > 0
}

func (m *meter) watch(pid int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Contains(m.pids, pid) {
		m.pids = append(m.pids, pid)
	}
}

func (m *meter) watchRedis(server *storetest.Server) {
	pid, _ := strconv.Atoi(server.Client.InfoMap(context.Background(), "server").Item("Server", "process_id"))
	m.watch(pid)
}

func (m *meter) read() Noise {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.noise)
}
