package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"admit/bench/baseline"
)

// replyTimeout is how long any one reply may take.
const replyTimeout = 10 * time.Second

const withKey = "Authorization: Bearer " + baseline.Key

// request returns a request as it goes on the wire.
func request(method, path, body string, headers ...string) string {
	if method == http.MethodPost {
		headers = append(headers, "Content-Type: application/json", fmt.Sprint("Content-Length: ", len(body)))
	}
	return strings.Join(slices.Concat([]string{method + " " + path + " HTTP/1.1", "Host: 127.0.0.1"}, headers, []string{"", body}), "\r\n")
}

// requestsTo returns a request without a body for each path.
func requestsTo(method string, paths []string) []string {
	requests := make([]string, len(paths))
	for i, path := range paths {
		requests[i] = request(method, path, "")
	}
	return requests
}

// sender sends an exact number of requests and reads their replies, neither of which wrk is made for.
type sender struct {
	t     *trial
	conns []connection
}

type connection struct {
	net.Conn
	reader *bufio.Reader
}

// extendDeadline bounds the next request and its reply.
func (c connection) extendDeadline() {
	_ = c.SetDeadline(time.Now().Add(replyTimeout)) // a closed connection fails the write too
}

func (t *trial) newSender(addr string) *sender {
	s := &sender{t: t}
	t.atEnd(s.close)
	for range t.connections {
		conn, err := net.Dial("tcp", addr)
		t.check(err)
		s.conns = append(s.conns, connection{conn, bufio.NewReader(conn)})
	}
	return s
}

func (s *sender) close() {
	for _, conn := range s.conns {
		conn.Close()
	}
}

// onEach calls use for all the connections at once. The first error ends the context of the rest.
func (s *sender) onEach(ctx context.Context, use func(context.Context, connection) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, conn := range s.conns {
		group.Go(func() error { return use(ctx, conn) })
	}
	return group.Wait()
}

// counter shares out the numbers below count among goroutines.
func counter(count int) (next func() (i int, ok bool)) {
	var taken atomic.Int64
	return func() (int, bool) {
		i := int(taken.Add(1)) - 1
		return i, i < count
	}
}

// send goes round the requests until count are sent. It shows each reply to read, one at a time.
func (s *sender) send(count int, requests []string, read func(*http.Response) error) {
	next := counter(count)
	var reading sync.Mutex
	s.t.check(s.onEach(s.t.ctx, func(ctx context.Context, conn connection) error {
		for i, more := next(); more && ctx.Err() == nil; i, more = next() {
			conn.extendDeadline()
			if _, err := io.WriteString(conn.Conn, requests[i%len(requests)]); err != nil {
				return err
			}
			response, err := http.ReadResponse(conn.reader, nil)
			if err != nil {
				return err
			}
			reading.Lock()
			err = read(response)
			reading.Unlock()
			if err := cmp.Or(err, response.Body.Close()); err != nil {
				return err
			}
		}
		return ctx.Err()
	}))
}

// expect returns a reader of replies that takes only the given statuses.
func expect(statuses ...int) func(*http.Response) error {
	return func(response *http.Response) error {
		if slices.Contains(statuses, response.StatusCode) {
			return nil
		}
		body, _ := io.ReadAll(response.Body) // the status is the fault, and this only explains it
		return fmt.Errorf("got %s, not %v: %.300s", response.Status, statuses, body)
	}
}

// fill repeats a join until count more tickets wait, and returns their URLs. Any that get in at once do not count.
func (s *sender) fill(count int, join string) []string {
	tickets, accept := make([]string, 0, count), expect(http.StatusOK, http.StatusAccepted)
	for attempt := 0; len(tickets) < count; attempt++ {
		if attempt == 10 {
			s.t.failf("the room lets everyone in, so no line forms")
		}
		s.send(count-len(tickets), []string{join}, func(response *http.Response) error {
			if response.StatusCode == http.StatusAccepted {
				tickets = append(tickets, response.Header.Get("Location"))
			}
			return accept(response)
		})
	}
	return tickets
}

// fill puts count tickets in a server's line, and leaves no connection open.
func (t *trial) fill(s *server, count int, join string) []string {
	sender := t.newSender(s.addr)
	defer sender.close()
	return sender.fill(count, join)
}

// sendAll is sender.send on connections of its own.
func (t *trial) sendAll(addr string, count int, requests []string, read func(*http.Response) error) {
	sender := t.newSender(addr)
	defer sender.close()
	sender.send(count, requests, read)
}
