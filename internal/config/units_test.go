package config_test

import (
	"encoding"
	"fmt"
	"math"
	"testing"
	"time"

	"admit/internal/config"
)

type unit[T any] interface {
	*T
	encoding.TextUnmarshaler
	fmt.Stringer
}

func reads[T comparable, P unit[T]](t *testing.T, text string, want T, written string) {
	t.Helper()
	var got T
	if err := P(&got).UnmarshalText([]byte(text)); err != nil || got != want || P(&got).String() != written {
		t.Errorf("%q: got %v, %v; want %s", text, got, err, written)
	}
}

func TestUnits(t *testing.T) {
	reads(t, "20/s", config.Rate{Count: 20, Per: time.Second}, "20/s")
	reads(t, "0.5/s", config.Rate{Count: 0.5, Per: time.Second}, "0.5/s")
	reads(t, "10/30s", config.Rate{Count: 10, Per: 30 * time.Second}, "10/30s")
	reads(t, "10/10s", config.Rate{Count: 10, Per: 10 * time.Second}, "10/10s")
	reads(t, "300 per Minute", config.Rate{Count: 300, Per: time.Minute}, "300/m")
	reads(t, "3/90m", config.Rate{Count: 3, Per: 90 * time.Minute}, "3/1h30m")
	reads(t, "1/day", config.Rate{Count: 1, Per: 24 * time.Hour}, "1/d")
	reads(t, "500ms", config.Duration(500*time.Millisecond), "500ms")
	reads(t, "1.5 h", config.Duration(90*time.Minute), "1h30m")
	reads(t, "48h", config.Duration(48*time.Hour), "2d")
	reads(t, "512", config.Size(512), "512")
	reads(t, "64 kb", config.Size(64_000), "64KB")
	reads(t, "1.5GiB", config.Size(1536<<20), "1536MiB")
}

// roundTrip checks that whatever text is accepted, the value's own text gives the same value.
func roundTrip[T comparable, P unit[T]](t *testing.T, text string) (first T) {
	var second T
	if P(&first).UnmarshalText([]byte(text)) != nil {
		return second
	}
	if err := P(&second).UnmarshalText([]byte(P(&first).String())); err != nil || first != second {
		t.Errorf("%q became %#v, and then %#v, %v", text, first, second, err)
	}
	return first
}

func FuzzUnits(f *testing.F) {
	for _, seed := range []string{"20/s", "0.1/1h30m", "1/0s", "nan/s", "7d", "3650d1ns", "0.3ns", "1,5MB", "1000TB", "999999999999999", "1e3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if roundTrip[config.Duration](t, text) < 0 || roundTrip[config.Size](t, text) < 0 {
			t.Errorf("%q is negative", text)
		}
		if rate := roundTrip[config.Rate](t, text); rate != (config.Rate{}) && (rate.PerSecond() <= 0 || math.IsInf(rate.PerSecond(), 0)) {
			t.Errorf("%q is %v a second", text, rate.PerSecond())
		}
	})
}
