package rehearse

import (
	"context"
	"strconv"
	"time"

	"admit/internal/config"
	"admit/internal/queue"
)

const (
	// A heartbeat that takes longer than stallAfter shows that the process or its Redis stood still.
	heartbeat, stallAfter = 5 * time.Millisecond, 25 * time.Millisecond
	// A long run is sampled less often than sampleEvery, to stay within maxSamples.
	sampleEvery, maxSamples = 100 * time.Millisecond, 20_000
)

// sample is how the room stood at one moment.
type sample struct {
	queue.Stats
	queue.Bottleneck
	at time.Time
	// rate is the one in force, per second.
	rate float64
}

// watcher records the room as an operator would see it, and notices when this machine cannot keep up.
type watcher struct {
	*stack
	// setRate is the config's.
	setRate     config.Rate
	bottlenecks queue.Bottlenecks
	samples     []sample
	stalls      []period
	// memory is the most that Redis has used, in bytes.
	memory uint64
}

// run watches until ctx ends, and calls each with every sample.
func (w *watcher) run(ctx context.Context, length time.Duration, each func(sample)) {
	every := max(sampleEvery, length/maxSamples)
	for last, next := time.Now(), time.Now(); ctx.Err() == nil; time.Sleep(heartbeat) {
		if time.Now().Before(next) {
			w.store.Client.Ping(ctx)
		} else if w.sample(ctx) == nil { // a sample that fails leaves a stall
			each(w.samples[len(w.samples)-1])
			next = time.Now().Add(every)
		}
		now := time.Now()
		if now.Sub(last) > stallAfter {
			w.stalls = append(w.stalls, period{last.Add(heartbeat), now})
		}
		last = now
	}
}

func (w *watcher) sample(ctx context.Context) error {
	asked := time.Now()
	stats, err := w.room.Stats(ctx)
	if err == nil {
		at := asked.Add(time.Since(asked) / 2)
		w.samples = append(w.samples, sample{stats, w.bottlenecks.Find(w.room, &stats, w.setRate), at, w.room.Settings().Rate.PerSecond()})
	}
	return err
}

// finish takes the last sample, when the crowd is still.
func (w *watcher) finish(ctx context.Context) error {
	info := w.store.Client.InfoMap(ctx, "memory")
	w.memory, _ = strconv.ParseUint(info.Item("Memory", "used_memory_peak"), 10, 64)
	return w.sample(ctx)
}
