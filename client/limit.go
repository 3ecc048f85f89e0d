package client

// Check is the body of a call to a limit. Every field is optional, unless a rule needs a key.
type Check struct {
	// Keys gives a value for each key that the limit's rules name, such as "ip" or "user".
	Keys map[string]string `json:"keys,omitempty"`
	// Cost weighs the call. Nil means 1, and 0 only looks.
	Cost *int `json:"cost,omitempty"`
	// Tier picks the rates of that name. A rule that has none by that name uses its own.
	Tier string `json:"tier,omitempty"`
	// Refundable asks for a receipt.
	Refundable bool `json:"refundable,omitempty"`
}

// Verdict is the answer to a check that was allowed. A refusal is a Problem with status 429.
type Verdict struct {
	Allowed bool `json:"allowed"`
	// Remaining is what the tightest rule has left. It is nil if no rule applied.
	Remaining *int64 `json:"remaining,omitempty"`
	// DelaySeconds is the pause that makes the outflow even. It is nil unless a leaky bucket applied.
	DelaySeconds *float64 `json:"delay_seconds,omitempty"`
	// Degraded says that the call was decided without Redis.
	Degraded bool `json:"degraded,omitempty"`
	// Receipt is good for one refund. It is empty if Redis was charged nothing.
	Receipt string `json:"receipt,omitempty"`
}

// Refund is the body of a request to give back some of a check's cost.
type Refund struct {
	Receipt string `json:"receipt"`
	// Amount is at most the check's cost. Nil means all of it.
	Amount *int `json:"amount,omitempty"`
}

// Refunded is the answer to a Refund.
type Refunded struct {
	// Refunded is false if the receipt had been used already.
	Refunded bool `json:"refunded"`
}
