package gate_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"admit/client"
	"admit/internal/catalog"
)

// dial sends a request with a body of the given size, and leaves its answer unread.
func (s *site) dial(request string, size int) net.Conn {
	conn := must(net.Dial("tcp", strings.TrimPrefix(s.url, "http://")))
	s.t.Cleanup(func() { conn.Close() })
	must(fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: api\r\nContent-Length: %d\r\n\r\n%s", request, size, strings.Repeat("x", size)))
	return conn
}

func TestHeldCallersGetTheirOwnAnswersInOrder(t *testing.T) {
	s := start(t, orders("paused: true, max_active: 1"))
	other := s.addNode()
	var answers []func() reply
	for i := range 50 {
		answers = append(answers, s.stranger().at([]string{s.url, other.url}[i%2]).later("POST", "/api/?"+strconv.Itoa(i), strconv.Itoa(i)))
		s.awaitCounts(i+1, 0)
	}
	equal(t, "held on one node", s.gate.Held(), 25)
	s.set(`{"paused": false}`)
	for i, answer := range answers {
		equal(t, "the answer", answer().expect(200, "").text, "origin"+strconv.Itoa(i))
	}
	for i, r := range s.requests("/api/") {
		equal(t, "the order", r.URL.RawQuery, strconv.Itoa(i))
	}
	s.await("nothing to be left", func() bool {
		return s.gate.Held() == 0 && len(s.redis.Client.Keys(t.Context(), "*room.sale*").Val()) == 3 // settings, state and histograms
	})
}

func TestAWaitThatPassesSendsNothing(t *testing.T) {
	s := start(t, orders("paused: true"))
	for _, size := range []int{0, 30 << 20} {
		refused := s.stranger().send("POST", "/api/brief", strings.Repeat("x", size)).expect(429, "").contains("Prefer: respond-async")
		if got := decode[client.Problem](refused); got.WaitSeconds == nil || got.Reason != client.ReasonPaused || refused.Header.Get("Retry-After") != "1" {
			t.Errorf("got %+v", got)
		}
	}
	s.awaitCounts(0, 0)
	equal(t, "requests at the upstream", len(s.seen), 0)
}

func TestACallerWhoHangsUpLeavesTheLine(t *testing.T) {
	s := start(t, orders("paused: true"))
	for _, size := range []int{0, 100, 1 << 20} {
		conn := s.dial("POST /api/", size)
		s.awaitCounts(1, 0)
		conn.Close()
		s.awaitCounts(0, 0)
	}
	equal(t, "cancelled", s.stats().Totals.Cancelled, 3)
}

func TestABodyThatStaysInItsSocketArrivesWholeOnlyIfItsCallerWaits(t *testing.T) {
	s := start(t, orders("paused: true"))
	var whole atomic.Int64
	s.mux.HandleFunc("/api/upload", func(w http.ResponseWriter, r *http.Request) {
		if n, err := io.Copy(io.Discard, r.Body); err == nil {
			whole.Add(1)
			fmt.Fprint(w, n)
		}
	})
	const size = 1<<20 + 1
	s.dial("POST /api/upload", size).Close()
	sized := s.stranger().later("POST", "/api/upload", strings.Repeat("x", size))
	chunked := make(chan string)
	for _, size := range []int{10, 3 * size} {
		go func() {
			response := must(http.Post(s.url+"/api/upload", "", io.MultiReader(strings.NewReader(strings.Repeat("x", size)))))
			defer response.Body.Close()
			chunked <- strconv.FormatBool(string(must(io.ReadAll(response.Body))) == strconv.Itoa(size))
		}()
	}
	s.awaitCounts(4, 0)
	s.set(`{"paused": false}`)
	equal(t, "the answers", sized().text+" "+<-chunked+" "+<-chunked, strconv.Itoa(size)+" true true")
	s.awaitCounts(0, 0)
	if got := s.stats().Totals; whole.Load() != 3 || got.Errors != 0 {
		t.Errorf("%d whole requests arrived, and the room has %+v", whole.Load(), got)
	}
}

func TestARequestThatHasHadItsTurnDoesNotKeepTheHubFromStopping(t *testing.T) {
	s := start(t, orders("paused: true"))
	release := s.hang("/api/stream", "first")
	answer := s.stranger().later("POST", "/api/stream", "")
	s.awaitCounts(1, 0)
	s.set(`{"paused": false}`)
	s.await("the request", func() bool { return len(s.requests("/api/stream")) == 1 })
	stopped, stop := context.WithCancel(t.Context())
	stop()
	check(s.hub.Run(stopped))
	release()
	answer().expect(200, "")
}

func TestHeldRequestsAreBoundedAndOutlastNoReset(t *testing.T) {
	s := start(t, orders("paused: true"))
	var answers []func() reply
	for range 60 {
		answers = append(answers, s.stranger().later("POST", "/api/", ""))
	}
	s.awaitCounts(60, 0)
	s.stranger().send("POST", "/api/", "").expect(503, "").contains("all the requests that it may")
	s.stranger().send("POST", "/api/async/", "").expect(202, "")
	check(s.catalog.Reset(t.Context(), "sale"))
	for _, answer := range answers {
		answer().expect(503, "").contains("nothing was sent")
	}
}

func TestAHeldRequestOutlastsAnOutageOfRedis(t *testing.T) {
	s := start(t, orders("paused: true"))
	answer := s.stranger().later("POST", "/api/", "")
	s.awaitCounts(1, 0)
	s.stats() // by now the join's own reply has left Redis too
	s.redis.Freeze()
	time.Sleep(4 * time.Second)
	s.redis.Thaw()
	s.await("the room to resume", func() bool {
		return s.catalog.Override(t.Context(), catalog.Room, "sale", []byte(`{"paused": false}`)) == nil
	})
	answer().expect(200, "")
}

func TestARequestThatIsPutOffStillCountsAsHeld(t *testing.T) {
	s := start(t, strings.Replace(orders("spend: each"), "{rate: 1/300ms}", "{key: subject, rate: 1/40s}", 1))
	s.stranger().send("POST", "/api/", "").expect(200, "")
	for range 3 {
		s.dial("POST /api/", 0)
	}
	s.await("all three to be put off", func() bool { return s.stats().Backlogged == 3 && s.gate.Held() == 3 })
}

func TestARoomsExpiryShortensAWait(t *testing.T) {
	s := start(t, orders("paused: true, expire_after: 300ms"))
	s.stranger().send("POST", "/api/", "").expect(429, "").contains("wait_seconds")
}

func TestACallerWithoutAnAnswerNeverGetsA200(t *testing.T) {
	s := start(t, orders("max_active: 1", "timeout: 500ms")+"\n  origin: ORIGIN")
	s.hang("/api/silent", "")
	s.hang("/silent", "")
	status := func(conn net.Conn) int {
		check(conn.SetDeadline(time.Now().Add(20 * time.Second)))
		return must(http.ReadResponse(bufio.NewReader(conn), nil)).StatusCode
	}
	stalled := must(net.Dial("tcp", strings.TrimPrefix(s.url, "http://")))
	defer stalled.Close()
	must(io.WriteString(stalled, "POST /api/silent HTTP/1.1\r\nHost: api\r\nContent-Length: 10\r\n\r\nabc"))
	equal(t, "after an upload that stalls", status(stalled), 408)
	equal(t, "the upstream's errors", s.stats().Totals.Errors, 0)

	for path, arrives := range map[string]func() bool{
		"/api/silent": func() bool { return len(s.requests("/api/silent")) == 2 },
		"/silent":     func() bool { return len(s.requests("/silent")) == 1 },
	} {
		conn := s.dial("POST "+path, 3)
		s.await("the request", arrives)
		check(conn.(*net.TCPConn).CloseWrite())
		if got := status(conn); got < 500 {
			t.Errorf("%s: a caller who closed their own side got %d", path, got)
		}
	}
}
