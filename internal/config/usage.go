package config

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Usage is where an upstream's answer says what it cost. One of its fields is set, unless it is the zero value.
type Usage struct {
	Header string
	// JSON is a path with dots. Several are joined by +, and their numbers are added.
	JSON string
}

// Paths returns each path of JSON, as its keys.
func (u Usage) Paths() (paths [][]string) {
	for path := range strings.SplitSeq(u.JSON, "+") {
		paths = append(paths, strings.Split(path, "."))
	}
	return paths
}

// MarshalText writes u as the file does.
func (u Usage) MarshalText() ([]byte, error) {
	if u.Header != "" {
		return []byte("header:" + u.Header), nil
	}
	return []byte("json:" + u.JSON), nil
}

// UnmarshalText reads json:PATH or header:NAME.
func (u *Usage) UnmarshalText(text []byte) error {
	kind, place, _ := strings.Cut(strings.Join(strings.Fields(string(text)), ""), ":")
	switch *u = (Usage{JSON: place}); {
	case strings.EqualFold(kind, "header") && httpguts.ValidHeaderFieldName(place):
		*u = Usage{Header: place}
	case !strings.EqualFold(kind, "json") || slices.Contains(slices.Concat(u.Paths()...), ""):
		return errors.New("is no place in an answer; write json:usage.total_tokens or header:X-Cost")
	}
	return nil
}
