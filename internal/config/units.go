package config

import "time"

// Duration is a span of time, written as 30s, 5m, 48h or 7d.
type Duration time.Duration

// Std returns d as the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// Size is a number of bytes, written as 512, 64KB or 1GiB.
type Size int64

// Rate is a count per period, written as 20/s, 300/m, 10/30s or 0.5/s.
type Rate struct {
	Count float64
	Per   time.Duration
}

// PerSecond returns the rate as one number.
func (r Rate) PerSecond() float64 { return r.Count / r.Per.Seconds() }
