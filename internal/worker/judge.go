package worker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"admit/client"
	"admit/internal/queue"
)

const (
	firstBackoff, longestBackoff = time.Second, time.Minute
	// longestHold bounds the harm of a mistaken Retry-After.
	longestHold = time.Hour
)

// Judge says what an upstream's answer means for a job. The zero Outcome means that it is done.
func Judge(status int, header http.Header, repeatable bool) queue.Outcome {
	declined := status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
	if !declined && status < http.StatusInternalServerError {
		return queue.Outcome{}
	}
	if pause := min(client.RetryAfter(header, time.Now()), longestHold); declined && pause > 0 {
		return queue.Outcome{Pause: pause, Hold: client.ReasonUpstreamBusy}
	}
	return queue.Outcome{
		Error: fmt.Sprintf("the upstream answered %d", status), Status: status,
		Retry: declined || repeatable, Unknown: !declined,
		Outage: declined || status == http.StatusBadGateway || status == http.StatusGatewayTimeout,
	}
}

// judgeSilence says what it means for a job that no answer came.
func judgeSilence(ctx context.Context, connected, repeatable bool) queue.Outcome {
	outcome := queue.Outcome{Retry: !connected || repeatable, Unknown: connected, Outage: true, Unreachable: !connected}
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		outcome.Error = "the worker stopped while the job was running"
	case !connected:
		outcome.Error = "the upstream could not be reached"
	case ctx.Err() != nil:
		outcome.Error = "the upstream did not answer in time"
	default:
		outcome.Error = "the upstream broke the connection before it had answered"
	}
	return outcome
}

// backoff doubles with each failure. Its jitter keeps jobs that failed together from returning together.
func backoff(failures int) time.Duration {
	pause := min(firstBackoff<<min(failures, 10), longestBackoff)
	return pause - rand.N(pause/4)
}
