package dispatch

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"admit/internal/config"
)

func TestAnAnswerSaysWhatItCost(t *testing.T) {
	const total, json, events = "json:usage.total_tokens", "application/json", "text/event-stream; charset=utf-8"
	for name, c := range map[string]struct{ usage, contentType, body, want string }{
		"a field":                 {total, json, `{"id": 7, "usage": {"details": {"total_tokens": 1}, "total_tokens": 42}}`, "42"},
		"after megabytes":         {total, json, `{"data": [` + strings.Repeat("0.125,", 400_000) + `1], "usage": {"total_tokens": 9}}`, "9"},
		"only at its own path":    {total, json, `{"choices": [{"usage": {"total_tokens": 5}}], "text": "\"usage\": 3"}`, "none"},
		"a sum":                   {"json:usage.in + usage.out", json, `{"usage": {"in": 3, "out": 4}}`, "7"},
		"a fraction, as text":     {"JSON: price", json, `{"price": "0.25"}`, "1"},
		"zero":                    {total, json, `{"usage": {"total_tokens": 0}}`, "0"},
		"a negative number":       {total, json, `{"usage": {"total_tokens": -5}}`, "none"},
		"the last of many values": {"json:n", "application/x-ndjson", "{\"n\": 1}\n{\"n\": 2}\n{}\n", "2"},
		"a stream":                {total, events, "data: {\"usage\": null}\r\n\r\n: ping\r\ndata: {\"usage\": {\"total_tokens\": 12}}\r\n\r\ndata: [DONE]\r\n\r\n", "12"},
		"no JSON":                 {total, "text/html", "<h1>Bad gateway</h1>", "none"},
		"a header":                {"header:x-cost", json, "{}", "17"},
		"a missing header":        {"header:X-Other", json, "{}", "none"},
	} {
		var usage config.Usage
		if err := usage.UnmarshalText([]byte(c.usage)); err != nil {
			t.Fatal(err)
		}
		response := &http.Response{
			Header: http.Header{"Content-Type": {c.contentType}, "X-Cost": {"17"}}, Body: io.NopCloser(iotest.HalfReader(strings.NewReader(c.body))),
		}
		used := meter(response, usage)
		body, err := io.ReadAll(response.Body)
		got := "none"
		if amount := used(); amount != nil {
			got = fmt.Sprint(*amount)
		}
		if got != c.want || string(body) != c.body || err != nil {
			t.Errorf("%s: got %s, want %s; %d of %d bytes passed (%v)", name, got, c.want, len(body), len(c.body), err)
		}
	}
}
