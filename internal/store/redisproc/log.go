package redisproc

import (
	"bytes"
	"regexp"
	"sync"
)

const keptLogBytes = 1500

// readyLine is what a server, or a sentinel, logs once it takes commands.
var readyLine = regexp.MustCompile(`(?i)ready to accept connections|\+monitor master`)

// serverLog keeps the end of a server's output, which says why it stopped.
type serverLog struct {
	tail  []byte
	ready chan struct{}
	once  sync.Once
}

func (l *serverLog) Write(text []byte) (int, error) {
	l.tail = append(l.tail, text...)
	if readyLine.Match(l.tail) {
		l.once.Do(func() { close(l.ready) })
	}
	l.tail = l.tail[max(0, len(l.tail)-keptLogBytes):]
	return len(text), nil
}

func (l *serverLog) lastLines() []byte { return bytes.TrimSpace(l.tail) }
