package metrics

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/vmihailenco/msgpack/v5"

	"admit/internal/store"
)

// How far back the history goes, by the second and by the minute.
const (
	RecentLife  = 15 * time.Minute
	MinutesLife = 7 * 24 * time.Hour
)

// A subject's norm is taken over normSpan, once it has been watched for minNormSpan.
const normSpan, minNormSpan = 30 * time.Minute, 10 * time.Minute

//go:embed lua/*.lua
var lua embed.FS

var recordScript = store.NewScript("record", lua)

// History is the past of every room and limit. Any process may read it.
type History struct{ store *store.Store }

// NewHistory returns the history that a [Sampler] keeps in st.
func NewHistory(st *store.Store) *History { return &History{st} }

func (s Subject) keys() (seconds, minutes string) {
	prefix := "admit:{history." + string(s.Kind) + "." + s.Name + "}:"
	return prefix + "seconds", prefix + "minutes"
}

func (h *History) record(ctx context.Context, subject Subject, r *reading) error {
	var packed bytes.Buffer
	encoder := msgpack.NewEncoder(&packed)
	encoder.UseCompactInts(true)
	encoder.UseCompactFloats(true)
	if err := encoder.Encode(r); err != nil {
		return err
	}
	seconds, minutes := subject.keys()
	return h.store.Run(ctx, recordScript, []string{seconds, minutes},
		packed.Bytes(), r.Millis, r.Epoch, RecentLife.Milliseconds(), MinutesLife.Milliseconds()).Err()
}

// Recent returns about one sample a second, oldest first, for the last span (at most RecentLife).
// Seconds in which no sampler ran are left out, and what happened in them is in the next sample.
func (h *History) Recent(ctx context.Context, subject Subject, span time.Duration) ([]Sample, error) {
	now, err := h.store.Client.Time(ctx).Result()
	if err != nil {
		return nil, fmt.Errorf("read the history of %v: %w", subject, err)
	}
	from := now.Add(-min(span, RecentLife))
	key, _ := subject.keys()
	readings, err := h.load(ctx, key, from, now)
	// Nothing is written while nothing happens.
	if n := len(readings); n > 0 {
		last := readings[n-1]
		if last.Millis = now.Add(-2 * interval).UnixMilli(); last.Millis > readings[n-1].Millis {
			readings = append(readings, last)
		}
	}
	samples := []Sample{}
	for at, part := range stretches(readings, from, interval) {
		samples = append(samples, newSample(at, part))
	}
	return samples, err
}

// Minutes returns a sample for each minute that from..to touches, oldest first, with Time at the
// minute's start. The idle time before the first activity and after the last has none. Minutes in
// which no sampler ran are left out, and what happened in them is in the next sample.
func (h *History) Minutes(ctx context.Context, subject Subject, from, to time.Time) ([]Sample, error) {
	from, to = from.Truncate(time.Minute), to.Truncate(time.Minute).Add(time.Minute-time.Millisecond)
	_, key := subject.keys()
	readings, err := h.load(ctx, key, from, to)
	samples := []Sample{}
	var sum stretch
	for at, part := range stretches(readings, from, time.Minute) {
		minute := at.Truncate(time.Minute)
		if n := len(samples); n > 0 && samples[n-1].Time.Equal(minute) {
			samples = samples[:n-1]
			part.Add(sum.Span)
			part.peak = part.peak.with(sum.peak)
		}
		sum = part
		samples = append(samples, newSample(minute, part))
	}
	for len(samples) > 0 && samples[0].idle {
		samples = samples[1:]
	}
	for len(samples) > 0 && samples[len(samples)-1].idle {
		samples = samples[:len(samples)-1]
	}
	return samples, err
}

// load returns the readings from..to, after the last one before them.
func (h *History) load(ctx context.Context, key string, from, to time.Time) ([]reading, error) {
	first, last := strconv.FormatInt(from.UnixMilli(), 10), strconv.FormatInt(to.UnixMilli(), 10)
	pipe := h.store.Client.Pipeline()
	before := pipe.ZRevRangeByScore(ctx, key, &redis.ZRangeBy{Min: "-inf", Max: "(" + first, Count: 1})
	within := pipe.ZRangeByScore(ctx, key, &redis.ZRangeBy{Min: first, Max: last})
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, fmt.Errorf("read the history: %w", err)
	}
	return unpack(slices.Concat(before.Val(), within.Val()))
}

// lookBack fills in a status's Minute and Norm.
func (h *History) lookBack(ctx context.Context, s *Status) error {
	now := &s.reading
	seconds, minutes := s.keys()
	pipe := h.store.Client.Pipeline()
	firstWithin := func(key string, span time.Duration) *redis.StringSliceCmd {
		from := strconv.FormatInt(now.Millis-span.Milliseconds(), 10)
		return pipe.ZRangeByScore(ctx, key, &redis.ZRangeBy{Min: from, Max: "+inf", Count: 1})
	}
	found := []*redis.StringSliceCmd{firstWithin(seconds, time.Minute), firstWithin(minutes, normSpan), firstWithin(minutes, MinutesLife)}
	s.Norm = -1
	if _, err := pipe.Exec(ctx); err != nil {
		return fmt.Errorf("read the history: %w", err)
	}
	var spans [3]Span
	for i, cmd := range found {
		readings, err := unpack(cmd.Val())
		if err != nil {
			return err
		}
		if len(readings) > 0 {
			spans[i] = now.since(&readings[0])
		}
	}
	s.Minute = spans[0]
	if known := min(spans[2].Seconds, normSpan.Seconds()); known >= minNormSpan.Seconds() {
		s.Norm = max(0, spans[1].Arrivals()-s.Minute.Arrivals()) / (known/60 - 1)
	}
	return nil
}

func unpack(packed []string) ([]reading, error) {
	readings := make([]reading, len(packed))
	for i := range packed {
		r, rest := &readings[i], strings.NewReader(packed[i])
		decoder := msgpack.NewDecoder(rest)
		err := decoder.Decode(r)
		if err == nil && rest.Len() > 0 {
			err = decoder.DecodeMulti(&r.replaced.waiting, &r.replaced.active)
		}
		if err != nil {
			return nil, fmt.Errorf("read the history: %w", err)
		}
	}
	return readings, nil
}
