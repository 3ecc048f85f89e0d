package dispatch

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"admit/client"
	"admit/internal/queue"
)

// maxHold bounds the harm of a mistaken Retry-After.
const maxHold = time.Hour

// End is how an exchange ended.
type End int

// The ends of an exchange.
const (
	Whole     End = iota // all of an answer came
	Broken               // the connection failed
	TimedOut             // upstream.timeout passed
	Abandoned            // the caller or the worker broke it off
)

// Exchange is what was seen of one request to an upstream.
type Exchange struct {
	// Connected says that the upstream may have received the request.
	Connected bool
	// Incomplete says that the caller did not send all of the body, or not in time.
	Incomplete bool
	// Status is zero if no answer began.
	Status int
	// HasRetryAfter says that the answer has that header, whose pause may still be zero.
	HasRetryAfter bool
	RetryAfter    time.Duration
	End           End
	Latency       time.Duration
	// Used is what the answer says that it cost, where upstream.usage asks.
	Used *int64
}

// Policy is what is known of a job and its upstream beforehand.
type Policy struct {
	// Repeatable says that the job may be sent again although it may have been carried out.
	Repeatable bool
	// RetryOn lists more statuses that decline a request.
	RetryOn []int
	// FailOn lists those that end a job as failed.
	FailOn []int
}

// declines reports whether an answer says that the request was not carried out. A bare 503 does not:
// servers and proxies also give it when they time out on work that goes on.
func (p Policy) declines(e Exchange) bool {
	return e.Status == http.StatusTooManyRequests || e.Status == http.StatusServiceUnavailable && e.HasRetryAfter ||
		slices.Contains(p.RetryOn, e.Status)
}

// Judge says what an exchange means for its job. An outcome without an error is done.
func Judge(e Exchange, p Policy) queue.Outcome {
	o := queue.Outcome{Latency: e.Latency, Status: e.Status, Abandoned: e.End == Abandoned}
	declined := p.declines(e)
	switch {
	case slices.Contains(p.FailOn, e.Status):
		o.Error, o.Abandoned = fmt.Sprintf("the upstream answered %d", e.Status), false
		o.Rejected, o.Unknown = e.Status < http.StatusInternalServerError, e.Status >= http.StatusInternalServerError && !declined
		return o
	case declined || e.Status >= http.StatusInternalServerError: // only the status counts, whatever came after it
		o.Error, o.Abandoned = fmt.Sprintf("the upstream answered %d", e.Status), false
		o.Outage = declined || e.Status >= http.StatusBadGateway && e.Status <= http.StatusGatewayTimeout
		if declined && e.RetryAfter > 0 {
			o.Hold, o.HoldFor = client.ReasonUpstreamBusy, min(e.RetryAfter, maxHold)
		}
	case e.End == Whole:
		return o
	case e.End == Abandoned:
		o.Error = "the upstream had not answered in full when the attempt was stopped"
	case !e.Connected:
		o.Error, o.Outage, o.Unreachable = "the upstream could not be reached", true, true
	case e.Status == 0 && e.End == TimedOut:
		o.Error, o.Outage = "the upstream did not answer in time", true
	case e.Status == 0:
		o.Error, o.Outage = "the upstream broke the connection before it had answered", true
	case e.End == TimedOut:
		o.Error = "the upstream's answer did not end in time"
	default:
		o.Error = "the upstream's answer broke off"
	}
	o.Unknown = e.Connected && !declined
	o.Retry = !o.Unknown || p.Repeatable
	return o
}
