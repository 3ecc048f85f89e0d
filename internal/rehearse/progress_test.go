package rehearse

import (
	"strings"
	"testing"
	"time"
)

func TestRedirectedProgressIsAFewLines(t *testing.T) {
	for _, length := range []time.Duration{5 * time.Second, time.Minute, 24 * time.Hour} {
		var out strings.Builder
		show, finish := newProgress(&out, length)
		for elapsed := time.Duration(0); elapsed < length; elapsed += sampleEvery {
			show(elapsed, "7 waiting")
		}
		show(2*length, "stopping")
		finish()
		if lines := strings.Count(out.String(), ": 7 waiting\n"); lines < 2 || lines > 20 || strings.Contains(out.String(), "stopping") {
			t.Errorf("a run of %v has %d lines: %.200q", length, lines, out.String())
		}
	}
}
