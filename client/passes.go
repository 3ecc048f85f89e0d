package client

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"admit/pass"
)

const (
	// Keys are fetched again in the background after keysFreshFor.
	keysFreshFor = 5 * time.Minute
	// keysFetchGap keeps made-up passes from turning into calls to admit.
	keysFetchGap = time.Second
)

type keyCache struct {
	last     atomic.Pointer[fetchedKeys]
	fetching singleflight.Group
}

// fetchedKeys is the latest attempt to fetch the keys. One that failed keeps the keys from before.
type fetchedKeys struct {
	keys pass.JWKS
	at   time.Time
	err  error
}

// VerifyPass returns the claims of a pass for room. It calls admit only for keys that it lacks, so it
// cannot know of a visit that ended early. A bad pass gives pass.ErrInvalid or pass.ErrExpired.
func (c *Client) VerifyPass(ctx context.Context, token, room string) (pass.Claims, error) {
	known := c.passKeys.last.Load()
	if known == nil {
		known = &fetchedKeys{}
	}
	claims, err := known.keys.Verify(token, room, time.Now())
	if !errors.Is(err, pass.ErrUnknownKey) {
		if err == nil && time.Since(known.at) > keysFreshFor {
			c.fetchKeys(ctx)
		}
		return claims, err
	}
	if time.Since(known.at) > keysFetchGap {
		select {
		case <-c.fetchKeys(ctx):
			known = c.passKeys.last.Load()
		case <-ctx.Done():
			return pass.Claims{}, ctx.Err()
		}
	}
	if known.err != nil {
		return pass.Claims{}, known.err
	}
	return known.keys.Verify(token, room, time.Now())
}

// fetchKeys starts a fetch unless one is under way, and returns what tells of its end.
func (c *Client) fetchKeys(ctx context.Context) <-chan singleflight.Result {
	return c.passKeys.fetching.DoChan("", func() (any, error) {
		keys, _, err := send[pass.JWKS](context.WithoutCancel(ctx), c, call{method: http.MethodGet, path: "/.well-known/jwks.json"})
		fetched := &fetchedKeys{at: time.Now(), err: err}
		if err == nil {
			fetched.keys = *keys
		} else if before := c.passKeys.last.Load(); before != nil {
			fetched.keys = before.keys
		}
		c.passKeys.last.Store(fetched)
		return nil, nil
	})
}
