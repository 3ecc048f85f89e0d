package main

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"path"
	"runtime"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/gorilla/websocket"
	"golang.org/x/sync/errgroup"

	"admit/bench/baseline"
)

const (
	socketBytes metric = "resident bytes a socket"
	turnP50     metric = "p50 ms from turn to message"
	turnP99     metric = "p99 ms from turn to message"

	turnsPerSecond = 200
	// settling is how many turns go unmeasured. A resume is news to every socket, and those messages come first.
	settling = 2 * turnsPerSecond
)

func socketRows() []row {
	return []row{{
		name: "sockets", against: "gorilla's defaults and pub/sub", subject: admitSockets, baseline: plainSockets, alsoFar: true,
		goals: map[metric]goal{socketBytes: atMostTimes(1.0 / 3), turnP99: atMostTimes(4)},
	}}
}

func admitSockets(t *trial) {
	config := roomWith(fmt.Sprintf("rate: %d/s, paused: true, absent_after: 24h", turnsPerSecond))
	// Another process takes the joins, or their garbage would be room for the sockets to grow into.
	filler := admit(config, "--no-worker")(t)
	tickets := t.fill(filler, t.sockets, visitorJoin)
	filler.stop()
	s := t.startAdmit(filler.redis, config, "--no-worker")
	t.startWorker(s.redis)
	a := t.openSockets(s, tickets)
	t.changeRoom(s, `{"paused": false}`)
	t.sleep(time.Duration(t.turns()) * time.Second / turnsPerSecond)
	t.recordLatency(a, func(ticket string) time.Time {
		var found struct {
			AdmittedAt time.Time `json:"admitted_at"`
		}
		t.operate(s, http.MethodGet, roomPath+"/tickets/"+codeOf(path.Base(ticket)), "", &found)
		return found.AdmittedAt
	})
}

// publishTurn answers with Redis's clock, which is what dates admit's turns too.
const publishTurn = `local now = redis.call("TIME") redis.call("PUBLISH", ARGV[1], ARGV[2]) return now[1] * 1000000 + now[2]`

func plainSockets(t *trial) {
	tickets := make([]string, t.sockets)
	for i := range tickets {
		tickets[i] = roomPath + "/tickets/" + uuid.NewString()
	}
	s := plain("sockets")(t)
	a := t.openSockets(s, tickets)
	turns, began := map[string]time.Time{}, time.Now()
	for i, ticket := range tickets[:t.turns()] {
		t.sleep(time.Until(began.Add(time.Duration(i) * time.Second / turnsPerSecond)))
		at, err := s.redis.Eval(t.ctx, publishTurn, nil, baseline.Channel, path.Base(ticket)+` {"state": "admitted"}`).Int64()
		t.check(err)
		turns[ticket] = time.UnixMicro(at)
	}
	t.recordLatency(a, func(ticket string) time.Time { return turns[ticket] })
}

// turns is how many turns a run has, settling included.
func (t *trial) turns() int { return min(t.sockets, settling+turnsPerSecond*t.seconds) }

// audience notes when sockets hear of their turn.
type audience struct {
	mu    sync.Mutex
	heard []hearing
	lost  int
}

type hearing struct {
	ticket string
	at     time.Time
}

// openSockets opens a socket for each ticket, and records what they add to the server's memory.
func (t *trial) openSockets(s *server, tickets []string) *audience {
	t.sleep(200 * time.Millisecond)
	before, a := t.residentBytes(s), new(audience)
	conns := make([]*websocket.Conn, len(tickets))
	t.atEnd(func() {
		for _, conn := range conns {
			if conn != nil {
				conn.Close()
			}
		}
	})
	dialer := websocket.Dialer{HandshakeTimeout: replyTimeout, ReadBufferSize: 512, WriteBufferSize: 128}
	group, ctx := errgroup.WithContext(t.ctx)
	group.SetLimit(64)
	for i, ticket := range tickets {
		group.Go(func() (err error) {
			if conns[i], _, err = dialer.DialContext(ctx, "ws://"+s.addr+ticket+"/ws", nil); err != nil {
				return err
			}
			_ = conns[i].NetConn().(*net.TCPConn).SetLinger(0) // or closed ports would be held for a minute
			go a.listen(conns[i], ticket)
			return nil
		})
	}
	t.check(group.Wait())
	t.sleep(time.Second)
	t.record(socketBytes, (t.residentBytes(s)-before)/float64(len(tickets)))
	runtime.GC() // now, and not while this process times messages
	return a
}

func (a *audience) listen(conn *websocket.Conn, ticket string) {
	for told := false; ; {
		_, message, err := conn.ReadMessage()
		if err != nil {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.lost++
			return
		}
		if at := time.Now(); !told && bytes.Contains(message, []byte(`"admitted"`)) {
			told = true
			a.mu.Lock()
			a.heard = append(a.heard, hearing{ticket, at})
			a.mu.Unlock()
		}
	}
}

// recordLatency waits for a run's turns to be heard of, and compares each with the time of the turn.
func (t *trial) recordLatency(a *audience, turnOf func(ticket string) time.Time) {
	var heard []hearing
	var lost int
	t.await("the turns' messages", func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		heard, lost = a.heard, a.lost
		return len(heard) >= t.turns() || lost > 0
	})
	if lost > 0 {
		t.failf("%d sockets were closed", lost)
	}
	var latencies []float64
	for _, h := range heard[settling:t.turns()] {
		latencies = append(latencies, milliseconds(h.at.Sub(turnOf(h.ticket))))
	}
	t.record(turnP50, median(latencies))
	t.record(turnP99, percentile(latencies, 0.99))
}
