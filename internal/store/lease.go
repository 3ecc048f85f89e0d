package store

import (
	"context"
	"embed"
	"time"
)

//go:embed lua/*.lua
var lua embed.FS

var leadScript = NewScript("lead", lua)

// Lead takes or renews the lease called name, for ttl. It reports true to one
// Store at a time; that one keeps the lease by calling again before ttl is over.
func (s *Store) Lead(ctx context.Context, name string, ttl time.Duration) (bool, error) {
	return s.Run(ctx, leadScript, []string{"admit:{meta}:lead:" + name}, s.id, max(1, ttl.Milliseconds())).Bool()
}
