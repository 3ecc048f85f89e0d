package rehearse

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"admit/internal/app"
	"admit/internal/catalog"
	"admit/internal/notify/callback"
	"admit/internal/queue"
	"admit/internal/store"
)

const anyPort = "127.0.0.1:0"

// stack is a throwaway admit, with its own Redis, secrets and shop.
type stack struct {
	start       time.Time
	shop        *shop
	addrs       map[string]string
	apiKey      string
	tokenSecret string
	// store, queue and room only observe, as another process on the same Redis would.
	store *store.Store
	queue *queue.Queue
	room  *queue.Room

	fail    context.CancelCauseFunc
	closers []func() error
}

// open starts the parts one by one. If one stops by itself, fail is called. Close the stack even after an error.
func (s *stack) open(ctx context.Context, p *plan) error {
	dir, err := os.MkdirTemp("", "admit-rehearsal-")
	if err != nil {
		return err
	}
	s.atClose(func() error { return os.RemoveAll(dir) })
	redis, err := store.StartPrivate(ctx, dir)
	if err != nil {
		return err
	}
	s.atClose(redis.Close)
	s.run(redis.Run)

	s.start, s.apiKey, s.tokenSecret = time.Now(), rand.Text(), rand.Text()+rand.Text()
	if s.shop, err = openShop(p, s.start); err != nil {
		return err
	}
	s.atClose(s.shop.Close)
	text, err := p.standIn(s.shop.url, s.tokenSecret, s.start)
	if err != nil {
		return err
	}
	file := filepath.Join(dir, "stand-in.yaml")
	if err := os.WriteFile(file, text, 0o600); err != nil {
		return err
	}
	if err := s.serve(ctx, &app.Serve{Config: file, Redis: redis.URL, Listen: anyPort, AdminListen: anyPort}); err != nil {
		return err
	}
	return s.observe(ctx, redis.URL, p.Room)
}

func (s *stack) serve(ctx context.Context, serve *app.Serve) error {
	ready := make(chan struct{})
	s.addrs = map[string]string{}
	secrets := app.Secrets{APIKey: s.apiKey, AdminToken: rand.Text(), CallbackSecret: callback.NewSecret()}
	s.run(func(ctx context.Context) error {
		return serve.Start(ctx, secrets, app.Controls{
			Listening: func(name, addr string) { s.addrs[name] = addr },
			Ready:     func() { close(ready) },
		})
	})
	select {
	case <-ready:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *stack) observe(ctx context.Context, url, room string) (err error) {
	if s.store, err = store.Open(ctx, url); err != nil {
		return err
	}
	s.atClose(s.store.Close)
	settings, err := catalog.Open(ctx, s.store)
	if err != nil {
		return err
	}
	s.queue = queue.New(s.store, settings, nil, slog.Default())
	s.run(settings.Run)
	s.room, err = s.queue.Room(room)
	return err
}

// run keeps a loop going until the stack closes.
func (s *stack) run(loop func(context.Context) error) {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := loop(ctx); ctx.Err() == nil {
			s.fail(err)
		}
	})
	s.atClose(func() error {
		stop()
		running.Wait()
		return nil
	})
}

func (s *stack) atClose(closer func() error) { s.closers = append(s.closers, closer) }

func (s *stack) close() (err error) {
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	return err
}
