// Package chaos holds admit to its six promises while things break around it.
//
// The tests run the real binaries under load and faults, and record a [History] of all that
// clients, upstreams and the callback receiver saw. [Check] judges that history alone: it asks
// admit nothing. ADMIT_CHAOS=long makes the runs long, and ADMIT_CHAOS_SEED picks other faults.
package chaos

import (
	"slices"
	"time"

	"admit/client"
)

// Time is the time since a run began. All observers share one clock.
type Time = time.Duration

// History is what was seen of admit from outside, in one run.
type History struct {
	Rooms []*Room
	// Calm is a time with no fault, and none before it.
	Calm Span
	// Thaws are the moments at which a frozen process carried on.
	Thaws []Time
	// Steps are the moments at which Redis's clock stepped forward.
	Steps []Time
	Noise Noise
	// Alone says that the run had the machine to itself, so that no noise excuses a room that idles.
	Alone bool
	// Leftovers names what Redis still held when every ticket had ended.
	Leftovers []string
}

// Span is a stretch of time.
type Span struct{ From, To Time }

// Room is a room's settings, and what was seen of it.
type Room struct {
	Name                        string
	Rate                        float64 // a second
	Burst, MaxActive, MaxResult int
	Jobs, Idempotent            bool
	// Paced says that the rate, and not MaxActive, is what holds the line up.
	Paced   bool
	Tickets []*Ticket
	// SubjectRate, unless zero, is each subject's, whose jobs run one at a time. A job that fails is then run again.
	SubjectRate float64
	// Gate says that the room is reached through the gate. It then has Orders, and no Tickets.
	Gate   bool
	Orders []*Order
	// Requests are what the upstream received, in order of arrival.
	Requests []Request
}

// Ticket is an acknowledged join.
type Ticket struct {
	ID string
	// Join runs from the first try to the acknowledgement, which is the first of Sights.
	Join   Span
	Sights []Sight
	// Vanished is when admit answered 404 for it, if it did.
	Vanished time.Duration
	// Visit is the time for which a visitor was certainly inside.
	Visit     Span
	Subject   string
	NotBefore Time
	// Replayed says that it failed and was run again. Sights has only those since then.
	Replayed      bool
	WantsCallback bool
	Callbacks     []Callback
}

// Order is what a caller at the gate asked for, under one key and until they had an answer.
type Order struct {
	Key string
	// Tries counts the caller's requests, but for those of which the gate said that they were not sent.
	Tries int
	// Confirmed says that the caller was told that it is placed, and Stored that they got a ticket.
	Confirmed, Stored bool
}

// Sight is a ticket as a reply or a WebSocket showed it, at some moment of the span.
type Sight struct {
	Span
	State  client.State
	Reason client.Reason
	// Wait is the range of the estimate, or nil.
	Wait           *Span
	Attempts       int
	OutcomeUnknown bool
	ResultBytes    int
}

// Callback is one delivery that the receiver accepted.
type Callback struct {
	EventID string
	State   client.State
	// Timestamp is when the event says that it happened.
	Timestamp Time
}

// Request is one that an upstream received. Its span is the time for which it was certainly open.
type Request struct {
	Span
	// Ticket is its Idempotency-Key, and Order what it asked for if it came through the gate.
	Ticket, Order string
	// Declined says that the answer was 409, 429 or 503, and Answered that it was 200.
	Declined, Answered bool
}

// Noise is how long the machine kept the processes of a run, and its observers, from running.
// Each entry covers the time since the one before.
type Noise []Stall

// Stall is the time lost in one sample.
type Stall struct{ At, Lost Time }

// During returns the time lost in the samples that cover a span.
func (n Noise) During(s Span) (lost Time) {
	first, _ := slices.BinarySearchFunc(n, s.From, func(stall Stall, at Time) int { return int(stall.At - at) })
	for _, stall := range n[first:] {
		if lost += stall.Lost; stall.At >= s.To {
			break
		}
	}
	return lost
}

// last returns the ticket as it was last seen.
func (t *Ticket) last() Sight { return t.Sights[len(t.Sights)-1] }

// requestsByTicket keeps the order of arrival.
func (r *Room) requestsByTicket() map[string][]Request {
	requests := map[string][]Request{}
	for _, request := range r.Requests {
		requests[request.Ticket] = append(requests[request.Ticket], request)
	}
	return requests
}
