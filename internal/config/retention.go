package config

import "time"

// Retention is a Duration that can be off.
type Retention Duration

const (
	// RetentionOff is not zero, which is what settings from the first release have.
	RetentionOff      Retention = -1
	defaultKeepFailed           = Retention(7 * day)
)

// Std is zero if r is off.
func (r Retention) Std() time.Duration {
	if r == 0 {
		r = defaultKeepFailed
	}
	return time.Duration(max(r, 0))
}

func (r Retention) String() string {
	if r == RetentionOff {
		return "off"
	}
	return Duration(r.Std()).String()
}

// MarshalText writes r in a form that UnmarshalText reads back.
func (r Retention) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads a span of time, or off.
func (r *Retention) UnmarshalText(text []byte) (err error) {
	var span Duration
	// Some YAML tools turn off into false.
	if word := tidy(string(text)); word != "off" && word != "false" {
		err = span.UnmarshalText(text)
	}
	if *r = Retention(span); span == 0 {
		*r = RetentionOff
	}
	return err
}
