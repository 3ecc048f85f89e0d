package store

import (
	"context"
	"slices"
	"testing"
	"time"
)

func TestServersFollowTheRateUpAtOnceAndDownLater(t *testing.T) {
	var running []context.Context
	servers, now := Servers{Start: func(ctx context.Context) { running = append(running, ctx) }}, time.Now()
	for _, step := range []struct {
		name      string
		advance   time.Duration
		perSecond float64
		want      int
	}{
		{"idle", 0, 0, 0},
		{"a trickle", 0, 0.01, 1},
		{"a rush", 0, 600, 16},
		{"a lull", linger - time.Second, 10, 16},
		{"a long lull", time.Second, 60, 2},
		{"beyond the most", 0, 1e6, mostServers},
		{"idle again", linger, 0, 0},
	} {
		now = now.Add(step.advance)
		servers.Adjust(t.Context(), step.perSecond, now)
		running = slices.DeleteFunc(running, func(ctx context.Context) bool { return ctx.Err() != nil })
		if len(running) != step.want {
			t.Fatalf("%s: %d servers run, want %d", step.name, len(running), step.want)
		}
	}
}
