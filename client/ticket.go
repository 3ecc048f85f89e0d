package client

import (
	"encoding/json"
	"time"
)

// State is where a ticket stands.
type State string

// The states of a ticket. The last four are final.
const (
	Waiting   State = "waiting"
	Admitted  State = "admitted"
	Running   State = "running"
	Done      State = "done"
	Failed    State = "failed"
	Cancelled State = "cancelled"
	Expired   State = "expired"
)

// Final reports whether a ticket in this state has ended. Only an operator can undo that, by running
// a failed or expired job again.
func (s State) Final() bool {
	return s == Done || s == Failed || s == Cancelled || s == Expired
}

// Reason says why a ticket waits longer than its position suggests, or why it expired.
type Reason string

// The reasons that a ticket may give.
const (
	ReasonEarly        Reason = "early"         // the room has not opened; there is no position yet
	ReasonPaused       Reason = "paused"        // the operator has paused the room
	ReasonNoWorker     Reason = "no_worker"     // nothing is draining the room
	ReasonSoldOut      Reason = "sold_out"      // the place is kept in case of a restock
	ReasonClosed       Reason = "closed"        // the sale is over
	ReasonUpstreamDown Reason = "upstream_down" // the circuit breaker is open
	ReasonUpstreamBusy Reason = "upstream_busy" // the upstream asked for a pause
	ReasonLearning     Reason = "learning"      // a cap sets the wait, and no visit or job has ended yet to judge it by
	ReasonQuota        Reason = "quota"         // the wait includes the time until a quota renews
	ReasonStorage      Reason = "storage"       // the wait includes the time until old results are forgotten
	ReasonRetry        Reason = "retry"         // the job has stepped aside until its next attempt
	ReasonScheduled    Reason = "scheduled"     // the job waits aside until its not_before
	ReasonPerSubject   Reason = "per_subject"   // the subject's own rate or cap sets the wait
	ReasonDeadline     Reason = "deadline"      // the job's deadline passed before it was sent
	ReasonAbsent       Reason = "absent"        // the visitor has gone silent
	ReasonChallenge    Reason = "challenge"     // the place counts once its challenge is answered
	ReasonBlocked      Reason = "blocked"       // the place is set aside, since the operator has blocked its address
	ReasonTooLong      Reason = "too_long"      // the ticket waited past expire_after
)

// Ticket is a place in a room, as replies, WebSocket messages and callbacks show it.
type Ticket struct {
	// ID is the only credential for the ticket: keep it secret.
	ID    string `json:"id"`
	Room  string `json:"room"`
	State State  `json:"state"`
	// Position starts at 1. Zero means that the ticket has none.
	Position int `json:"position,omitempty"`
	// WaitSeconds is nil where no estimate can be made; Reason then says why.
	WaitSeconds      *float64  `json:"wait_seconds,omitempty"`
	WaitRangeSeconds []float64 `json:"wait_range_seconds,omitempty"`
	Reason           Reason    `json:"reason,omitempty"`
	PollAfterSeconds float64   `json:"poll_after_seconds,omitempty"`
	URL              string    `json:"url"`
	// Message is the operator's text for those who wait.
	Message string `json:"message,omitempty"`
	// OpensAt is set while the reason is ReasonEarly.
	OpensAt time.Time `json:"opens_at,omitzero"`
	// Unlikely says that stock will probably run out before this ticket's turn.
	Unlikely bool `json:"unlikely,omitempty"`
	// Crowded says that the place comes after the draw, since its address has too many in it.
	Crowded bool `json:"crowded,omitempty"`
	// Challenge is to be answered at URL + "/answer".
	Challenge *Challenge `json:"challenge,omitempty"`
	// Pass is an admitted visitor's signed token.
	Pass string `json:"pass,omitempty"`
	// Attempts counts a job's attempts that failed.
	Attempts int       `json:"attempts,omitempty"`
	Result   *Result   `json:"result,omitempty"`
	Error    *Failure  `json:"error,omitempty"`
	Callback *Callback `json:"callback,omitempty"`
}

// Challenge is what a visitor without an API key is asked.
type Challenge struct {
	// Type is "pow", "turnstile", "hcaptcha" or "recaptcha".
	Type string `json:"type"`
	// A proof of work is a text whose SHA-256, when it follows Salt, begins with Bits zero bits.
	Salt string `json:"salt,omitempty"`
	Bits int    `json:"bits,omitempty"`
	// The other types are answered with the token of the provider's widget.
	SiteKey   string `json:"site_key,omitempty"`
	ScriptURL string `json:"script_url,omitempty"`
}

// Result is the upstream's answer to a job. A failed job has one if its status is in the room's
// upstream.fail_on, or if the answer broke off.
type Result struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
	// Body is set if the answer is UTF-8, and BodyBase64 if it is not.
	Body       *string `json:"body,omitempty"`
	BodyBase64 []byte  `json:"body_base64,omitempty"`
	// Truncated says that the body is only the start of the answer.
	Truncated bool `json:"truncated,omitempty"`
}

// Failure says why a job failed.
type Failure struct {
	Message string `json:"message"`
	// Status is the upstream's last status, if it gave one.
	Status int `json:"status,omitempty"`
	// OutcomeUnknown says that the upstream may have carried the request out.
	OutcomeUnknown bool `json:"outcome_unknown"`
}

// Callback shows the delivery of a ticket's latest callback.
type Callback struct {
	// State is "pending", "retrying", "delivered" or "failed".
	State     string `json:"state"`
	Attempts  int    `json:"attempts,omitempty"`
	LastError string `json:"last_error,omitempty"`
}

// Join is the body of a request for a ticket. Every field is optional.
type Join struct {
	Subject     string   `json:"subject,omitempty"`
	Lane        string   `json:"lane,omitempty"`
	Cost        *int     `json:"cost,omitempty"`
	CallbackURL string   `json:"callback_url,omitempty"`
	Request     *Request `json:"request,omitempty"`
	// SpendCost is what a job is charged to its room's spend, where that is not Cost.
	SpendCost *int `json:"spend_cost,omitempty"`
	// A job waits aside until NotBefore, and expires unsent after Deadline.
	NotBefore time.Time `json:"not_before,omitzero"`
	Deadline  time.Time `json:"deadline,omitzero"`
	// Trace is passed on to the upstream and the callback. It travels in headers.
	Trace Trace `json:"-"`
}

// Trace is a W3C trace context: the values of the headers traceparent and tracestate.
type Trace struct{ Parent, State string }

// Request is what a job sends to its room's upstream.
type Request struct {
	// Method defaults to POST.
	Method string `json:"method,omitempty"`
	// Path, with its query, is added to the upstream's URL.
	Path    string            `json:"path,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	// Body is a JSON string, whose text is sent as it is, or any other JSON value, sent as JSON.
	Body       json.RawMessage `json:"body,omitempty"`
	BodyBase64 []byte          `json:"body_base64,omitempty"`
}
