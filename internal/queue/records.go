package queue

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"admit/client"
)

// maxPieces bounds one call of List, which then looks at 100,000 tickets.
const maxPieces = 500

// ErrBadCursor means that a cursor is none that List gave for the filter.
var ErrBadCursor = errors.New("the cursor is not from this listing")

// Record is a ticket as an operator sees it: without its id, pass or result.
type Record struct {
	Code    Code
	Ticket  client.Ticket
	Subject string
	Lane    string
	Cost    int
	Address Address
	// Forfeited says that it lost its place in the draw, by answering its challenge after the opening.
	Forfeited bool
	// AdmittedAt and EndedAt are zero until they have happened.
	JoinedAt, AdmittedAt, EndedAt time.Time

	// A job has these. Path has no query, and is cut short if it is long.
	Method, Path        string
	SpendCost           int
	NotBefore, Deadline time.Time
	// Kept says that it can be run again.
	Kept bool

	task taskRef
}

// Filter picks tickets. What is left empty matches all.
type Filter struct {
	State   client.State `msgpack:"state"`
	Subject string       `msgpack:"subject"`
}

// source is a sorted set of tickets' codes, as lua/listing.lua walks it.
type source struct {
	Set     string `msgpack:"set"`
	Reverse bool   `msgpack:"reverse"`
	// Archived leaves out those that are in finals too.
	Archived bool `msgpack:"archived"`
}

// sources returns the sets that hold all matches, each once.
func (f Filter) sources() []source {
	live, final := []source{{Set: "line"}, {Set: "timers"}}, []source{{"finals", true, false}, {"kept", true, true}}
	switch {
	case f.State == "":
		return append(live, final...)
	case f.State == client.Failed:
		return []source{{"failures", true, false}}
	case f.State.Final():
		return final
	case f.State == client.Waiting:
		return live
	}
	return live[1:]
}

// cursor is the last member seen of a source. The zero value is its start.
type cursor struct {
	Code  string  `msgpack:"code"`
	Score float64 `msgpack:"score"`
}

// listCall is a question of lua/inspect.lua.
type listCall struct {
	Question string `msgpack:"question"`
	Count    int    `msgpack:"count"`
	// Brief asks only for each ticket's code and state, and whether its outcome is unknown.
	Brief  bool `msgpack:"brief"`
	Filter `msgpack:",inline"`
	source `msgpack:",inline"`
	cursor `msgpack:",inline"`
}

type recordsReply struct {
	Records []recordReply `msgpack:"records"`
	Cursor  cursor        `msgpack:"cursor"`
}

type recordReply struct {
	ID        rawID   `msgpack:"id"`
	View      view    `msgpack:"view"`
	Joined    millis  `msgpack:"joined"`
	Subject   string  `msgpack:"subject"`
	Lane      string  `msgpack:"lane"`
	Cost      int     `msgpack:"cost"`
	Address   Address `msgpack:"address"`
	Forfeited bool    `msgpack:"forfeited"`
	Target    string  `msgpack:"target"`
	Spend     int     `msgpack:"spend"`
	NotBefore millis  `msgpack:"not_before"`
	Deadline  millis  `msgpack:"deadline"`
	Kept      bool    `msgpack:"kept"`
}

func (reply *recordsReply) attach(s *summary) {
	for i := range reply.Records {
		reply.Records[i].View.attach(s)
	}
}

func (r *Room) record(found *recordReply) Record {
	v, at := &found.View, func(m millis) time.Time { return r.outside(m.time()) }
	record := Record{
		Code: CodeOf(found.ID.uuid()), Ticket: r.describe(v), Subject: found.Subject, Lane: found.Lane, Cost: max(1, found.Cost),
		Address: found.Address, Forfeited: found.Forfeited, JoinedAt: at(found.Joined), AdmittedAt: at(v.Turn),
		SpendCost: found.Spend, NotBefore: at(found.NotBefore), Deadline: at(found.Deadline), Kept: found.Kept, task: taskRef{found.ID, v.Task},
	}
	record.Method, record.Path, _ = strings.Cut(found.Target, " ")
	if v.State.Final() {
		record.EndedAt = at(v.Due)
	}
	if v.Error != "" { // an operator also sees why one that has not failed is being tried again
		record.Ticket.Error = v.failure()
	}
	return record
}

// Lookup finds a ticket by its code. That does not count as its holder's presence.
func (r *Room) Lookup(ctx context.Context, code Code) (Record, error) {
	reply, err := recordsScript.runOne(ctx, r, listCall{Question: "lookup", cursor: cursor{Code: string(code[:])}})
	if len(reply.Records) == 0 {
		return Record{}, cmp.Or(err, ErrNotFound)
	}
	r.addOwnQuota(ctx, &reply.Records[0].View)
	return r.record(&reply.Records[0]), nil
}

// Inspect is Lookup, with a job's request and the upstream's last answer. Either is nil if it is not stored.
func (r *Room) Inspect(ctx context.Context, code Code) (record Record, job *Job, answer *client.Result, err error) {
	if record, err = r.Lookup(ctx, code); err != nil || record.task.Task == 0 {
		return record, nil, nil, err
	}
	payload, err := r.tasks.Payload(record.task.String())
	if payload != nil {
		job, _ = unpackJob(payload) // as much as can be read
	}
	if err == nil {
		answer, err = r.answer(ctx, "last_answers", code)
	}
	return record, job, answer, err
}

// answer reads from a hash of answers, which are large and so never pass through a script. It is nil if there is none.
func (r *Room) answer(ctx context.Context, hash string, code Code) (answer *client.Result, err error) {
	stored, err := r.queue.store.Client.HGet(ctx, r.key(hash), string(code[:])).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return answer, json.Unmarshal(stored, &answer)
}

// List returns up to count tickets: those in the line in its order, other live ones, and then the final ones, newest first.
// It goes on from a cursor, and returns the next, which is empty at the end. A page may be short before then.
// The entrants of a draw with lanes are listed once it has opened.
func (r *Room) List(ctx context.Context, filter Filter, after string, count int) (records []Record, next string, err error) {
	sources, part, at := filter.sources(), uint(0), cursor{}
	if after != "" {
		var raw []byte
		if _, err := fmt.Sscanf(after, "%d_%x_%g", &part, &raw, &at.Score); err != nil || part >= uint(len(sources)) || len(raw) != len(Code{}) {
			return nil, "", ErrBadCursor
		}
		at.Code = string(raw)
	}
	for pieces := 0; at.Code == "" || len(records) < count && pieces < maxPieces; pieces++ {
		reply, err := recordsScript.runOne(ctx, r, listCall{"list", max(1, count-len(records)), false, filter, sources[part], at})
		if err != nil {
			return nil, "", err
		}
		if sources[part].Set == "timers" { // jobs of one batch have the same timer
			slices.SortStableFunc(reply.Records, func(a, b recordReply) int {
				return cmp.Or(cmp.Compare(a.Joined, b.Joined), cmp.Compare(a.View.Position, b.View.Position))
			})
		}
		for i := range reply.Records {
			records = append(records, r.record(&reply.Records[i]))
		}
		if at = reply.Cursor; at.Code == "" {
			if part++; part == uint(len(sources)) {
				return records, "", nil
			}
		}
	}
	return records, fmt.Sprintf("%d_%x_%s", part, at.Code, strconv.FormatFloat(at.Score, 'f', -1, 64)), nil
}

// Failures returns up to count failed jobs, and at most 500, newest first.
func (r *Room) Failures(ctx context.Context, count int) ([]Record, error) {
	records, _, err := r.List(ctx, Filter{State: client.Failed}, "", min(max(count, 1), 500))
	return records, err
}
