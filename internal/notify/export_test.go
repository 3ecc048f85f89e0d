package notify

import "time"

// SetPace replaces the waits of a Hub that is not yet running.
func (h *Hub) SetPace(ping, maxPause, silence, write time.Duration) {
	h.pace.ping, h.pace.maxPause, h.pace.silence, h.pace.write = ping, maxPause, silence, write
}
