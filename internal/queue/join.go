package queue

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"admit/client"
	"admit/internal/config"
)

// Limits on what a join may carry.
const (
	MaxCost          = 1_000_000
	MaxSpendCost     = 1_000_000_000
	MaxSubjectLength = config.MaxSubjectLength
	// MaxDelay is how far off a not_before may be.
	MaxDelay = 366 * 24 * time.Hour

	maxListedPath = 200
)

// These errors mean that a join's id is taken.
var (
	// ErrMismatch means that the first join asked for something else.
	ErrMismatch = errors.New("the ticket exists, for a different request")
	// ErrInProgress means that a proxied request has it, and is waiting or being sent.
	ErrInProgress = errors.New("the ticket exists, for a request that is being proxied")
	// ErrStored means that a stored job has the id that a proxied request asks for.
	ErrStored = errors.New("the ticket exists, for a stored request")
)

// Join asks for a ticket. The zero value is an anonymous ticket of cost 1.
type Join struct {
	// ID is random if zero. A join whose ticket exists returns that ticket, and changes nothing.
	ID uuid.UUID
	// Exact makes such a repeat fail with ErrMismatch unless it equals the first join.
	Exact bool
	// Again replaces a final ticket of the same ID with a new one.
	Again bool

	Subject     string
	Lane        string
	Cost        int
	CallbackURL string
	// SpendCost is what a job is charged to the room's spend. Zero means Cost.
	SpendCost int
	// A stored job waits aside until NotBefore, and expires unsent after Deadline. Either may be zero.
	NotBefore, Deadline time.Time
	// Trace is the join's traceparent, for its callbacks.
	Trace string
	// From is where a visitor joins from. It is zero for a caller with an API key.
	From Address
	// Holder makes Subject an access code's, and names the one browser that may use it.
	Holder string
	// Job is the request to send. In a job room, nil is an empty POST.
	Job *Job

	// Claim takes up a turn that is given at once, as in [Room.Read].
	Claim bool
	// IfFree takes a turn only if there is one now, and is otherwise refused as Busy. If that
	// turn is never claimed, the ticket vanishes instead of returning to the line.
	IfFree bool
}

// InvalidError is a join that is wrong in itself.
type InvalidError struct {
	// Field is the path of the fault in the API's join body.
	Field, Detail string
}

func (e *InvalidError) Error() string { return e.Field + " " + e.Detail }

// Cause is why a room refuses a join.
type Cause string

// The causes of a Refusal.
const (
	MaxWaiting Cause = "max_waiting"
	MaxWait    Cause = "max_wait"
	MaxBytes   Cause = "max_bytes"
	Closed     Cause = "closed"
	SoldOut    Cause = "sold_out"
	Busy       Cause = "busy"
	// Wait means that a held request cannot have its turn in the time that it may wait.
	Wait Cause = "wait"
	// Visited means that the subject has had all its visits, and CodeUsed that an access code is spent or another browser's.
	Visited  Cause = "visits_per_account"
	CodeUsed Cause = "code_used"
	// These refuse reads and answers too.
	Blocked     Cause = "blocked"
	Elsewhere   Cause = "elsewhere"
	WrongAnswer Cause = "answer"
)

var (
	// ErrElsewhere means that a place or a pass is in use from all the networks that it may be.
	ErrElsewhere = &Refusal{Cause: Elsewhere}
	// ErrBlocked means that the caller's address is blocked.
	ErrBlocked = &Refusal{Cause: Blocked}
)

// Refusal is a join that the room has turned away. Nothing of it is kept.
type Refusal struct {
	Cause Cause
	// RetryAfter is the soonest that another try could succeed, or zero if nobody can tell.
	RetryAfter time.Duration
	// For the cause Wait, Estimate is how long the request would still have had to wait. If Reason says
	// that nobody can tell, it is the least that the rate allows.
	Estimate time.Duration
	Reason   client.Reason
}

func (r *Refusal) Error() string { return "the room refused the join: " + string(r.Cause) }

type joinCall struct {
	ID       rawID    `msgpack:"id"`
	More     *extras  `msgpack:"more"`
	From     Address  `msgpack:"from"`
	Familiar bool     `msgpack:"familiar"`
	Holder   string   `msgpack:"holder"`
	Claim    bool     `msgpack:"claim"`
	Again    bool     `msgpack:"again"`
	NotAfter int64    `msgpack:"not_after"`
	Nonce    string   `msgpack:"nonce"`
	MaxWait  millis   `msgpack:"max_wait"`
	Verdict  *verdict `msgpack:"verdict"`
}

// extras are the fields that a plain visitor's ticket does without.
type extras struct {
	Subject     string `msgpack:"subject"`
	Lane        string `msgpack:"lane"`
	Cost        int    `msgpack:"cost"`
	CallbackURL string `msgpack:"callback_url"`
	Fingerprint string `msgpack:"fingerprint"`
	Fleeting    bool   `msgpack:"fleeting"`
	Job         bool   `msgpack:"job"`
	Task        int64  `msgpack:"task"`
	Bytes       int    `msgpack:"bytes"`
	Spend       int    `msgpack:"spend"`
	NotBefore   millis `msgpack:"not_before"`
	Deadline    millis `msgpack:"deadline"`
	Target      string `msgpack:"target"`
	Trace       string `msgpack:"trace"`
	Caller      string `msgpack:"caller"`
	Node        string `msgpack:"node"`
}

// Join gives the caller a turn or a place in the line. Its errors are *InvalidError, *Refusal,
// ErrMismatch, ErrInProgress, or else mean that the ticket may not have been stored.
func (r *Room) Join(ctx context.Context, join Join) (*Ticket, error) {
	call, err := r.prepare(&join)
	if err != nil {
		return nil, err
	}
	v, err := r.visit(Use{join.ID, call.From}, func() (view, error) {
		if join.Job != nil {
			j := &batchJoin{call: call, payload: pack(join.Job)}
			r.store(ctx, []*batchJoin{j})
			return j.view, j.err
		}
		return r.joins.Do(ctx, call)
	})
	if err != nil {
		return nil, err
	}
	return r.ticket(ctx, join.ID, &v, join.Claim)
}

// prepare checks a join, fills in its defaults and returns the script's call.
func (r *Room) prepare(join *Join) (joinCall, error) {
	settings := r.Settings()
	if settings.HoldsJobs() && join.Job == nil {
		join.Job = &Job{}
	}
	if err := r.Check(join); err != nil {
		return joinCall{}, err
	}
	if join.ID == uuid.Nil {
		join.ID = uuid.New()
	}
	more := extras{Subject: join.Subject, CallbackURL: join.CallbackURL, Fleeting: join.IfFree, Job: join.Job != nil}
	if join.Lane != "default" {
		more.Lane = join.Lane
	}
	if join.Cost > 1 {
		more.Cost = join.Cost
	}
	more.Spend, more.NotBefore, more.Deadline = join.SpendCost, fromTime(join.NotBefore), fromTime(join.Deadline)
	if join.Exact {
		sum := sha256.Sum256(pack([]any{more, join.Job.fingerprintFields()}))
		more.Fingerprint = string(sum[:8])
	}
	if join.CallbackURL != "" {
		more.Trace = join.Trace
	}
	if join.Job != nil {
		path, _, _ := strings.Cut(join.Job.Path, "?") // a query may hold credentials
		more.Target = fmt.Sprintf("%s %.*s", join.Job.Method, maxListedPath, cmp.Or(path, "/"))
	}
	call := joinCall{ID: toRaw(join.ID), Claim: join.Claim, Again: join.Again}
	if !settings.HoldsJobs() {
		call.From, call.Holder = join.From, join.Holder
		call.Familiar = join.From != 0 && !join.IfFree && r.queue.joiners.note(join.From)
	}
	if r.Blocks(call.From) {
		return joinCall{}, ErrBlocked
	}
	if more != (extras{}) {
		call.More = new(more)
	}
	return call, nil
}

// Check returns the *InvalidError that [Room.Join] would, without asking Redis.
func (r *Room) Check(join *Join) error {
	settings := r.Settings()
	switch _, known := settings.Lanes[join.Lane]; {
	case join.Cost < 0 || join.Cost > MaxCost:
		return &InvalidError{"cost", fmt.Sprintf("must be from 1 to %d", MaxCost)}
	case len(join.Subject) > MaxSubjectLength:
		return &InvalidError{"subject", fmt.Sprintf("is longer than %d bytes", MaxSubjectLength)}
	case !known && join.Lane != "" && join.Lane != "default":
		lanes := "default"
		if len(settings.Lanes) > 0 {
			lanes = strings.Join(slices.Sorted(maps.Keys(settings.Lanes)), ", ")
		}
		return &InvalidError{"lane", "is not one of this room's lanes: " + lanes}
	case !settings.HoldsJobs():
		return join.checkVisitor()
	case join.SpendCost < 0 || join.SpendCost > MaxSpendCost:
		return &InvalidError{"spend_cost", fmt.Sprintf("must be from 1 to %d", MaxSpendCost)}
	case !join.NotBefore.IsZero() && join.NotBefore.Sub(r.Now()) > MaxDelay:
		return &InvalidError{"not_before", "is over a year away"}
	case !join.Deadline.IsZero() && !join.Deadline.After(join.NotBefore):
		return &InvalidError{"deadline", "is not after not_before"}
	}
	if err := r.checkSpend(join); err != nil || join.Job == nil {
		return err
	}
	return join.Job.check()
}

func (join *Join) checkVisitor() error {
	const forJobs = "is for jobs: this room is for visitors and has no upstream"
	switch {
	case join.Job != nil:
		return &InvalidError{"request", "cannot be sent: this room is for visitors and has no upstream"}
	case join.SpendCost != 0:
		return &InvalidError{"spend_cost", forJobs}
	case !join.NotBefore.IsZero():
		return &InvalidError{"not_before", forJobs}
	case !join.Deadline.IsZero():
		return &InvalidError{"deadline", forJobs}
	}
	return nil
}

func (r *Room) refusal(v *view) error {
	switch v.Refused {
	case "":
		return nil
	case "mismatch":
		return ErrMismatch
	case "in_progress":
		return ErrInProgress
	case "stored":
		return ErrStored
	case Elsewhere:
		return ErrElsewhere
	case "deadline":
		return &InvalidError{"deadline", "has passed"}
	case "collision":
		return errors.New("another ticket has the same code")
	case "late":
		return errors.New("the join took too long to reach Redis")
	}
	refusal := &Refusal{Cause: v.Refused, RetryAfter: v.RetryAfter.duration()}
	if t := v.Ticket; t != nil && v.Refused == Wait {
		o := t.outlook(&t.summary.room)
		refusal.Reason, refusal.Estimate = o.reason, millis(float64(t.Position)/t.summary.Rate).duration()
		if o.known {
			refusal.Estimate = millis(o.Likely).duration()
		}
	}
	return refusal
}
