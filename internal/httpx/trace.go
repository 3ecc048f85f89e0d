package httpx

import (
	"net/http"
	"regexp"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// The headers of W3C Trace Context, in Go's canonical spelling.
const (
	TraceparentHeader = "Traceparent"
	TracestateHeader  = "Tracestate"
)

// maxTracestate is the length that W3C Trace Context asks everyone to pass on.
const maxTracestate = 512

var traceparent = regexp.MustCompile(`^([0-9a-f]{2})-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}(-.*)?$`)

// Trace is a W3C trace context. The zero value is none.
type Trace struct{ Parent, State string }

// TraceOf returns the trace context in a request's headers.
func TraceOf(h http.Header) Trace {
	if len(h[TraceparentHeader]) != 1 {
		return Trace{}
	}
	return ParseTrace(h[TraceparentHeader][0], strings.Join(h[TracestateHeader], ","))
}

// ParseTrace leaves out what is not valid, as the standard asks: tracing must not fail a call.
func ParseTrace(parent, state string) Trace {
	m := traceparent.FindStringSubmatch(strings.TrimSpace(parent))
	if m == nil {
		return Trace{}
	}
	version, traceID, spanID, extension := m[1], m[2], m[3], m[4]
	if version == "ff" || version == "00" && extension != "" || strings.Trim(traceID, "0") == "" || strings.Trim(spanID, "0") == "" {
		return Trace{}
	}
	if len(state) > maxTracestate || !httpguts.ValidHeaderFieldValue(state) {
		state = ""
	}
	// A later version is passed on as the one that is understood.
	return Trace{"00" + strings.TrimSuffix(m[0], extension)[len(version):], strings.TrimSpace(state)}
}

// AddTo sets the trace context in h, unless that has its own.
func (t Trace) AddTo(h http.Header) {
	if t.Parent == "" || h[TraceparentHeader] != nil {
		return
	}
	h.Set(TraceparentHeader, t.Parent)
	if t.State != "" && h[TracestateHeader] == nil {
		h.Set(TracestateHeader, t.State)
	}
}
