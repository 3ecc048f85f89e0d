package config

import (
	"errors"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a quota's zone must not depend on what the machine has installed
)

// Quota is a count per calendar period, written as 10000/day.
type Quota struct {
	Count int64
	Per   Calendar
}

// Calendar is a period of the calendar.
type Calendar string

// The periods of a quota. A week begins on Monday.
const (
	Hourly  Calendar = "hour"
	Daily   Calendar = "day"
	Weekly  Calendar = "week"
	Monthly Calendar = "month"
)

// There is no "m": it is a minute everywhere else.
var calendarNames = map[string]Calendar{
	"h": Hourly, "hr": Hourly, "hour": Hourly, "d": Daily, "day": Daily,
	"w": Weekly, "week": Weekly, "mo": Monthly, "month": Monthly,
}

func (q Quota) String() string {
	if q == (Quota{}) {
		return ""
	}
	return strconv.FormatInt(q.Count, 10) + "/" + string(q.Per)
}

// MarshalText writes q in a form that UnmarshalText reads back exactly.
func (q Quota) MarshalText() ([]byte, error) { return []byte(q.String()), nil }

// UnmarshalText reads a quota above zero.
func (q *Quota) UnmarshalText(text []byte) error {
	part := rateText.FindStringSubmatch(tidy(string(text)))
	if part == nil {
		return errors.New("is not a quota; write a count and a period, such as 10000/day")
	}
	count, err := strconv.ParseInt(part[1], 10, 64)
	switch {
	case err != nil || count < 1 || count > maxNumber:
		return errors.New("has no usable count; write a whole number above zero, of at most 15 digits")
	case calendarNames[part[2]] == "":
		return errors.New("has no calendar period; write /hour, /day, /week or /month, or use rate for any other")
	}
	*q = Quota{Count: count, Per: calendarNames[part[2]]}
	return nil
}

// Start returns when a period begins in t's zone: the one that holds t if n is 0, the next if it is 1.
func (c Calendar) Start(t time.Time, n int) time.Time {
	year, month, day := t.Date()
	switch c {
	case Hourly:
		_, offset := t.Zone()
		shift := time.Duration(offset) * time.Second
		return t.Add(shift).Truncate(time.Hour).Add(time.Duration(n)*time.Hour - shift)
	case Daily:
		day += n
	case Weekly:
		day += 7*n - (int(t.Weekday())+6)%7
	case Monthly:
		month, day = month+time.Month(n), 1
	}
	start := time.Date(year, month, day, 0, 0, 0, 0, t.Location())
	if start.Hour() > 12 { // the clocks skip this midnight, and Date has landed on the evening before
		_, start = start.ZoneBounds()
	}
	return start
}

// Zone is a time zone by its IANA name, such as Asia/Shanghai. The zero Zone is UTC.
type Zone string

// Location returns the zone's rules.
func (z Zone) Location() *time.Location {
	if location, err := time.LoadLocation(string(z)); err == nil {
		return location
	}
	return time.UTC // UnmarshalText lets no such name in
}

// UnmarshalText reads a zone that means the same on every machine.
func (z *Zone) UnmarshalText(text []byte) error {
	name := string(text)
	if strings.EqualFold(name, "UTC") {
		name = "UTC"
	}
	if _, err := time.LoadLocation(name); err != nil || name == "Local" || name == "localtime" {
		return errors.New("is not a time zone; write an IANA name with its capitals, such as Asia/Shanghai or UTC")
	}
	*z = Zone(name)
	return nil
}
