package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

var (
	//go:embed lua/report.lua
	reportScript string
	//go:embed lua/cycle.lua
	cycleScript string
	//go:embed lua/newcomer.lua
	newcomerScript string
)

// warmUp is how many requests precede a run. They open the server's own connections and load its scripts.
const warmUp = 2000

// outcome is what one run of wrk did.
type outcome struct {
	work
	p99 time.Duration
	// offset is where a stream stopped.
	offset int
}

// wrk loads addr for the length of a run, and fails if any reply is missing or is not what the script expects.
func (t *trial) wrk(addr string, redis *redisServer, script string, args ...string) outcome {
	command := exec.CommandContext(t.ctx, "wrk", append([]string{
		"--threads=1", fmt.Sprint("--connections=", t.connections), fmt.Sprint("--duration=", t.seconds),
		"--timeout=" + replyTimeout.String(), "--script=" + t.writeFile("load.lua", []byte(reportScript+script)), "http://" + addr, "--",
	}, args...)...)
	command.Stderr = os.Stderr
	var redisCPU time.Duration
	if redis != nil {
		redisCPU = -t.redisCPU(redis)
	}
	output, err := command.Output()
	t.check(err)
	if redis != nil {
		redisCPU += t.redisCPU(redis)
	}
	var got struct {
		Replies, Lost, Wrong, Offset int
		Took, P99                    time.Duration
	}
	_, summary, _ := bytes.Cut(output, []byte("\nsummary "))
	if json.Unmarshal(summary, &got) != nil || got.Replies == 0 || got.Lost+got.Wrong > 0 {
		t.failf("wrk met errors:\n%s", output)
	}
	return outcome{work{got.Replies, got.Took, redisCPU}, got.P99, got.Offset}
}

// load warms a server up, and then has wrk go round the requests.
func (t *trial) load(addr string, redis *redisServer, requests []string, status int) outcome {
	t.sendAll(addr, warmUp, requests, expect(status))
	file := t.writeFile("requests", []byte(strings.Join(requests, "\x00")))
	return t.wrk(addr, redis, cycleScript, file, strconv.Itoa(status))
}

// timeLoad records the usual figures of a load.
func (t *trial) timeLoad(addr string, redis *redisServer, requests []string, status int) {
	t.recordLoad(t.load(addr, redis, requests, status))
}

func (t *trial) recordLoad(o outcome) {
	t.record(rate, o.perSecond())
	if o.redisCPU > 0 {
		t.record(redisCPU, o.redisEach())
	}
	t.record(p99, milliseconds(o.p99))
}

func get(path string, headers ...string) string { return request(http.MethodGet, path, "", headers...) }
