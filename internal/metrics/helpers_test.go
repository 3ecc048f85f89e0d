package metrics

import (
	"log/slog"
	"testing"
	"time"

	"admit/internal/bucket"
	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/notify/callback"
	"admit/internal/queue"
	"admit/internal/store"
)

var (
	quiet = slog.New(slog.DiscardHandler)
	sale  = Subject{catalog.Room, "sale"}
	ten   = time.Date(2100, 1, 4, 10, 0, 0, 0, time.UTC)
)

const saleConfig = "rooms: {sale: {rate: 10/s, paused: true}}"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newSource(t *testing.T, st *store.Store, text string) Source {
	t.Helper()
	cat := must(catalog.Open(t.Context(), st))
	limiter := bucket.New(st, cat, quiet, bucket.WithTimeout(time.Minute))
	q := queue.New(st, cat, limiter, quiet)
	if err := cat.Publish(t.Context(), must(config.Parse("admit.yaml", []byte(text)))); err != nil {
		t.Fatal(err)
	}
	return Source{st, cat, q, limiter, callback.NewSender(st, q, nil, quiet)}
}

func join(t *testing.T, src Source, room string, count int) {
	t.Helper()
	for range count {
		must(must(src.Queue.Room(room)).Join(t.Context(), queue.Join{}))
	}
}

// sampleAt leads one round, so long after ten.
func sampleAt(t *testing.T, s *Sampler, after time.Duration) {
	t.Helper()
	if err := s.lead(t.Context(), ten.Add(after)); err != nil {
		t.Fatal(err)
	}
}
