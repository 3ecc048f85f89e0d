package config

// Adaptive says when a rate should fall, and how far it may.
type Adaptive struct {
	// Min is the lowest rate.
	Min Rate `json:"min"`
}

// check is given the room that a belongs to, or nil if it belongs to a limit.
func (*Adaptive) check(checker, *Room) {}
