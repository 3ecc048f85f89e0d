package ticketapi

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/uuid"

	"admit/internal/httpx"
	"admit/internal/queue"
)

// CheckForThirdParty refuses a job that asks a third party to send the room's credentials back.
func CheckForThirdParty(room *queue.Room, job *queue.Job) error {
	if room.Settings().CallsThirdParty() && strings.EqualFold(job.Method, http.MethodTrace) {
		return httpx.Invalid("request.method", "cannot be TRACE in a room with upstream.headers, since the answer would show them")
	}
	return nil
}

// Caller is who a job is sent for. It is the same at the API and at the gate, and after a key's rotation.
type Caller struct {
	// Key is the name of their API key, and Subject the subject that they act as.
	Key, Subject string
	// Stranger is what tells apart those who have no API key.
	Stranger string
}

// UpstreamKey returns what a third party gets in place of the caller's idempotency key. All of a room's
// callers share one account there, where equal keys would get each other's answers. Unlike a ticket's id,
// it outlasts a reset of the room and the loss of Redis, which is when callers repeat themselves.
func (c Caller) UpstreamKey(room *queue.Room, key string) string {
	text := fmt.Appendf(nil, "%q", []string{room.Name, c.Key, c.Subject, c.Stranger, key})
	return uuid.NewHash(sha256.New(), uuid.Nil, text, 4).String()
}
