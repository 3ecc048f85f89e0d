package queue

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"admit/client"
)

// send is one attempt, as the upstream sees it.
type send struct {
	job      uuid.UUID
	subject  string
	at, ends time.Duration
	attempt  *Attempt
}

// workload plays a room's workers and its upstream, on the bench's clock.
type workload struct {
	*bench
	// length and outcome say how an attempt goes. Unset, it succeeds at once.
	length  func() time.Duration
	outcome func(*send) Outcome

	sends, running []*send
	turns          []taskRef
}

func (w *workload) time() time.Duration { return w.now().Sub(w.start) }

// join has a job whose turn is free start as soon as time passes.
func (w *workload) join(join Join) *Ticket {
	w.t.Helper()
	t := w.bench.join(join)
	if t.State == client.Admitted {
		w.turns = append(w.turns, w.taskOf(t))
	}
	return t
}

func (w *workload) crowd(size int, join Join) (tickets []*Ticket) {
	for range size {
		tickets = append(tickets, w.join(join))
	}
	return tickets
}

// work lets so much time pass.
func (w *workload) work(d time.Duration) {
	w.t.Helper()
	for end := w.time() + d; ; {
		w.running = slices.DeleteFunc(w.running, w.finishIfDue)
		reply := w.tick()
		reply.Turns, w.turns = append(w.turns, reply.Turns...), nil
		next := min(end, w.time()+reply.Sleep.duration().Truncate(time.Microsecond)+time.Microsecond)
		for _, turn := range reply.Turns {
			w.startJob(turn)
		}
		if len(reply.Turns) > 0 { // a start can wake the room
			next = min(next, w.time()+time.Microsecond)
		} else if w.time() >= end {
			return
		}
		for _, s := range w.running {
			next = min(next, s.ends)
		}
		w.advance(max(0, next-w.time()))
	}
}

func (w *workload) startJob(turn taskRef) {
	call := attemptCall{Step: "start", ID: turn.ID, Task: turn.Task, Nonce: newNonce()}
	reply, err := w.attempts.Do(ctx, call)
	if w.check(err); !reply.OK {
		return
	}
	a := w.newAttempt(ctx, call, reply, nil)
	if refusal := a.Charge(); refusal != nil {
		w.check(a.Finish(ctx, *refusal))
		return
	}
	a.cancel(nil) // it renews no lease
	s := &send{job: a.ID, subject: a.Subject, at: max(w.time(), reply.SendAt.time().Sub(w.start)), attempt: a}
	if s.ends = s.at; w.length != nil {
		s.ends += w.length()
	}
	w.sends, w.running = append(w.sends, s), append(w.running, s)
}

func (w *workload) finishIfDue(s *send) bool {
	if s.ends > w.time() {
		return false
	}
	var outcome Outcome
	if w.outcome != nil {
		outcome = w.outcome(s)
	}
	outcome.Latency = max(time.Millisecond, s.ends-s.at)
	w.check(s.attempt.Finish(ctx, outcome))
	if s.attempt.ended {
		w.discard(taskRef{s.attempt.call.ID, s.attempt.call.Task}) // as asynq does when its handler returns
	}
	return true
}

// order returns which of the jobs each send was for, as their indexes.
func (w *workload) order(jobs []*Ticket) (order []int) {
	for _, s := range w.sends {
		if i := slices.IndexFunc(jobs, func(t *Ticket) bool { return t.UUID == s.job }); i >= 0 {
			order = append(order, i)
		}
	}
	return order
}

// sentAt returns when a job was first sent, or -1.
func (w *workload) sentAt(t *Ticket) time.Duration {
	if i := slices.IndexFunc(w.sends, func(s *send) bool { return s.job == t.UUID }); i >= 0 {
		return w.sends[i].at
	}
	return -1
}
