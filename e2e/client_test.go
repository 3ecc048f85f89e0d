package e2e

import (
	"net/http"
	"testing"

	"admit/client"
	"admit/e2e/harness"
	"admit/internal/api/apitest"
)

func TestClientOutlastsARestart(t *testing.T) {
	t.Parallel()
	upstream := harness.Record(t, nil)
	const open = "rooms: {orders: {rate: 100/s, upstream: {url: "
	stack := harness.New(t, open+upstream.URL+"}, paused: true}}")
	admit := stack.Serve()
	c := client.New(admit.API, harness.APIKey)
	waiting := admit.Join("orders", "")

	news, results := make(chan *client.Ticket, 1000), make(chan error, 2)
	go func() {
		_, err := c.Wait(t.Context(), &waiting, func(t *client.Ticket) { news <- t })
		results <- err
	}()
	apitest.Receive(t, news)
	admit.Kill()
	go func() {
		_, err := c.Do(t.Context(), "orders", client.Join{})
		results <- err
	}()
	stack.WriteConfig(open + upstream.URL + "}}}")
	admit.Start()

	for range 2 {
		if err := apitest.Receive(t, results); err != nil {
			t.Error(err)
		}
	}
	if seen := upstream.Seen(); len(seen) != 2 {
		t.Errorf("the upstream saw %d requests for 2 jobs", len(seen))
	}
}

func TestCallbackOutlastsItsWorker(t *testing.T) {
	t.Parallel()
	killed := make(chan struct{})
	receiver := harness.Record(t, func(http.ResponseWriter, harness.Seen) {
		select {
		case <-killed:
		case <-t.Context().Done():
		}
	})
	stack := harness.New(t, "{rooms: {sale: {rate: 1/s}}, callbacks: {allow: [127.0.0.1/32]}}")
	admit, doomed := stack.Serve("--no-worker"), stack.Worker()
	admit.Join("sale", `{"callback_url": "`+receiver.URL+`"}`)
	receiver.Await(1)
	doomed.Kill()
	close(killed)

	// asynq by itself would take longer than Await waits.
	stack.Worker()
	if seen := receiver.Await(2); seen[0].Header.Get("webhook-id") != seen[1].Header.Get("webhook-id") || seen[0].Body != seen[1].Body {
		t.Errorf("the second callback is not the first again: %+v", seen)
	}
}
