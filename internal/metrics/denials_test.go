package metrics

import (
	"testing"

	"admit/internal/queue"
)

func TestDenials(t *testing.T) {
	t.Parallel()
	d := firstDenials(queue.Totals{Answers2xx: 10, Answers4xx: 90, Denied: 90})
	if d.Answers != 0 || d.Run != 0 {
		t.Errorf("old totals gave %+v", d)
	}
	for _, step := range []struct {
		name            string
		ok, denied, run int64
		mostlyDenied    bool
	}{
		{"all is well", 1000, 90, 0, false},
		{"one among successes", 1020, 91, 0, false},
		{"one by itself", 1020, 92, 1, false},
		{"a quiet look", 1020, 92, 1, false},
		{"the key expires", 1020, 152, 61, true},
		{"it is replaced", 1120, 152, 0, false},
		{"a reset", 0, 2, 2, true},
	} {
		d.observe(queue.Totals{Answers2xx: step.ok, Answers4xx: step.denied, Denied: step.denied})
		if d.Run != step.run || d.Recent > d.Answers/2 != step.mostlyDenied {
			t.Errorf("%s: got %+v", step.name, d)
		}
	}
}
