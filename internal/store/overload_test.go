package store

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"admit/internal/loop"
)

func TestAtTenTimesItsCapacityABatcherStillServesAndShedsQuickly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const flushTime, rounds = 200 * time.Millisecond, 50
		b := NewBatcher(func(ctx context.Context, calls []int) ([]int, error) {
			loop.Sleep(ctx, flushTime)
			return calls, ctx.Err()
		})
		var (
			mu                  sync.Mutex
			calls               sync.WaitGroup
			served, quick, shed int
		)
		for range rounds * 10 {
			for range maxFlying * maxBatch / 2 {
				calls.Go(func() {
					asked := time.Now()
					_, err := b.Do(t.Context(), 0)
					mu.Lock()
					defer mu.Unlock()
					switch {
					case err == nil:
						served++
					case !errors.Is(err, ErrOverloaded):
						t.Errorf("a call reached Redis too late: %v", err)
					case time.Since(asked) == 0:
						quick++
						fallthrough
					default:
						shed++
					}
				})
			}
			time.Sleep(flushTime / 20)
		}
		calls.Wait()
		if capacity := rounds / 2 * maxFlying * maxBatch; served < capacity*8/10 || quick < shed/2 {
			t.Errorf("%d of a possible %d were served; %d were shed, %d of them at once", served, capacity, shed, quick)
		}
	})
}
