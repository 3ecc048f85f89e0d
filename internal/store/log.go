package store

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/redis/go-redis/v9"
)

func init() { redis.SetLogger(clientLog{}) }

// clientLog sends go-redis's remarks to slog, at debug level: it makes one for
// each failed dial, and the caller of a failed command has the error to report.
type clientLog struct{}

func (clientLog) Printf(ctx context.Context, format string, v ...any) {
	if slog.Default().Enabled(ctx, slog.LevelDebug) {
		slog.DebugContext(ctx, "redis client", "detail", fmt.Sprintf(format, v...))
	}
}
