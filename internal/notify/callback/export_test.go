package callback

import "time"

// Pace returns the waits, which may be changed until the Sender runs.
func (c *Sender) Timing() (timeout, retryFor, keepFailed, trimEvery *time.Duration) {
	return &c.timing.timeout, &c.timing.retryFor, &c.timing.keepFailed, &c.timing.trimEvery
}
