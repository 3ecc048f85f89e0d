package queue

import (
	"sync/atomic"
	"time"

	"admit/internal/store"
	"admit/internal/tasks"
)

// Room is one line. It is safe for concurrent use, and concurrent calls share trips to Redis.
type Room struct {
	Name string

	queue *Queue
	// tag is the room's hash tag and the name of its asynq queue, which keeps both on one shard.
	tag     string
	keys    []string
	tasks   *tasks.Queue
	current atomic.Pointer[generation]
	clock   store.Clock
	// ahead is how far that clock is ahead of Redis's, as a duration of whole seconds.
	ahead atomic.Int64
	// latest is the summary of the last batch that had one, and unsaved what a tick has yet to store.
	latest  atomic.Pointer[summary]
	unsaved atomic.Pointer[unsavedTrends]
	// jobs counts the stored requests that had a ticket at the last tick.
	jobs      atomic.Int64
	snapshots snapshots
	renewals  renewals
	nodeLease nodeLease

	joins    *store.Batcher[joinCall, view]
	reads    *store.Batcher[readCall, view]
	claims   *store.Batcher[claimCall, view]
	leaves   *store.Batcher[readCall, view]
	proofs   *store.Batcher[proveCall, view]
	attempts *store.Batcher[attemptCall, attemptReply]
	reports  *store.Batcher[reportCall, reportReply]
}

// keyNames is in the order in which lua/room.lua names them.
var keyNames = []string{
	"settings", "state", "tickets", "line", "timers", "finals",
	"subjects", "results", "outbox", "exits", "failures", "draw", "gaps", "subject_records", "subject_timers", "backlogs",
	"draw_marks", "entrants", "pool", "addresses", "accounts", "answers", "sales", "schedule", "kept", "last_answers", "histograms",
}

func newRoom(q *Queue, name string) *Room {
	r := &Room{Name: name, queue: q, tag: "room." + name}
	r.tasks = q.tasks.Queue(r.tag, taskType)
	for _, key := range keyNames {
		r.keys = append(r.keys, r.key(key))
	}
	r.joins = store.NewBatcher(r.joinAll)
	r.reads, r.claims, r.leaves = readScript.batcher(r), claimScript.batcher(r), leaveScript.batcher(r)
	r.proofs, r.attempts, r.reports = proveScript.batcher(r), attemptScript.batcher(r), reportScript.batcher(r)
	r.attempts.Size = func(c attemptCall) int { return len(c.Result) + len(c.Answer) }
	return r
}

func (r *Room) key(name string) string { return "admit:{" + r.tag + "}:" + name }

// Now returns the time by the room's clock, which its tickets and passes go by, without asking Redis.
// That is Redis's clock, less any steps back.
func (r *Room) Now() time.Time { return r.clock.At(r.queue.localTime()) }

// outside puts a time of the room's on Redis's clock, for those who go by a clock of their own.
func (r *Room) outside(t time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	return t.Add(-time.Duration(r.ahead.Load()))
}
