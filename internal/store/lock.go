package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"admit/internal/loop"
)

var errLocked = syscall.EWOULDBLOCK

// lockFile waits up to timeout for an exclusive lock on path. The lock lasts until every
// process that has the returned file open has closed it or died, so none is ever stale.
func lockFile(ctx context.Context, path string, timeout time.Duration) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, errLocked) || !loop.Sleep(ctx, 20*time.Millisecond) {
			_ = file.Close()
			return nil, fmt.Errorf("lock %s: %w", path, err)
		}
	}
}
