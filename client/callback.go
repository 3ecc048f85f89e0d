package client

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// maxReply bounds what is read of one ticket, whose result may be large.
const maxReply = 128 << 20

// Event is the body of a callback.
type Event struct {
	// ID is the webhook-id header. An event may arrive more than once, always under the same ID.
	ID string `json:"-"`
	// Type is "ticket." and the state that the ticket entered.
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      Ticket    `json:"data"`
}

// VerifyCallback reads a callback, and returns it if it was signed with secret in the last five minutes.
func VerifyCallback(r *http.Request, secret string) (*Event, error) {
	webhook, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return nil, fmt.Errorf("admit: the callback secret: %w", err)
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxReply))
	if err == nil {
		err = webhook.Verify(body, r.Header)
	}
	event := &Event{ID: r.Header.Get(standardwebhooks.HeaderWebhookID)}
	if err == nil {
		err = json.Unmarshal(body, event)
	}
	if err != nil {
		return nil, fmt.Errorf("admit: verifying a callback: %w", err)
	}
	return event, nil
}
