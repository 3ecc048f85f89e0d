package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// maxFlying is how many requests to one room or limit may be under way before further calls gather.
	maxFlying = 2
	// A batch stays under nginx's default limit of a megabyte. A longer item gains nothing from one.
	maxBatchBytes, maxItemBytes = 512 << 10, 32 << 10
	// retryBatchesAfter is how long calls go singly once a batch has been turned away.
	retryBatchesAfter = time.Minute
)

// errSendAlone means that nothing has come of a call in its batch, so it is to be sent by itself.
var errSendAlone = errors.New("the call was not merged")

// merger lets concurrent calls share a request. It has no timer: calls gather only while others are
// under way, so a lone one waits for nothing. The zero value is ready for use.
type merger[T batchItem] struct {
	mu     sync.Mutex
	routes map[batchRoute]*gathering[T] // only those with a request under way
	// pausedUntil is set when a batch is turned away, as by an older admit or a proxy that does not know the route.
	pausedUntil time.Time
}

// batchRoute is what the calls of a batch have in common.
type batchRoute struct {
	path        string
	withHeaders bool
	timeout     time.Duration
}

type gathering[T batchItem] struct {
	flying int
	next   *batch[T]
}

type batch[T batchItem] struct {
	calls []mergedCall
	bytes int

	done    chan struct{} // closed once the rest is set
	replies []T
	errs    []error
}

type mergedCall struct {
	ctx  context.Context
	item []byte
}

// do makes a call: by alone if few others are under way, and otherwise as item in the next batch.
// A reply may come with a Problem too, for the sake of its headers.
func (m *merger[T]) do(ctx context.Context, c *Client, route batchRoute, item any, alone func() (*T, error)) (*T, error) {
	if !c.Merge || c.key == "" {
		return alone()
	}
	if m.begin(route) {
		defer m.end(c, route)
		return alone()
	}
	text, err := encode(item)
	if err != nil || len(text) > maxItemBytes {
		return alone()
	}
	b, index := m.add(c, route, mergedCall{ctx, text})
	select {
	case <-b.done:
	case <-ctx.Done():
		return nil, unreachable{ctx.Err()}
	}
	if errors.Is(b.errs[index], errSendAlone) {
		return alone()
	}
	return new(b.replies[index]), b.errs[index] // a copy, so that keeping it does not keep the whole batch
}

// begin counts one more request as under way, unless calls should gather instead.
func (m *merger[T]) begin(route batchRoute) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	g := m.gathering(route)
	if g.flying >= maxFlying && !time.Now().Before(m.pausedUntil) {
		return false
	}
	g.flying++
	return true
}

func (m *merger[T]) gathering(route batchRoute) *gathering[T] {
	if m.routes == nil {
		m.routes = map[batchRoute]*gathering[T]{}
	}
	if m.routes[route] == nil {
		m.routes[route] = new(gathering[T])
	}
	return m.routes[route]
}

// add puts a call in the next batch, and returns its place there.
func (m *merger[T]) add(c *Client, route batchRoute, call mergedCall) (*batch[T], int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	g := m.gathering(route)
	if g.next == nil {
		g.next = &batch[T]{done: make(chan struct{})}
	}
	b := g.next
	b.calls, b.bytes = append(b.calls, call), b.bytes+len(call.item)
	if g.flying < maxFlying || len(b.calls) == MaxBatch || b.bytes >= maxBatchBytes {
		m.launch(c, route, g)
	}
	return b, len(b.calls) - 1
}

// end makes way for the calls that have gathered behind a request.
func (m *merger[T]) end(c *Client, route batchRoute) {
	m.mu.Lock()
	defer m.mu.Unlock()
	g := m.routes[route]
	if g.flying--; g.next != nil {
		m.launch(c, route, g)
	} else if g.flying == 0 {
		delete(m.routes, route)
	}
}

func (m *merger[T]) launch(c *Client, route batchRoute, g *gathering[T]) {
	b := g.next
	g.next, g.flying = nil, g.flying+1
	go func() {
		if routeWorks := b.send(c, route); !routeWorks {
			m.mu.Lock()
			m.pausedUntil = time.Now().Add(retryBatchesAfter)
			m.mu.Unlock()
		}
		m.end(c, route)
		close(b.done)
	}()
}

// send sets each call's reply or error. It leaves out the calls whose callers have given up.
func (b *batch[T]) send(c *Client, route batchRoute) (routeWorks bool) {
	b.replies, b.errs = make([]T, len(b.calls)), make([]error, len(b.calls))
	items, indexes := make([][]byte, 0, len(b.calls)), make([]int, 0, len(b.calls))
	for i, call := range b.calls {
		if err := call.ctx.Err(); err != nil {
			b.errs[i] = unreachable{err}
		} else {
			items, indexes = append(items, call.item), append(indexes, i)
		}
	}
	replies, problems, err := sendBatch[T](c, route, items)
	routeWorks = true
	if problem, ok := errors.AsType[*Problem](err); ok && !away(err) {
		routeWorks, err = problem.Field != "", errSendAlone // admit names a room or a limit that is wrong
	}
	for n, i := range indexes {
		if b.errs[i] = err; err != nil {
			continue
		}
		if b.replies[i] = replies[n]; !replies[n].succeeded() {
			b.errs[i] = &problems[n]
		}
	}
	return routeWorks
}

// sendBatch returns a reply for each item, and a problem in the place of each that has not succeeded.
func sendBatch[T batchItem](c *Client, route batchRoute, items [][]byte) ([]T, []Problem, error) {
	if len(items) == 0 {
		return nil, nil, nil
	}
	start := `{"items":[`
	if route.withHeaders {
		start = `{"headers":true,"items":[`
	}
	// The request is no one caller's, so none of them can cancel it.
	ctx, cancel := context.WithTimeout(context.Background(), route.timeout)
	defer cancel()
	body := append(append([]byte(start), bytes.Join(items, []byte(","))...), "]}"...)
	text, _, err := c.roundTrip(ctx, call{method: http.MethodPost, path: route.path}, body)
	if err != nil {
		return nil, nil, err
	}
	var replies struct{ Items []T }
	var problems struct{ Items []Problem }
	if err = json.Unmarshal(text, &replies); err == nil && len(replies.Items) != len(items) {
		err = fmt.Errorf("%d items got %d replies", len(items), len(replies.Items))
	}
	if err == nil && slices.ContainsFunc(replies.Items, func(reply T) bool { return !reply.succeeded() }) {
		err = json.Unmarshal(text, &problems)
	}
	if err != nil {
		return nil, nil, c.notAdmit(err)
	}
	return replies.Items, problems.Items, nil
}
