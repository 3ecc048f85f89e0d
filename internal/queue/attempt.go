package queue

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"admit/client"
	"admit/internal/bucket"
	"admit/internal/loop"
)

const (
	// renewEvery is a third of the lease in lua/moves.lua.
	renewEvery = 2 * time.Second
	// An attempt's steps are repeated while Redis is away: at this interval, and for this long.
	retryEvery, retryFor = 100 * time.Millisecond, 10 * time.Minute
)

// ErrLeaseLost is the cause of an attempt's context ending because the room has given up on it.
var ErrLeaseLost = errors.New("the job's lease was lost")

// Attempt is one try at a job. It holds a slot, and keeps its lease alive, until it is finished.
type Attempt struct {
	Room    *Room
	ID      uuid.UUID
	Job     *Job
	Subject string
	// Failures counts the job's earlier attempts that were held against it.
	Failures int
	// Context ends if the lease is lost, and when the attempt is finished.
	Context context.Context

	// spend is what it is charged, and receipt is set once it has been.
	spend   int
	receipt *string
	booked  booking
	call    attemptCall
	cancel  context.CancelCauseFunc
	// healthy is news for the next renewal of the lease.
	healthy atomic.Bool
	// ended says that the job's ticket is known to have no more need of its task.
	ended bool
}

// Outcome is how an attempt ended. With Error it failed. Otherwise, with Pause or HoldFor, it was not
// sent, and is put off at no cost to the job's attempts. Otherwise it is done.
type Outcome struct {
	// Result is the answer to keep, if this attempt turns out to be the job's last.
	Result *client.Result `msgpack:"-"`
	// Answer is the start of the answer to an attempt that failed, for the operator.
	Answer *client.Result `msgpack:"-"`
	// Used is what the attempt really cost, if that is known.
	Used *int64 `msgpack:"used"`
	// Latency is how long the upstream took to begin its answer, or zero if it was not called.
	Latency time.Duration `msgpack:"-"`
	// Pause is how long the job stays aside before its next attempt.
	Pause time.Duration `msgpack:"-"`
	// HoldFor is how long other jobs have to wait too, for the reason Hold.
	HoldFor time.Duration `msgpack:"-"`
	Hold    client.Reason `msgpack:"reason"`
	// Own confines the hold of an attempt that was not sent to its subject.
	Own bool `msgpack:"own"`

	Error  string `msgpack:"error"`
	Status int    `msgpack:"status"`
	// Retry says that sending the job again is safe.
	Retry bool `msgpack:"retry"`
	// Rejected says that the upstream is well, and has refused the job for good.
	Rejected bool `msgpack:"rejected"`
	// Unknown says that the upstream may have carried the request out.
	Unknown bool `msgpack:"unknown"`
	// Outage says that the fault lies with the upstream as a whole, and Unreachable that it took no connection.
	Outage      bool `msgpack:"outage"`
	Unreachable bool `msgpack:"unreachable"`
	// Abandoned says that the caller or the worker broke the attempt off, which tells nothing of the upstream.
	Abandoned bool `msgpack:"abandoned"`

	// quota is how the one stands that holds the room.
	quota *bucket.Standing
}

type attemptCall struct {
	Step       string       `msgpack:"step"`
	ID         rawID        `msgpack:"id"`
	Task       int64        `msgpack:"task"`
	Nonce      string       `msgpack:"nonce"`
	Repeatable bool         `msgpack:"repeatable"`
	Outcome    *Outcome     `msgpack:"outcome"`
	Result     string       `msgpack:"result"`
	Answer     string       `msgpack:"answer"`
	Receipt    string       `msgpack:"receipt"`
	Quota      *scriptQuota `msgpack:"quota"`
	Latency    millis       `msgpack:"latency"`
	Pause      millis       `msgpack:"pause"`
	HoldFor    millis       `msgpack:"hold_for"`
	Healthy    bool         `msgpack:"healthy"`
}

type attemptReply struct {
	OK     bool   `msgpack:"ok"`
	Needed bool   `msgpack:"needed"`
	SendAt millis `msgpack:"send_at"`
	Lax    bool   `msgpack:"lax"`
	Tries  int    `msgpack:"tries"`
	Spend  int    `msgpack:"spend"`
	// Revision is that of the settings under which the attempt began.
	Revision int64   `msgpack:"revision"`
	Paid     *string `msgpack:"paid"`
	Subject  string  `msgpack:"subject"`
}

func newNonce() string { return rand.Text()[:12] }

func (r *Room) newAttempt(ctx context.Context, call attemptCall, started attemptReply, job *Job) *Attempt {
	r.queue.awaitRevision(ctx, started.Revision)
	a := &Attempt{
		Room: r, ID: call.ID.uuid(), Job: job, Subject: started.Subject, spend: max(1, started.Spend), receipt: started.Paid,
		Failures: started.Tries, booked: booking{started.SendAt, started.Lax}, call: call,
	}
	a.Context, a.cancel = context.WithCancelCause(ctx)
	// Most attempts are over before the first renewal, and never need a goroutine.
	timer := time.AfterFunc(renewEvery, a.keepLease)
	context.AfterFunc(a.Context, func() { timer.Stop() })
	return a
}

func (a *Attempt) keepLease() {
	call := a.call
	call.Step = "renew"
	for {
		call.Healthy = a.healthy.Swap(false)
		reply, err := a.Room.retryStep(a.Context, call)
		if err == nil && !reply.OK {
			a.cancel(ErrLeaseLost)
		}
		if !loop.Sleep(a.Context, renewEvery) {
			return
		}
	}
}

// NoteHealthy says that a long attempt is going well, so that a probe which streams for an hour
// does not keep the breaker half-open.
func (a *Attempt) NoteHealthy() { a.healthy.Store(true) }

// Finish records how the attempt ended, and frees its slot. If Redis is away it keeps trying until ctx ends.
func (a *Attempt) Finish(ctx context.Context, outcome Outcome) error {
	defer a.cancel(nil)
	call := a.call
	call.Step = "finish"
	a.Room.setOutcome(&call, &outcome)
	if outcome.Used != nil { // first, so that the next job finds what is given back
		a.settle(ctx, *outcome.Used)
	}
	reply, err := a.Room.retryStep(ctx, call)
	a.ended = err == nil && !reply.Needed
	return err
}

func (r *Room) setOutcome(call *attemptCall, o *Outcome) {
	encode := func(answer *client.Result) string {
		if answer == nil {
			return ""
		}
		text, _ := json.Marshal(answer) // it has only numbers, text and bytes
		return string(text)
	}
	call.Outcome, call.Result, call.Answer, call.Quota = o, encode(o.Result), encode(o.Answer), r.quotaForScripts(o.quota)
	call.Latency, call.Pause, call.HoldFor = toMillis(o.Latency), toMillis(o.Pause), toMillis(o.HoldFor)
}

// retryStep repeats a step until Redis answers. Each step is safe to repeat.
func (r *Room) retryStep(ctx context.Context, call attemptCall) (attemptReply, error) {
	for deadline := time.Now().Add(retryFor); ; {
		reply, err := r.attempts.Do(ctx, call)
		if err == nil || time.Now().After(deadline) || !loop.Sleep(ctx, retryEvery) {
			return reply, err
		}
	}
}

// Lift ends the holds of the room and of its subjects. An upstream that still declines begins new ones.
// It reports whether there may have been any.
func (r *Room) Lift(ctx context.Context) (bool, error) {
	reply, err := r.reports.Do(ctx, reportCall{Report: "lift"})
	return reply.OK, err
}
