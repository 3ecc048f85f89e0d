package baseline

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"
)

// Channel carries messages for sockets: a ticket's id, a space, and the text to send.
const Channel = "turns"

// hub relays one subscription to its sockets. Each has gorilla's default buffers, a reader and a writer.
type hub struct {
	upgrader websocket.Upgrader
	outboxes sync.Map // ticket id → chan string
}

func newHub(redisURL string) (http.Handler, error) {
	rdb, err := connect(redisURL)
	if err != nil {
		return nil, err
	}
	ctx, h := context.Background(), new(hub)
	subscription := rdb.Subscribe(ctx, Channel)
	if _, err := subscription.Receive(ctx); err != nil {
		return nil, err
	}
	go func() {
		for message := range subscription.Channel() {
			id, text, _ := strings.Cut(message.Payload, " ")
			if outbox, ok := h.outboxes.Load(id); ok {
				select {
				case outbox.(chan string) <- text:
				default: // a slow reader must not hold up the rest
				}
			}
		}
	}()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/rooms/{room}/tickets/{id}/ws", h.serve)
	return mux, nil
}

// serve returns once the socket is set up, so that net/http frees the request's goroutine.
func (h *hub) serve(w http.ResponseWriter, r *http.Request) {
	conn, err := h.upgrader.Upgrade(w, r, nil)
	if err != nil {
		return // Upgrade has answered
	}
	id, outbox, closed := r.PathValue("id"), make(chan string, 4), make(chan struct{})
	outbox <- `{"id": "` + id + `", "state": "waiting"}`
	h.outboxes.Store(id, outbox)
	go func() {
		defer close(closed)
		defer h.outboxes.CompareAndDelete(id, outbox)
		for {
			if _, _, err := conn.NextReader(); err != nil {
				return
			}
		}
	}()
	go func() {
		defer conn.Close()
		pings := time.NewTicker(30 * time.Second)
		defer pings.Stop()
		for err := error(nil); err == nil; {
			select {
			case text := <-outbox:
				err = conn.WriteMessage(websocket.TextMessage, []byte(text))
			case <-pings.C:
				err = conn.WriteMessage(websocket.PingMessage, nil)
			case <-closed:
				return
			}
		}
	}()
}
