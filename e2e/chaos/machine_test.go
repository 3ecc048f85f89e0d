package chaos

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Every process of a world has these limits.
const worldFiles, worldMemory = 1024, "256MiB"

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if out, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
}

// slowClients has more of them come to a front end than it has descriptors or memory for.
func slowClients(w *world) {
	front := pick(w.dice, w.fronts)
	for i := range 3 * worldFiles / 2 {
		c, err := net.Dial("tcp", strings.TrimPrefix([]string{front.API, front.Gate}[i%2], "http://"))
		if err != nil {
			w.t.Fatal(err)
		}
		defer c.Close()
		fmt.Fprint(c, "GET / HTTP/1.1\r\nX: ", strings.Repeat("x", i%4*10_000))
	}
	time.Sleep(outage)
}

// noDescriptors lets a process open nothing, as when the whole machine has run out. It needs Linux.
func noDescriptors(w *world) {
	pid := fmt.Sprint("--pid=", pick(w.dice, w.processes()).PID())
	run(w.t, "prlimit", pid, "--nofile=0:")
	time.Sleep(w.shortOrPastLeases())
	run(w.t, "prlimit", pid, fmt.Sprintf("--nofile=%d:", worldFiles))
}

// steppingClock prepares the servers that the test starts from now on, and returns the fault that sets
// their clock an hour off and then right again. It needs Linux.
func steppingClock(t *testing.T) func(*world) {
	dir := t.TempDir()
	library := filepath.Join(dir, "clock.so")
	run(t, "cc", "-shared", "-fPIC", "-o", library, "testdata/clock.c")
	file, err := os.Create(filepath.Join(dir, "hours"))
	if err != nil {
		t.Fatal(err)
	}
	set := func(hours int8) {
		if _, err := file.WriteAt([]byte{byte(hours)}, 0); err != nil {
			t.Fatal(err)
		}
	}
	set(0)
	t.Setenv("CLOCK_OFFSET_FILE", file.Name())
	t.Setenv("LD_PRELOAD", library)
	return func(w *world) {
		var was int8
		for _, hours := range []int8{1, 0, -1, 0} {
			if hours > was {
				w.history.Steps = append(w.history.Steps, now())
			}
			set(hours)
			was = hours
			if off := time.Until(w.nodes[0].Client.Time(t.Context()).Val()).Round(time.Hour); off != time.Duration(hours)*time.Hour {
				t.Fatalf("Redis's clock is off by %v, and not by %d hours", off, hours)
			}
			time.Sleep(w.shortOrPastLeases())
		}
	}
}

// withoutSteps takes the error of a stepped clock out of a time that admit has just told.
func withoutSteps(told time.Time) Time {
	return told.Add(-time.Until(told).Round(time.Hour)).Sub(began)
}
