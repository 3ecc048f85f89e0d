package budget

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"admit/internal/store/storetest"
)

// site is a server within a bound. Its path says what a request does.
type site struct {
	*Connections
	t       *testing.T
	addr    string
	release chan struct{}
}

const roomy = 1 << 30

func startSite(t *testing.T, files, memory int64, stall time.Duration, server *http.Server) *site {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &site{NewConnections(files, memory), t, listener.Addr().String(), make(chan struct{})}
	server.Handler = s
	go func() { _ = s.Serve(server, listener, stall) }()
	t.Cleanup(func() { server.Close() })
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if rank, _ := strconv.Atoi(r.URL.Query().Get("rank")); rank > 0 && !Claim(r.Context(), Rank(rank)) {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	} else if ranks[rank].proxied {
		KeepAlive(w)
	}
	switch r.URL.Path {
	case "/read":
		_, _ = io.Copy(io.Discard, r.Body)
	case "/hang":
		body, _ := io.ReadAll(r.Body)
		_ = http.NewResponseController(w).Flush()
		select {
		case <-s.release:
		case <-r.Context().Done():
		}
		fmt.Fprint(w, string(body), r.Context().Err())
	case "/socket":
		if !Linger(r.Context(), func() {}) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		c, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprint(c, "HTTP/1.1 101 Switching Protocols\r\n\r\n")
	case "/endless":
		for piece, err := make([]byte, 1<<20), error(nil); err == nil; {
			_, err = w.Write(piece)
		}
	}
}

func (s *site) send(text string) net.Conn {
	c, err := net.Dial("tcp", s.addr)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { c.Close() })
	_ = c.SetDeadline(time.Now().Add(time.Minute))
	fmt.Fprint(c, text)
	return c
}

func get(path string, rank Rank) string {
	return fmt.Sprintf("GET %s?rank=%d HTTP/1.1\r\nHost: x\r\n\r\n", path, rank)
}

func post(path string, rank Rank, length int) string {
	return fmt.Sprintf("POST %s?rank=%d HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n", path, rank, length)
}

func (s *site) answer(c net.Conn) *http.Response {
	s.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(c), nil)
	if err != nil {
		s.t.Fatal(err)
	}
	return response
}

// fill sends a request until it is refused, and returns how many were not.
func (s *site) fill(request string) (taken int) {
	s.t.Helper()
	for s.answer(s.send(request)).StatusCode != http.StatusServiceUnavailable {
		taken++
	}
	return taken
}

func (s *site) await(what string, done func() bool) {
	s.t.Helper()
	storetest.Await(s.t, what, done)
}

var slowClients = map[string]struct{ first, drip string }{
	"dripping headers":       {"GET / HTTP/1.1\r\nX: ", "x"},
	"idle after a request":   {first: get("/", unranked)},
	"a body that stops":      {first: post("/read", Bypass, 100000)},
	"a body that drips":      {post("/read", Newcomer, 100000), "x"},
	"a body nobody wants":    {first: post("/", unranked, 100000)},
	"not reading the answer": {first: get("/endless", Waiting)},
}

func TestSlowAndIdleConnectionsAreClosed(t *testing.T) {
	t.Parallel()
	const timeout = 100 * time.Millisecond
	s := startSite(t, 100, roomy, timeout, &http.Server{ReadHeaderTimeout: timeout, IdleTimeout: timeout})
	for name, c := range slowClients {
		client := s.send(c.first)
		_, _ = io.ReadAll(s.send("GET / HTTP/1.0\r\n\r\n")) // the one before it has been accepted too
		s.await("a connection to be closed: "+name, func() bool {
			fmt.Fprint(client, c.drip)
			return s.used.Load() == 0 && s.claimed.Load() == 0
		})
	}
}

func TestARequestThatWaitsForItsHandlerIsNeitherTimedNorEvicted(t *testing.T) {
	t.Parallel()
	s := startSite(t, 10, roomy, 500*time.Millisecond, &http.Server{})
	waiting := s.answer(s.send(post("/hang", Bypass, 2) + "hi"))
	time.Sleep(longStall + 200*time.Millisecond)
	for range 20 {
		s.send("GET")
	}
	s.await("evictions", func() bool { return s.Stats().Evicted >= 10 })
	close(s.release)
	if text, err := io.ReadAll(waiting.Body); string(text) != "hi<nil>" {
		t.Fatalf("got %q, %v", text, err)
	}
}

func TestSlowClientsGiveWayToAnyoneWhoSpeaks(t *testing.T) {
	t.Parallel()
	for name, slow := range slowClients {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startSite(t, 20, roomy, time.Hour, &http.Server{})
			for range 24 {
				s.send(slow.first)
			}
			s.await("a request to be served", func() bool {
				response, err := http.ReadResponse(bufio.NewReader(s.send(get("/", Newcomer))), nil)
				return err == nil && response.StatusCode == http.StatusOK
			})
		})
	}
}

func TestEachRankLeavesRoomForTheNext(t *testing.T) {
	t.Parallel()
	s := startSite(t, 200, roomy, time.Hour, &http.Server{})
	if sockets := s.fill(get("/socket", unranked)); sockets < 170 {
		t.Errorf("there was room for %d sockets", sockets)
	}
	for _, c := range []struct {
		rank Rank
		want int
	}{{Held, 120}, {FarPoll, 8}, {Newcomer, 8}, {Waiting, 12}, {Bypass, 6}, {Inside, 6}} {
		if got := s.fill(get("/hang", c.rank)); got != c.want {
			t.Errorf("rank %d had room for %d, want %d", c.rank, got, c.want)
		}
	}
	if health := s.answer(s.send(get("/", unranked))); health.StatusCode != http.StatusOK || !health.Close {
		t.Errorf("with all ranks full, a health check got %+v", health)
	}
}

func TestAVisitorsIdleConnectionOutlastsAStreamOfSlowClients(t *testing.T) {
	t.Parallel()
	s := startSite(t, 20, roomy, time.Hour, &http.Server{})
	visitor := s.send(get("/", Inside))
	s.answer(visitor)
	first := s.send("GET / HTTP/1.1\r\n")
	for range 100 {
		s.send("GET")
	}
	if got := s.answer(first); got.StatusCode != http.StatusServiceUnavailable || got.Header.Get("Retry-After") != "1" {
		t.Errorf("a slow client got %+v", got)
	}
	s.await("the rest to be evicted", func() bool { return s.Stats().Evicted >= 80 })
	fmt.Fprint(visitor, get("/", Inside))
	if got := s.answer(visitor); got.StatusCode != http.StatusOK || got.Close {
		t.Errorf("the visitor got %+v", got)
	}
}

func TestHeadersBeingReadCountAsMemory(t *testing.T) {
	t.Parallel()
	s := startSite(t, 1000, 4<<20, time.Hour, &http.Server{})
	for range 100 {
		s.send("GET / HTTP/1.1\r\nX: " + strings.Repeat("x", 100_000))
	}
	s.await("all but a few to be evicted", func() bool { return s.Stats().Evicted >= 90 })
}
