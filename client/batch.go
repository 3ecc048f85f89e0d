package client

// MaxBatch is how many items a batch may have.
const MaxBatch = 1000

// BatchJoin is an item of a batch of joins. Beside the join, it has what a single one sends in headers.
type BatchJoin struct {
	Join
	IdempotencyKey *string `json:"idempotency_key,omitempty"`
	Traceparent    string  `json:"traceparent,omitempty"`
	Tracestate     string  `json:"tracestate,omitempty"`
}

// BatchTicket is the answer to a BatchJoin that got a ticket. It never has a Result.
type BatchTicket struct {
	Ticket
	// Replayed says that the ticket is that of an earlier join.
	Replayed bool `json:"replayed,omitempty"`
}

// BatchVerdict is the answer to a check in a batch that was allowed.
type BatchVerdict struct {
	Verdict
	// Headers are the RateLimit fields that a single check would get, if the batch asks for them.
	Headers map[string]string `json:"headers,omitempty"`
}

// batchItem is what a batch answers to an item. A Problem can be read as one too, which then has not succeeded.
type batchItem interface{ succeeded() bool }

func (t BatchTicket) succeeded() bool  { return t.State != "" }
func (v BatchVerdict) succeeded() bool { return v.Allowed }
