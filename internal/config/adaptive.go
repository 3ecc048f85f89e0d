package config

// Adaptive says when a rate should fall, and how far it may.
type Adaptive struct {
	// Min is the lowest rate.
	Min Rate `json:"min"`
}
