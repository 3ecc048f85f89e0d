package queue

import (
	"math"
	"math/rand/v2"
	"time"

	"admit/client"
	"admit/internal/estimate"
)

const maxPoll millis = 30_000

// view is a ticket as lua/view.lua shows it.
type view struct {
	State  client.State  `msgpack:"state"`
	Reason client.Reason `msgpack:"reason"`
	Turn   millis        `msgpack:"turn"`
	Due    millis        `msgpack:"due"`
	// Ends is the latest end of a visit.
	Ends millis `msgpack:"ends"`

	// A waiting ticket has these, and a summary. Halt is set if its own is not the room's.
	Position int     `msgpack:"position"`
	Score    float64 `msgpack:"score"`
	Gaps     int     `msgpack:"gaps"`
	Cost     int     `msgpack:"cost"`
	Lane     string  `msgpack:"lane"`
	Halt     *halt   `msgpack:"halt"`
	Best     *int    `msgpack:"best"`
	Pooled   bool    `msgpack:"pooled"`
	// Joined is set while it has a challenge to answer.
	Joined millis `msgpack:"joined"`
	// Poll is the longest pause before its next read, and Lease how long those may be answered from memory.
	Poll  millis `msgpack:"poll"`
	Lease millis `msgpack:"lease"`

	Job      bool      `msgpack:"job"`
	Task     int64     `msgpack:"task"`
	Tries    int       `msgpack:"tries"`
	RetryAt  millis    `msgpack:"retry_at"`
	WaitEnds millis    `msgpack:"wait_ends"`
	Stored   int64     `msgpack:"stored"` // the size of its result
	Error    string    `msgpack:"error"`
	Status   int       `msgpack:"status"`
	Unknown  bool      `msgpack:"unknown"`
	Callback *delivery `msgpack:"callback"`
	Repeated bool      `msgpack:"repeated"`
	// NotBefore is set while it waits for that.
	NotBefore millis `msgpack:"not_before"`
	// A waiting job has these if its subject has a pace or may have a quota. Ahead counts that subject's jobs.
	Subject string        `msgpack:"subject"`
	Spend   int           `msgpack:"spend"`
	Ahead   int           `msgpack:"ahead"`
	Own     *estimate.Own `msgpack:"own"`
	// Booking is set if a proxied request has started.
	Booking *attemptReply `msgpack:"booking"`

	// A refusal has only these. Ticket is how it stood, or would have, when it was turned away.
	Refused    Cause  `msgpack:"refused"`
	RetryAfter millis `msgpack:"retry_after"`
	Ticket     *view  `msgpack:"ticket"`

	summary *summary
	// ownQuota is the time until its subject can pay for it.
	ownQuota float64
}

func (v *view) attach(s *summary) {
	if v.summary = s; v.Ticket != nil {
		v.Ticket.summary = s
	}
}

func (r *Room) describe(v *view) client.Ticket {
	settings := r.Settings()
	t := client.Ticket{Room: r.Name, State: v.State, Reason: v.Reason, Attempts: v.Tries, Callback: (*client.Callback)(v.Callback)}
	var poll millis
	switch {
	case v.State == client.Waiting:
		poll = r.describeWait(v, &t)
	case v.State.Final():
	case v.Job:
		poll = jitter(toMillis(time.Second))
	default:
		poll = jitter(toMillis(settings.Session.Std() / 2))
	}
	t.PollAfterSeconds = seconds(float64(poll), math.Ceil)
	if v.State == client.Failed || v.State.Final() && v.Unknown {
		t.Error = v.failure()
	}
	return t
}

func (v *view) failure() *client.Failure {
	return &client.Failure{Message: v.Error, Status: v.Status, OutcomeUnknown: v.Unknown}
}

// describeWait fills in what only a waiting ticket has, and returns when to read it again.
func (r *Room) describeWait(v *view, t *client.Ticket) (poll millis) {
	s, settings := v.summary, r.Settings()
	o := v.outlook(&s.room)
	t.Position, t.Message, t.Crowded, poll = v.Position, settings.Message, isCrowded(v.Score), v.Poll
	if t.Reason == "" {
		t.Reason = o.reason
	}
	if o.known {
		figures := []float64{seconds(o.Likely, math.Round), seconds(o.Low, math.Floor), seconds(o.High, math.Ceil)}
		t.WaitSeconds, t.WaitRangeSeconds = &figures[0], figures[1:]
		if o.reason == client.ReasonPerSubject || o.reason == client.ReasonScheduled || o.reason == client.ReasonQuota {
			poll = maxPoll // the script goes by the room's rate
		}
		poll = min(poll, max(toMillis(time.Second), millis(o.Likely)/5))
	}
	if s.Stock != nil && v.Position > 0 {
		t.Unlikely = s.Stock.runsOut(s.room.Staying(v.place()) + float64(s.Active))
	}
	if t.Reason == client.ReasonEarly {
		t.OpensAt = settings.Opening(v.Lane)
		// The first reads after the opening are spread evenly.
		if left := max(0, s.opening(v.Lane)-fromTime(r.Now())); left+s.Spread <= poll+1 {
			return left + s.Spread*millis(1-rand.Float64())
		}
	}
	return jitter(poll)
}

// jitter only ever shortens a pause, so whoever follows it is never taken for absent.
func jitter(pause millis) millis { return pause * millis(1-rand.Float64()/5) }

// seconds rounds milliseconds to hundredths of a second.
func seconds(ms float64, round func(float64) float64) float64 { return round(ms/10) / 100 }
