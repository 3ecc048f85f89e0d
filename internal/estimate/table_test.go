//go:build long

package estimate

import (
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// This prints every crowd on every shape. The manual must have each crowd's worst figures, and count every miss.
func TestTheManualHasTheMeasuredTables(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	expect := func(row string) {
		if !strings.Contains(manual(t), row) {
			t.Errorf("the manual has no row that starts %q", row)
		}
	}
	var tuning, heldOut []result
	fmt.Println("Error at the 90th percentile / range held / its median half-width, in percent; ** marks a miss.")
	for _, c := range slices.Concat(tuningCrowds, heldOutCrowds) {
		var results []result
		worstError, leastHeld := 0.0, 100.0
		for _, sh := range slices.Concat(tuningShapes, heldOutShapes) {
			r := measure(t, c, sh)
			fmt.Printf("%-16s %-12s %s\n", c.name, sh.name, r)
			results, worstError, leastHeld = append(results, r), max(worstError, r.Error), min(leastHeld, r.heldPercent())
		}
		expect(fmt.Sprintf("| %s | %s | %.1f | %.0f |", c.name, results[0], 100*worstError, leastHeld)) // steady is the first shape
		tuning, heldOut = append(tuning, results[:len(tuningShapes)]...), append(heldOut, results[len(tuningShapes):]...)
	}
	expect("| Tuning " + misses(tuning))
	expect("| Held out " + misses(heldOut))
}

// misses returns the cells that count the results which miss a goal.
func misses(results []result) string {
	count := func(is func(result) bool) (n int) {
		for _, r := range results {
			if is(r) {
				n++
			}
		}
		return n
	}
	return fmt.Sprintf("| %d | %d of %d | %d | %d |", len(results),
		count(result.inaccurate), count(func(r result) bool { return r.goal > 0 }), count(result.tooNarrow), count(result.tooWide))
}
