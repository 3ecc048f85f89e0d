package api_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"admit/client"
	"admit/internal/api/apitest"
)

// answer is a reply, read both as a ticket and as a problem.
type answer struct {
	status  int
	header  http.Header
	body    string
	ticket  client.Ticket
	problem client.Problem
}

func call(s *apitest.Stack, method, path, body string, headers ...string) answer {
	reply, text := s.Call(method, path, strings.NewReader(body), headers...)
	a := answer{status: reply.StatusCode, header: reply.Header, body: text}
	_ = json.Unmarshal([]byte(text), &a.ticket) // the transport has checked the shape
	_ = json.Unmarshal([]byte(text), &a.problem)
	return a
}

func anonymous(s *apitest.Stack, room, body string, headers ...string) answer {
	return call(s, http.MethodPost, "/v1/rooms/"+room+"/tickets", body, headers...)
}

func join(s *apitest.Stack, room, body string, headers ...string) answer {
	return anonymous(s, room, body, append(headers, "Authorization", "Bearer "+apitest.Key)...)
}

func (a answer) want(t *testing.T, status int) answer {
	t.Helper()
	if a.status != status {
		t.Fatalf("status = %d, want %d: %.300s", a.status, status, a.body)
	}
	return a
}

// echo is an upstream that answers with what it was sent.
func echo(t *testing.T) string {
	return apitest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s [%s] %q", r.Method, r.RequestURI, r.Header.Get("Content-Type"), body)
	})
}
