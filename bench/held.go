package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"time"

	"admit/bench/baseline"
)

const (
	heldBytes metric = "resident bytes a request"
	sendP50   metric = "p50 ms from turn to upstream"
	sendP99   metric = "p99 ms from turn to upstream"
)

func jobRouteTo(upstream, settings string) string {
	return roomWith(settings+", upstream: {url: "+upstream+"}") + "gate: {routes: [{path: /, room: sale, wait: 10m}]}\n"
}

func heldRows() []row {
	order := request(http.MethodPost, "/orders", strings.Repeat("x", 100), withKey)
	return []row{
		{
			name: "held/line", against: "httputil.ReverseProxy behind a channel", subject: admitHolds(order), baseline: plainHolds(order),
			goals: map[metric]goal{heldBytes: atMostTimes(1.5)},
		},
		{
			name: "held/free", against: "httputil.ReverseProxy",
			subject: func(t *trial) {
				s := admit(jobRouteTo("http://"+t.startSelf("empty").addr, "rate: 1000000/s, burst: 1000000"))(t)
				t.timeLoad(s.gate, s.redis, []string{order}, http.StatusOK)
			},
			baseline: func(t *trial) {
				t.timeLoad(t.startSelf("proxy", "http://"+t.startSelf("empty").addr).addr, nil, []string{order}, http.StatusOK)
			},
		},
	}
}

func admitHolds(order string) side {
	return func(t *trial) {
		var s *server
		// A proxied request's key is its ticket's id, and the ticket lasts until it is answered.
		upstream := t.startTimedUpstream(func(r *http.Request) (turn time.Time, err error) {
			var found struct {
				AdmittedAt time.Time `json:"admitted_at"`
			}
			text, err := t.callAdmin(s, http.MethodGet, roomPath+"/tickets/"+codeOf(r.Header.Get("Idempotency-Key")), "")
			if err == nil {
				err = json.Unmarshal(text, &found)
			}
			return found.AdmittedAt, err
		})
		s = admit(jobRouteTo(upstream.url, fmt.Sprintf("rate: %d/s, paused: true", turnsPerSecond)), "--no-worker")(t)
		t.startWorker(s.redis)
		callers := t.holdAll(s, s.gate, order, func() int { return t.roomCounts(s).Waiting })
		t.changeRoom(s, `{"paused": false}`)
		t.recordDelays(upstream, callers)
	}
}

func plainHolds(order string) side {
	return func(t *trial) {
		upstream := t.startTimedUpstream(func(r *http.Request) (time.Time, error) {
			return time.Parse(time.RFC3339Nano, r.Header.Get(baseline.TurnHeader))
		})
		s := t.startSelf("holder", upstream.url)
		s.admin = s.addr
		callers := t.holdAll(s, s.addr, order, func() int { return t.roomCounts(s).Waiting })
		t.changeRoom(s, fmt.Sprint(turnsPerSecond))
		t.recordDelays(upstream, callers)
	}
}

// holdAll sends a request on each of many connections, and records what they add to the server's memory.
func (t *trial) holdAll(s *server, addr, order string, waiting func() int) []net.Conn {
	t.sleep(200 * time.Millisecond)
	before, conns := t.residentBytes(s), make([]net.Conn, t.held)
	for i := range conns {
		conn, err := net.Dial("tcp", addr)
		t.check(err)
		t.atEnd(func() { conn.Close() })
		_ = conn.(*net.TCPConn).SetLinger(0) // or closed ports would be held for a minute
		_, err = io.WriteString(conn, order)
		t.check(err)
		if conns[i] = conn; (i+1)%t.connections == 0 || i+1 == len(conns) {
			t.await("the requests to be held", func() bool { return waiting() == i+1 })
		}
	}
	t.sleep(time.Second)
	t.record(heldBytes, (t.residentBytes(s)-before)/float64(len(conns)))
	runtime.GC() // now, and not while this process times requests
	return conns
}

// timedUpstream notes how long after its turn each request came.
type timedUpstream struct {
	url    string
	mu     sync.Mutex
	delays []float64
	err    error
}

func (t *trial) startTimedUpstream(turnOf func(*http.Request) (time.Time, error)) *timedUpstream {
	u := new(timedUpstream)
	u.url = t.serve(func(_ http.ResponseWriter, r *http.Request) {
		came := time.Now()
		turn, err := turnOf(r)
		u.mu.Lock()
		defer u.mu.Unlock()
		u.delays, u.err = append(u.delays, milliseconds(came.Sub(turn))), cmp.Or(u.err, err)
	})
	return u
}

// recordDelays waits for a run's turns, and checks that the first caller has the upstream's answer.
func (t *trial) recordDelays(u *timedUpstream, callers []net.Conn) {
	turns := min(len(callers), settling+turnsPerSecond*t.seconds)
	t.sleep(time.Duration(turns) * time.Second / turnsPerSecond)
	var delays []float64
	var err error
	t.await("the requests to arrive", func() bool {
		u.mu.Lock()
		defer u.mu.Unlock()
		delays, err = u.delays, u.err
		return len(delays) >= turns
	})
	t.check(err)
	t.check(callers[0].SetDeadline(time.Now().Add(replyTimeout)))
	response, err := http.ReadResponse(bufio.NewReader(callers[0]), nil)
	t.check(err)
	t.check(expect(http.StatusOK)(response))
	t.record(sendP50, median(delays[settling:turns]))
	t.record(sendP99, percentile(delays[settling:turns], 0.99))
}
