package admin

import (
	"strings"
	"unicode/utf8"

	"admit/client"
	"admit/internal/queue"
)

// Request is a job's stored request, without its credentials.
type Request struct {
	Method  string            `json:"method"`
	Path    string            `json:"path"`
	Headers map[string]string `json:"headers"`
	// Body is set if it is UTF-8, and BodyBase64 if it is not.
	Body       *string `json:"body,omitempty"`
	BodyBase64 []byte  `json:"body_base64,omitempty"`
}

func (r *redactor) request(job *queue.Job) *Request {
	if job == nil {
		return nil
	}
	request := &Request{Method: job.Method, Path: r.target(job.Path), Headers: map[string]string{}}
	for name, values := range job.Header {
		request.Headers[name] = r.header(name, strings.Join(values, ", "))
	}
	if body := r.text(string(job.Body)); utf8.ValidString(body) {
		request.Body = &body
	} else {
		request.BodyBase64 = []byte(body)
	}
	return request
}

func (r *redactor) answer(answer *client.Result) *client.Result {
	if answer == nil {
		return nil
	}
	for name, value := range answer.Headers {
		answer.Headers[name] = r.header(name, value)
	}
	if answer.Body != nil {
		answer.Body = new(r.text(*answer.Body))
	}
	answer.BodyBase64 = []byte(r.text(string(answer.BodyBase64)))
	return answer
}
