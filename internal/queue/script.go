package queue

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/vmihailenco/msgpack/v5"

	"admit/internal/bucket"
	"admit/internal/store"
)

//go:embed lua/*.lua
var lua embed.FS

// script is one of the room's scripts. It takes a batch of calls, and gives a reply to each.
type script[Call, Reply any] struct{ *store.Script }

func load(name string) *store.Script { return store.NewScript(name, lua, bucket.Lua) }

var (
	joinScript    = script[joinCall, view]{load("join")}
	readScript    = script[readCall, view]{load("read")}
	claimScript   = script[claimCall, view]{load("claim")}
	leaveScript   = script[readCall, view]{load("leave")}
	proveScript   = script[proveCall, view]{load("prove")}
	attemptScript = script[attemptCall, attemptReply]{load("attempt")}
	tickScript    = script[tickCall, tickReply]{load("tick")}
	operateScript = script[operateCall, operateReply]{load("operate")}
	reportScript  = script[reportCall, reportReply]{load("report")}

	// inspect alone does not wait for a replica. Even a read must, or it could show an end that a failover takes back.
	inspect          = load("inspect")
	statsScript      = script[question, Stats]{inspect}
	recordsScript    = script[listCall, recordsReply]{inspect}
	histogramsScript = script[question, Histograms]{inspect}
	exitsScript      = script[question, exitsReply]{inspect}
	drawScript       = script[question, drawReply]{inspect}
	snapshotScript   = script[question, snapshotReply]{inspect}
)

// batchReply is what lua/batch.lua returns.
type batchReply[Reply any] struct {
	// Now is the room's clock, which is Ahead of Redis's.
	Now      millis    `msgpack:"now"`
	Ahead    millis    `msgpack:"ahead"`
	Replies  []Reply   `msgpack:"replies"`
	Discards []taskRef `msgpack:"discards"`
	Changes  struct {
		Codes string `msgpack:"codes"`
		All   bool   `msgpack:"all"`
	} `msgpack:"changes"`
	Summary *summary `msgpack:"summary"`
}

// summarised is a reply that needs the summary which came with its batch.
type summarised interface{ attach(*summary) }

func (s script[Call, Reply]) batcher(r *Room) *store.Batcher[Call, Reply] {
	return store.NewBatcher(func(ctx context.Context, calls []Call) ([]Reply, error) { return s.run(ctx, r, calls) })
}

func (s script[Call, Reply]) runOne(ctx context.Context, r *Room, call Call) (reply Reply, err error) {
	replies, err := s.run(ctx, r, []Call{call})
	if err != nil {
		return reply, err
	}
	return replies[0], nil
}

// run sends a batch. Any more arguments follow it in ARGV.
func (s script[Call, Reply]) run(ctx context.Context, r *Room, calls []Call, more ...any) ([]Reply, error) {
	q, current := r.queue, r.current.Load()
	if s.Script != inspect {
		ctx = store.Durably(ctx, r.keys[0])
	}
	args, asked := append([]any{r.Name, current.revision, "", "", pack(calls)}, more...), q.localTime()
	if q.testClock != nil {
		args[3] = float64(fromTime(asked))
	}
	cmd := q.store.Run(ctx, s.Script, r.keys, args...)
	if redis.HasErrorPrefix(cmd.Err(), "STALE") {
		args[2] = pack(current.forScripts())
		cmd = q.store.Run(ctx, s.Script, r.keys, args...)
	}
	answered := q.localTime()
	text, err := cmd.Text()
	if err != nil {
		return nil, fmt.Errorf("room %s: %w", r.Name, err)
	}
	var reply batchReply[Reply]
	if err := unpack(text, &reply); err != nil {
		return nil, fmt.Errorf("room %s: reading a script's reply: %w", r.Name, err)
	}
	q.clock.Observe((reply.Now - reply.Ahead).time(), asked, answered)
	r.clock.Observe(reply.Now.time(), asked, answered)
	r.ahead.Store(int64(reply.Ahead.duration().Round(time.Second)))
	// This process need not wait to hear of its own changes.
	r.forget(parseCodes(reply.Changes.Codes), reply.Changes.All)
	if reply.Summary != nil {
		r.complete(reply.Summary, reply.Now, current)
		for i := range reply.Replies {
			if each, ok := any(&reply.Replies[i]).(summarised); ok {
				each.attach(reply.Summary)
			}
		}
	}
	r.discard(reply.Discards...)
	return reply.Replies, nil
}

// pack encodes for Redis's cmsgpack, which has no binary type: bytes must be in strings.
func pack(v any) []byte {
	var out bytes.Buffer
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(&out)
	encoder.SetOmitEmpty(true)
	if err := encoder.Encode(v); err != nil {
		panic(err) // only this package's own plain types come here
	}
	return out.Bytes()
}

// unpack refuses a field that Go does not declare, so a misspelt one cannot pass for zero.
func unpack(text string, into any) error {
	decoder := msgpack.GetDecoder()
	defer msgpack.PutDecoder(decoder)
	decoder.Reset(strings.NewReader(text))
	decoder.DisallowUnknownFields(true)
	return decoder.Decode(into)
}

// millis is a time or a span as the scripts count it.
type millis float64

func toMillis(d time.Duration) millis { return millis(d) / millis(time.Millisecond) }

func fromTime(t time.Time) millis {
	if t.IsZero() {
		return 0
	}
	return millis(t.UnixMicro()) / 1000
}

func (m millis) duration() time.Duration { return time.Duration(m * millis(time.Millisecond)) }

func (m millis) time() time.Time {
	if m == 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(m * 1000))
}
