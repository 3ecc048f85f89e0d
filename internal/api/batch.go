package api

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"admit/client"
	"admit/internal/bucket"
	"admit/internal/budget"
	"admit/internal/config"
	"admit/internal/httpx"
	"admit/internal/queue"
)

// itemMemory is what each item counts as in the budget, whatever its length: `{}` too becomes a ticket.
const itemMemory = 1 << 10

// leniently leaves a repeated field or broken UTF-8 to fail the item that has it.
var leniently = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// items are a batch's, each as yet unread.
type items []jsontext.Value

// UnmarshalJSONFrom stops at the first item too many.
func (list *items) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if *list != nil {
		return httpx.Invalid("items", "is given twice")
	}
	if start, err := in.ReadToken(); err != nil {
		return err
	} else if start.Kind() != '[' {
		return httpx.Invalid("items", "must be an array")
	}
	for *list = (items{}); in.PeekKind() != ']'; {
		if len(*list) == client.MaxBatch {
			return httpx.Invalid("items", fmt.Sprintf("has more than %d; split the batch", client.MaxBatch))
		}
		item, err := in.ReadValue()
		if err != nil {
			return err
		}
		*list = append(*list, item.Clone())
	}
	_, err := in.ReadToken()
	return err
}

// serveBatch reads a body that has list in it, and answers with what process makes of the items.
func serveBatch(w http.ResponseWriter, r *http.Request, body any, list *items, process func() ([]any, error)) error {
	defer httpx.MeterBody(r)()
	if err := httpx.ReadJSONUpTo(w, r, body, httpx.MaxJoinBody, leniently); err != nil {
		return err
	}
	if *list == nil {
		return httpx.Invalid("items", "is missing")
	}
	// Like a small body, a small batch gets past large ones.
	memory, bodies := max(0, int64(len(*list))*itemMemory-httpx.FreeBody), budget.Current().Bodies
	if memory > 0 && !bodies.TryAcquire(memory) {
		return httpx.ErrOverloaded
	}
	defer bodies.Release(memory)
	replies, err := process()
	if err == nil {
		httpx.WriteJSON(w, http.StatusOK, map[string][]any{"items": replies})
	}
	return err
}

func (s *Server) joinBatch(w http.ResponseWriter, r *http.Request) error {
	if !budget.Claim(r.Context(), budget.Newcomer) {
		return httpx.ErrOverloaded
	}
	key, err := s.authorize(r, "room", (*config.APIKey).HasRoom)
	if err != nil {
		return err
	}
	room, err := s.queue.Room(r.PathValue("room"))
	if err != nil {
		return err
	}
	if r.Header[httpx.IdempotencyHeader] != nil {
		return httpx.Invalid(httpx.IdempotencyHeader, "cannot cover a batch; give each item its idempotency_key")
	}
	var body struct {
		Items items `json:"items"`
	}
	return serveBatch(w, r, &body, &body.Items, func() ([]any, error) { return s.joinItems(r, room, key, body.Items), nil })
}

// joinItems returns a ticket or a problem for each item.
func (s *Server) joinItems(r *http.Request, room *queue.Room, key *config.APIKey, list items) []any {
	replies, joins, faults := make([]any, len(list)), make([]queue.Join, len(list)), make([]error, len(list))
	trace := httpx.TraceOf(r.Header)
	for i, text := range list {
		joins[i], faults[i] = s.readItem(text, room, key, trace)
	}
	s.guard.ChargeAll(r.Context(), room, s.clientIP(r), joins, faults)
	allowed, indexes := joins[:0], make([]int, 0, len(list))
	for i, fault := range faults {
		if fault != nil {
			replies[i] = httpx.ProblemOf(fault)
		} else {
			allowed, indexes = append(allowed, joins[i]), append(indexes, i)
		}
	}
	for n, joined := range room.JoinAll(r.Context(), allowed) {
		if joined.Err != nil {
			replies[indexes[n]] = httpx.ProblemOf(joined.Err)
		} else {
			replies[indexes[n]] = &client.BatchTicket{Ticket: joined.Ticket.Ticket, Replayed: joined.Ticket.Repeat}
		}
	}
	return replies
}

func (s *Server) readItem(text []byte, room *queue.Room, key *config.APIKey, trace httpx.Trace) (queue.Join, error) {
	var item client.BatchJoin
	if jsontext.Value(text).Kind() == 'n' { // it would pass for an empty join
		return queue.Join{}, httpx.Invalid("items", "has a null; write {} for a join that asks for nothing")
	} else if err := httpx.DecodeJSON(text, &item); err != nil {
		return queue.Join{}, err
	}
	var idempotencyKey string
	if item.IdempotencyKey != nil {
		idempotencyKey = *item.IdempotencyKey
		if err := httpx.CheckIdempotencyKey("idempotency_key", idempotencyKey); err != nil {
			return queue.Join{}, err
		}
	}
	if item.Traceparent != "" {
		trace = httpx.ParseTrace(item.Traceparent, item.Tracestate)
	}
	return s.joinOf(room, key, &item.Join, idempotencyKey, trace)
}

func (s *Server) checkBatch(w http.ResponseWriter, r *http.Request) error {
	key, err := s.authorize(r, "limit", (*config.APIKey).HasLimit)
	if err != nil {
		return err
	}
	var body struct {
		Items   items `json:"items"`
		Headers bool  `json:"headers"`
	}
	return serveBatch(w, r, &body, &body.Items, func() ([]any, error) { return s.checkItems(r, key, body.Items, body.Headers) })
}

// checkItems returns a verdict or a problem for each item.
func (s *Server) checkItems(r *http.Request, key *config.APIKey, list items, withHeaders bool) ([]any, error) {
	replies, calls, indexes := make([]any, len(list)), make([]bucket.Call, 0, len(list)), make([]int, 0, len(list))
	for i, text := range list {
		var check client.Check
		unread := httpx.DecodeJSON(text, &check)
		call, forbidden := callOf(key, &check)
		if err := errors.Join(unread, forbidden); err != nil {
			replies[i] = httpx.ProblemOf(err)
		} else {
			calls, indexes = append(calls, call), append(indexes, i)
		}
	}
	checked, err := s.limiter.CheckAll(r.Context(), r.PathValue("limit"), calls)
	for n := range checked {
		replies[indexes[n]] = checkReply(&checked[n], withHeaders)
	}
	return replies, err
}

func checkReply(c *bucket.Checked, withHeaders bool) any {
	var headers map[string]string
	if withHeaders {
		h := http.Header{}
		httpx.WriteLimitHeaders(h, c.Decision)
		headers = make(map[string]string, len(h))
		for name, values := range h {
			headers[name] = values[0]
		}
	}
	switch {
	case c.Err != nil:
		return httpx.ProblemOf(c.Err)
	case c.Allowed:
		return &client.BatchVerdict{Verdict: verdictOf(&c.Decision), Headers: headers}
	}
	return struct {
		*client.Problem
		Headers map[string]string `json:"headers,omitempty"`
	}{httpx.LimitProblem(c.Decision), headers}
}
