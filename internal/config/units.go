package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A unit's error completes the sentence `key is "value", which ...`.

const (
	day         = 24 * time.Hour
	maxDuration = 3650 * day
	maxNumber   = 1e15 // every whole number up to here is exact in Redis's Lua
	decimal     = `(\d+(?:\.\d+)?|\.\d+)`
)

var (
	durationPart = regexp.MustCompile(`^` + decimal + `\s*([a-zµ]+)\s*`)
	rateText     = regexp.MustCompile(`^` + decimal + `\s*(?:(?:/|per\b)\s*(.*))?$`)
	sizeText     = regexp.MustCompile(`^` + decimal + `\s*[a-z]*$`)
)

// timeUnits runs from long to short. The first name of each is the one that admit writes.
var timeUnits = []struct {
	length time.Duration
	names  []string
}{
	{day, []string{"d", "day", "days"}},
	{time.Hour, []string{"h", "hr", "hrs", "hour", "hours"}},
	{time.Minute, []string{"m", "min", "mins", "minute", "minutes"}},
	{time.Second, []string{"s", "sec", "secs", "second", "seconds"}},
	{time.Millisecond, []string{"ms", "millisecond", "milliseconds"}},
	{time.Microsecond, []string{"us", "µs"}},
	{time.Nanosecond, []string{"ns"}},
}

func timeUnit(name string) time.Duration {
	for _, unit := range timeUnits {
		if slices.Contains(unit.names, name) {
			return unit.length
		}
	}
	return 0
}

// tidy evens out the ways that people type one value.
func tidy(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), " ")) }

// Duration is a span of time, written as 30s, 5m, 1h30m or 7d.
type Duration time.Duration

// Std returns d as the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

func (d Duration) String() string {
	if d <= 0 {
		return d.Std().String()
	}
	var text strings.Builder
	rest := d.Std()
	for _, unit := range timeUnits {
		if n := rest / unit.length; n > 0 {
			text.WriteString(strconv.FormatInt(int64(n), 10) + unit.names[0])
			rest %= unit.length
		}
	}
	return text.String()
}

// MarshalText writes d in a form that UnmarshalText reads back exactly.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads a span from zero to ten years.
func (d *Duration) UnmarshalText(text []byte) error {
	rest := tidy(string(text))
	switch {
	case rest == "0":
		*d = 0
		return nil
	case strings.HasPrefix(rest, "-"):
		return errors.New("is negative; write a span such as 30s")
	case numberText.MatchString(rest):
		return fmt.Errorf("has no unit; write %[1]ss, %[1]sm or %[1]sh", rest)
	}
	var total time.Duration
	for more := true; more; more = rest != "" {
		part := durationPart.FindStringSubmatch(rest)
		if part == nil || timeUnit(part[2]) == 0 {
			return errors.New("is not a span of time; write 500ms, 30s, 5m, 1h30m or 7d")
		}
		count, _ := strconv.ParseFloat(part[1], 64) // the pattern has vouched for it
		span := math.Round(count * float64(timeUnit(part[2])))
		if span > float64(maxDuration) || time.Duration(span) > maxDuration-total {
			return errors.New("is over ten years; write a shorter span")
		}
		total += time.Duration(span)
		rest = rest[len(part[0]):]
	}
	*d = Duration(total)
	return nil
}

// Size is a number of bytes, written as 512, 64KB or 1GiB.
type Size int64

func (s Size) String() string {
	for _, unit := range []struct {
		bytes Size
		name  string
	}{{1e9, "GB"}, {1 << 30, "GiB"}, {1e6, "MB"}, {1 << 20, "MiB"}, {1 << 10, "KiB"}, {1e3, "KB"}} {
		if s != 0 && s%unit.bytes == 0 {
			return strconv.FormatInt(int64(s/unit.bytes), 10) + unit.name
		}
	}
	return strconv.FormatInt(int64(s), 10)
}

// MarshalText writes s in a form that UnmarshalText reads back exactly.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a size. A KB is 1,000 bytes and a KiB 1,024.
func (s *Size) UnmarshalText(text []byte) error {
	clean := tidy(string(text))
	size, err := humanize.ParseBytes(clean)
	// The library drops commas, and so would read 1,5MB as 15MB.
	if err != nil || !sizeText.MatchString(clean) || size > maxNumber {
		return errors.New("is not a size from 0 to 1000TB; write 512, 64KiB or 1GB")
	}
	*s = Size(size)
	return nil
}

// Rate is a count per period, written as 20/s, 300/m, 10/30s or 0.5/s. The zero Rate means none, and is written as "".
type Rate struct {
	Count float64
	Per   time.Duration
}

// PerSecond returns the rate as one number.
func (r Rate) PerSecond() float64 { return r.Count / r.Per.Seconds() }

// Scaled returns r times factor, over the same period.
func (r Rate) Scaled(factor float64) Rate { return Rate{Count: r.Count * factor, Per: r.Per} }

func (r Rate) String() string {
	if r == (Rate{}) {
		return ""
	}
	period := Duration(r.Per).String()
	if timeUnit(strings.TrimPrefix(period, "1")) != 0 {
		period = period[1:]
	}
	return strconv.FormatFloat(r.Count, 'f', -1, 64) + "/" + period
}

// MarshalText writes r in a form that UnmarshalText reads back exactly.
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads a rate above zero.
func (r *Rate) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*r = Rate{}
		return nil
	}
	part := rateText.FindStringSubmatch(tidy(string(text)))
	if part == nil {
		return errors.New("is not a rate; write a count above zero and a period, such as 20/s, 1000/h or 10/30s")
	}
	count, _ := strconv.ParseFloat(part[1], 64) // the pattern has vouched for it
	period := Duration(timeUnit(part[2]))
	switch {
	case count == 0:
		return errors.New("lets nobody in; write a count above zero (paused: true stops a room)")
	case part[2] == "":
		return fmt.Errorf("has no period; write %[1]s/s, %[1]s/m or %[1]s/h", part[1])
	case period == 0 && period.UnmarshalText([]byte(part[2])) != nil, period == 0:
		return fmt.Errorf("has no usable period; write %[1]s/s, %[1]s/m, %[1]s/h, %[1]s/d or %[1]s/30s", part[1])
	case count > maxNumber || count/period.Std().Seconds() > 1e9:
		return errors.New("is over a billion a second; write a lower rate")
	case float64(period)/count > float64(maxDuration):
		return errors.New("is under one in ten years; write a higher rate")
	}
	*r = Rate{Count: count, Per: period.Std()}
	return nil
}
