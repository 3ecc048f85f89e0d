package loop

import (
	"testing"
	"time"
)

func TestBackoffDoublesUpToItsMax(t *testing.T) {
	b := Backoff{First: time.Second, Max: time.Minute}
	for failures, want := range map[int]time.Duration{0: time.Second, 1: 2 * time.Second, 5: 32 * time.Second, 6: time.Minute, 1000: time.Minute} {
		if got := b.Pause(failures); got != want {
			t.Errorf("Pause(%d) = %v, want %v", failures, got, want)
		}
	}
}
