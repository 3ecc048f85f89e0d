package config

import (
	"errors"
	"math"
	"regexp"
	"strconv"
)

var shareText = regexp.MustCompile(`^` + decimal + `\s*(%?)$`)

// Share is a part of a whole, from 0 to 1, written as 20% or 0.2.
type Share float64

func (s Share) String() string {
	return strconv.FormatFloat(math.Round(float64(s)*1e8)/1e6, 'f', -1, 64) + "%"
}

// MarshalText writes s as a percentage.
func (s Share) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a share, to a millionth of a percent.
func (s *Share) UnmarshalText(text []byte) error {
	part := shareText.FindStringSubmatch(tidy(string(text)))
	if part == nil {
		return errors.New("is not a share; write a percentage, such as 20%")
	}
	number, _ := strconv.ParseFloat(part[1], 64) // the pattern has vouched for it
	switch {
	case number > 100:
		return errors.New("is over 100%; write a smaller share")
	case part[2] == "%":
		number /= 100
	case number >= 1:
		return errors.New("has no percent sign; write " + part[1] + "%")
	}
	*s = Share(math.Round(number*1e8) / 1e8)
	return nil
}
