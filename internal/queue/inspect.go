package queue

import (
	"context"

	"admit/client"
)

// Stats is how a room stands, across all processes. It costs the same for any length of line.
type Stats struct {
	// Waiting includes those who are Away: absent visitors, and jobs between attempts.
	Waiting int `msgpack:"waiting"`
	Away    int `msgpack:"away"`
	// Backlogged counts those of the others that wait for their subject: for its pace, its quota, its hold or its breaker.
	Backlogged int `msgpack:"backlogged"`
	// Kept counts the jobs that can be run again, and KeptBytes is their size.
	Kept      int   `msgpack:"kept"`
	KeptBytes int64 `msgpack:"kept_bytes"`
	// Uncounted are the places that are set aside, which Waiting leaves out.
	Uncounted struct {
		Blocked  int `msgpack:"blocked"`
		Unproven int `msgpack:"unproven"`
		// Scheduled jobs wait for their not_before.
		Scheduled int `msgpack:"scheduled"`
	} `msgpack:"uncounted"`
	// Addresses are those that hold the most places and visits, the most first.
	Addresses []AddressCount `msgpack:"addresses"`
	// Active counts visitors inside, or jobs that have their turn.
	Active int `msgpack:"active"`
	// Jobs counts stored requests. Bytes is their size, with that of the results.
	Jobs  int   `msgpack:"jobs"`
	Bytes int64 `msgpack:"bytes"`
	Stock *int  `msgpack:"stock"`
	// WaitMillis is the estimate for the back of the line, and Reason is what holds the room.
	WaitMillis float64       `msgpack:"-"`
	Reason     client.Reason `msgpack:"reason"`
	// HeldMillis is how much longer the room is held or, if only subjects' jobs wait, one of those subjects.
	HeldMillis float64 `msgpack:"held"`
	// Breaker is "closed", "open" or "half_open".
	Breaker string `msgpack:"breaker"`
	// Worker says whether anything is draining the room.
	Worker bool   `msgpack:"worker"`
	Totals Totals `msgpack:"totals"`

	// paced says that subjects have work waiting under per_subject, and subjectsBind that together they leave the room idle.
	waitIsKnown, paced, subjectsBind bool
}

// AddressCount is how many live tickets an address holds, those that are set aside included.
type AddressCount struct {
	Address Address `msgpack:"address"`
	Places  int     `msgpack:"places"`
	Blocked bool    `msgpack:"-"`
}

// TopAddress returns the address that holds the most and is not blocked, or the zero value.
func (stats *Stats) TopAddress() AddressCount {
	for _, a := range stats.Addresses {
		if !a.Blocked {
			return a
		}
	}
	return AddressCount{}
}

// Share returns an address's part of all live tickets.
func (stats *Stats) Share(a AddressCount) float64 {
	return float64(a.Places) / float64(max(1, stats.Waiting+stats.Active+stats.Uncounted.Blocked+stats.Uncounted.Unproven))
}

// Totals only rise, until the room is reset.
type Totals struct {
	Joined  int64 `msgpack:"joined"`
	Refused int64 `msgpack:"refused"`
	// Admitted counts turns, so a job counts once for each attempt. Work is the sum of their costs.
	Admitted  int64 `msgpack:"admitted"`
	Work      int64 `msgpack:"work"`
	Done      int64 `msgpack:"done"`
	Failed    int64 `msgpack:"failed"`
	Cancelled int64 `msgpack:"cancelled"`
	Expired   int64 `msgpack:"expired"`
	// Promises counts the admitted who were told a wait when they joined. The sums are over those.
	Promises       int64   `msgpack:"promises"`
	PromisedMillis float64 `msgpack:"promised"`
	WaitedMillis   float64 `msgpack:"waited"`
	// Calls counts requests to the upstream or origin. LatencyMillis is their sum.
	Calls         int64   `msgpack:"calls"`
	Errors        int64   `msgpack:"errors"`
	LatencyMillis float64 `msgpack:"latency"`
	// These count the answers to jobs by their class, and Denied those that were 401 or 403.
	Answers2xx int64 `msgpack:"answers_2xx"`
	Answers3xx int64 `msgpack:"answers_3xx"`
	Answers4xx int64 `msgpack:"answers_4xx"`
	Answers5xx int64 `msgpack:"answers_5xx"`
	Denied     int64 `msgpack:"denied"`
	// Replayed counts the jobs that were run again, and Evicted the kept ones that gave way before their time.
	Replayed int64 `msgpack:"replayed"`
	Evicted  int64 `msgpack:"evicted"`
	// Trips counts the openings of the circuit breaker.
	Trips int64 `msgpack:"trips"`
}

// question is a call of lua/inspect.lua.
type question struct {
	Question  string `msgpack:"question"`
	Since     int64  `msgpack:"since"`
	Positions []int  `msgpack:"positions"`
	GapsEvery int    `msgpack:"gaps_every"`
}

// Stats returns the room's counts.
func (r *Room) Stats(ctx context.Context) (Stats, error) {
	stats, err := statsScript.runOne(ctx, r, question{Question: "stats"})
	for i := range stats.Addresses {
		stats.Addresses[i].Blocked = r.Blocks(stats.Addresses[i].Address)
	}
	return stats, err
}

func (stats *Stats) attach(s *summary) {
	place := s.last()
	place.Held = stats.HeldMillis
	if s.room.PerSubject != nil {
		place.Own, stats.paced, stats.subjectsBind = s.room.PerSubject.Deepest(), len(s.Depths) > 0, s.room.SubjectsBind()
	} else if s.Line == 0 {
		place.Position = stats.Backlogged
	}
	wait, known := s.room.Wait(place)
	stats.waitIsKnown = known
	if stats.WaitMillis = wait.Likely; wait.Quota {
		stats.Reason = client.ReasonQuota
	}
}
