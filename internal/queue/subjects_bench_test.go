package queue

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"admit/internal/store/storetest"
)

// submit joins jobs in batches, without their requests.
func (b *bench) submit(count int, subject func(i int) int) {
	var calls []joinCall
	for i := range count {
		calls = append(calls, joinCall{ID: toRaw(uuid.New()), More: &extras{Job: true, Task: 1, Bytes: 1, Subject: strconv.Itoa(subject(i))}})
		if len(calls) == 200 || i == count-1 {
			_, err := b.joinAll(ctx, calls)
			b.check(err)
			calls = nil
		}
	}
}

// runTurns lets a millisecond pass, runs the jobs whose turn has come, and returns how many there were.
func (b *bench) runTurns() int {
	b.advance(time.Millisecond)
	turns := b.tick().Turns
	for _, step := range []string{"start", "finish"} {
		var calls []attemptCall
		for _, turn := range turns {
			calls = append(calls, attemptCall{Step: step, ID: turn.ID, Task: turn.Task, Nonce: "n", Latency: 1})
		}
		if len(calls) > 0 {
			_, err := attemptScript.run(ctx, b.Room, calls)
			b.check(err)
		}
	}
	return len(turns)
}

// BenchmarkATurnAmongSubjects reports Redis's time for a job's turn, start and end, while all but ten subjects
// have a job waiting and are at their limit. Run it with -benchtime 20000x.
func BenchmarkATurnAmongSubjects(b *testing.B) {
	var fast []string
	for i := range 10 {
		fast = append(fast, fmt.Sprintf("'%d': {rate: 1000/s}", i))
	}
	for _, subjects := range []int{10, 100_000} {
		b.Run(strconv.Itoa(subjects), func(b *testing.B) {
			room := benchOn(b, storetest.New(b), fmt.Sprintf(
				"rate: 100000/s, per_subject: {rate: 1/h, max_active: 1, overrides: {%s}}%s", strings.Join(fast, ", "), upstream))
			room.submit(2*(subjects-10), func(i int) int { return 10 + i/2 })
			for room.runTurns() > 0 || room.stats().Waiting+room.stats().Active > subjects-10 {
			}
			room.submit(21_000, func(i int) int { return i % 10 })
			room.check(room.store.Client.ConfigResetStat(ctx).Err())
			for ahead := 0; b.Loop(); ahead-- {
				for ahead == 0 {
					ahead = room.runTurns()
				}
			}
			var calls, micros float64
			_, err := fmt.Sscanf(room.store.Client.InfoMap(ctx, "commandstats").Item("Commandstats", "cmdstat_evalsha"), "calls=%g,usec=%g", &calls, &micros)
			room.check(err)
			b.ReportMetric(micros/float64(b.N), "redis-µs/op")
		})
	}
}
