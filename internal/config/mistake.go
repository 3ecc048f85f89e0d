package config

import (
	"fmt"
	"strings"
)

// Mistake is one thing wrong in a config.
type Mistake struct {
	File string // empty for a change that came through the admin API
	Line int    // zero where there is none to point at
	Key  string // such as rooms.sale.rate
	Text string // a sentence with the key, its value and a remedy
}

func (m Mistake) String() string {
	switch {
	case m.File == "":
		return m.Text
	case m.Line == 0:
		return m.File + ": " + m.Text
	}
	return fmt.Sprintf("%s:%d: %s", m.File, m.Line, m.Text)
}

// Mistakes is the error for an invalid config: all that is wrong, in the order of the file.
type Mistakes []Mistake

// Error gives one mistake a line.
func (ms Mistakes) Error() string {
	lines := make([]string, len(ms))
	for i, m := range ms {
		lines[i] = m.String()
	}
	return strings.Join(lines, "\n")
}
