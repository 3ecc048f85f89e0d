package app

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"admit/internal/store/storetest"
)

// door is a server behind a doorkeeper, as listen makes one.
type door struct {
	t    *testing.T
	addr string
	open atomic.Int64
}

func openDoor(t *testing.T, server *http.Server, most int64) *door {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	d := &door{t: t, addr: listener.Addr().String()}
	go func() { _ = server.Serve(newDoorkeeper(listener, server, &d.open, func() int64 { return most })) }()
	t.Cleanup(func() { server.Close() })
	return d
}

func (d *door) send(text string) net.Conn {
	c, err := net.Dial("tcp", d.addr)
	if err != nil {
		d.t.Fatal(err)
	}
	d.t.Cleanup(func() { c.Close() })
	fmt.Fprint(c, text)
	return c
}

func (d *door) awaitOpen(count int64) {
	d.t.Helper()
	storetest.Await(d.t, fmt.Sprint(count, " open connections"), func() bool { return d.open.Load() == count })
}

const get = "GET / HTTP/1.1\r\nHost: x\r\n\r\n"

func TestSlowAndIdleConnectionsAreClosed(t *testing.T) {
	t.Parallel()
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/read" {
			_, _ = io.Copy(io.Discard, r.Body)
		}
		for piece := make([]byte, 1<<20); r.URL.Path == "/endless"; {
			if _, err := w.Write(piece); err != nil {
				return
			}
		}
	})
	const faster = 300
	for kind, server := range map[string]*http.Server{"plain": newServer(handler), "gate": newStreamingServer(handler, stallTimeout/faster)} {
		for _, timeout := range []*time.Duration{&server.ReadHeaderTimeout, &server.ReadTimeout, &server.WriteTimeout, &server.IdleTimeout} {
			*timeout /= faster
		}
		accepted := make(chan struct{}, 1)
		server.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				accepted <- struct{}{}
			}
		}
		d := openDoor(t, server, 100)
		const post = "POST %s HTTP/1.1\r\nHost: x\r\nContent-Length: 100000\r\n\r\n"
		for name, c := range map[string]struct{ first, drip string }{
			"silent":                 {},
			"dripping headers":       {"GET / HTTP/1.1\r\nX: ", "x"},
			"idle after a request":   {first: get},
			"a body that stops":      {first: fmt.Sprintf(post, "/read")},
			"a body that drips":      {fmt.Sprintf(post, "/read"), "x"},
			"a body nobody wants":    {first: fmt.Sprintf(post, "/")},
			"not reading the answer": {first: strings.Replace(get, "/", "/endless", 1)},
		} {
			client := d.send(c.first)
			<-accepted
			storetest.Await(t, "the "+kind+" listener to close a connection: "+name, func() bool {
				fmt.Fprint(client, c.drip)
				return d.open.Load() == 0
			})
		}
	}
}

func TestTheGateWaitsForAnOriginThatIsSlow(t *testing.T) {
	t.Parallel()
	const stall = 300 * time.Millisecond
	d := openDoor(t, newStreamingServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(2 * stall)
		body, _ := io.ReadAll(r.Body)
		_, _ = r.Body.Read(body)
		time.Sleep(2 * stall)
		fmt.Fprint(w, string(body), r.Context().Err())
	}), stall), 100)
	response, err := http.ReadResponse(bufio.NewReader(d.send("POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\nhi")), nil)
	if err != nil {
		t.Fatal(err)
	}
	if text, _ := io.ReadAll(response.Body); string(text) != "hi<nil>" {
		t.Fatalf("got %q", text)
	}
}

func TestAConnectionPastTheBoundGets503(t *testing.T) {
	t.Parallel()
	d := openDoor(t, newServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			<-r.Context().Done()
		}
	})), 10)
	ask := func() (response *http.Response) {
		storetest.Await(t, "an answer", func() bool { // a refusal waits only so long for the request
			response, _ = http.ReadResponse(bufio.NewReader(d.send(get)), nil)
			return response != nil
		})
		return response
	}
	var busy net.Conn
	for range 10 {
		busy = d.send(strings.Replace(get, "GET", "PUT", 1))
	}
	d.awaitOpen(10)
	if got := ask(); got.StatusCode != http.StatusServiceUnavailable || got.Header.Get("Retry-After") != "1" {
		t.Fatalf("got %+v", got)
	}
	busy.Close()
	d.awaitOpen(9)
	if got := ask(); got.StatusCode != http.StatusOK {
		t.Fatalf("got %+v", got)
	}
}
