package store

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// heldBatcher doubles numbers. Each flush is announced, and then waits to be released or to time out.
type heldBatcher struct {
	*Batcher[int, int]
	flushed chan []int
	release chan struct{}
	errs    chan error
}

func newHeldBatcher() *heldBatcher {
	h := &heldBatcher{flushed: make(chan []int, 100), release: make(chan struct{}), errs: make(chan error, 1<<15)}
	h.Batcher = NewBatcher(func(ctx context.Context, requests []int) ([]int, error) {
		h.flushed <- requests
		select {
		case <-h.release:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		var replies []int
		for _, n := range requests {
			replies = append(replies, 2*n)
		}
		return replies, nil
	})
	return h
}

// call makes the calls from to to-1, in that order, and leaves them waiting.
func (h *heldBatcher) call(ctx context.Context, from, to int) {
	for n := from; n < to; n++ {
		go func() {
			reply, err := h.Do(ctx, n)
			if err == nil && reply != 2*n {
				err = errors.New("another call's reply")
			}
			h.errs <- err
		}()
		synctest.Wait()
	}
}

func (h *heldBatcher) expect(t *testing.T, calls int, want error) {
	t.Helper()
	for range calls {
		if err := <-h.errs; !errors.Is(err, want) {
			t.Fatalf("a call returned %v, want %v", err, want)
		}
	}
}

func TestBatcherGathersCallsInOrderBehindAFlush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHeldBatcher()
		h.call(t.Context(), 0, 4)
		if len(h.flushed) != 1 {
			t.Fatalf("%d flushes under way, want the lone first call's", len(h.flushed))
		}
		close(h.release)
		h.expect(t, 4, nil)
		if first, second := <-h.flushed, <-h.flushed; !slices.Equal(first, []int{0}) || !slices.Equal(second, []int{1, 2, 3}) {
			t.Fatalf("flushed %v, then %v", first, second)
		}
	})
}

func TestBatcherSendsOneFullBatchEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHeldBatcher()
		const calls = 2 + 2*maxBatch
		h.call(t.Context(), 0, calls)
		if len(h.flushed) != maxFlying {
			t.Fatalf("%d flushes under way, want %d", len(h.flushed), maxFlying)
		}
		close(h.release)
		h.expect(t, calls, nil)
		for len(h.flushed) > 0 {
			if size := len(<-h.flushed); size != 1 && size != maxBatch {
				t.Errorf("a batch of %d", size)
			}
		}
	})
}

func TestBatcherEndsABatchAtItsSizeLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHeldBatcher()
		h.Size = func(int) int { return maxBatchBytes / 2 }
		h.call(t.Context(), 0, 6)
		close(h.release)
		h.expect(t, 6, nil)
		if replies, err := h.DoAll(t.Context(), []int{1, 2, 3}); err != nil || !slices.Equal(replies, []int{2, 4, 6}) {
			t.Errorf("a caller's own batch got %v, %v", replies, err)
		}
		for len(h.flushed) > 0 {
			if batch := <-h.flushed; len(batch) > 2 {
				t.Errorf("flushed %v together", batch)
			}
		}
	})
}

func TestBatcherShedsAndTimesOutBehindAHungFlush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, start := newHeldBatcher(), time.Now()
		h.call(t.Context(), 0, 1+maxBatch)
		h.call(t.Context(), 0, 1)
		for range maxBacklog*maxBatch - 1 {
			if joined, _, _ := h.add([]int{0}); joined == nil {
				t.Fatal("refused below the limit")
			}
		}
		if _, err := h.Do(t.Context(), 0); !errors.Is(err, ErrOverloaded) || time.Since(start) != 0 {
			t.Fatalf("past the limit: %v after %v", err, time.Since(start))
		}
		for range 2 + maxBatch {
			if err := <-h.errs; err == nil || time.Since(start) != callTimeout {
				t.Fatalf("behind a hung flush: %v after %v", err, time.Since(start))
			}
		}
		close(h.release)
		synctest.Wait()
		h.call(t.Context(), 0, 1)
		h.expect(t, 1, nil)
	})
}

func TestBatcherLetsOneCallerLeave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHeldBatcher()
		ctx, leave := context.WithTimeout(t.Context(), time.Minute)
		h.call(ctx, 0, 2)
		h.call(t.Context(), 2, 3)
		leave()
		h.expect(t, 2, context.Canceled)
		close(h.release)
		h.expect(t, 1, nil)
	})
}

func TestBatcherRefusesTooFewReplies(t *testing.T) {
	b := NewBatcher(func(context.Context, []int) ([]int, error) { return nil, nil })
	if _, err := b.Do(t.Context(), 1); err == nil {
		t.Fatal("no error")
	}
}
