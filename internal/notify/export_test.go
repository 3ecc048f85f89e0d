package notify

import "time"

// SetPace replaces the waits of a Hub that is not yet running.
func (h *Hub) SetPace(ping, longestPause, silence, write time.Duration) {
	h.pace.ping, h.pace.longestPause, h.pace.silence, h.pace.write = ping, longestPause, silence, write
}

// CallbackPace returns the waits, which may be changed until the Callbacks run.
func (c *Callbacks) CallbackPace() (timeout, retryFor, keepFailed, round *time.Duration) {
	return &c.pace.timeout, &c.pace.retryFor, &c.pace.keepFailed, &c.pace.round
}
