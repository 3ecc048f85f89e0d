package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"

	"admit/internal/store/redisproc"
)

// report prints each row as it is measured. A row that cannot be measured is an error, and a missed goal is not.
func report(ctx context.Context, o options, rows []row) error {
	machine, err := describeMachine()
	if err != nil {
		return err
	}
	fmt.Printf("%s. Medians of %d runs of %d s, over %d connections.\n\n", machine, o.runs, o.seconds, o.connections)
	fmt.Println("| Row | Against | Figure | admit | Baseline | Ratio | Goal | Met |\n|---|---|---|--:|--:|--:|---|---|")
	began, verdicts := time.Now(), map[string]int{}
	var failures []error
	for _, r := range rows {
		subject, baseline, err := r.measure(ctx, o)
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		if err != nil {
			fmt.Printf("| `%s` | %s | failed | | | | | |\n", r.name, r.against)
			failures = append(failures, err)
			continue
		}
		heading := fmt.Sprintf("`%s` | %s", r.name, r.against)
		for _, m := range subject.metrics {
			cells, verdict := compare(subject.samples[m], baseline.samples[m], r.goals[m])
			fmt.Printf("| %s | %s | %s | %s |\n", heading, m, cells, verdict)
			heading = "|"
			verdicts[verdict]++
		}
	}
	fmt.Printf("\nGoals: %d met, %d missed. The run took %v.\n", verdicts[met], verdicts[missed], time.Since(began).Round(time.Second))
	return errors.Join(failures...)
}

const met, missed = "yes", "**no**"

// compare returns the cells from admit's figure to the goal, and the verdict if there can be one.
func compare(ours, theirs []float64, g goal) (cells, verdict string) {
	figure := median(ours)
	judged, other, ratio, target := math.NaN(), "", "", ""
	if len(theirs) > 0 {
		judged = figure / median(theirs)
		other, ratio = number(median(theirs)), fmt.Sprintf("%.2fx", judged)
	}
	if g.absolute {
		judged = figure
	}
	if g != (goal{}) {
		target = g.String()
		if g.metBy(judged) {
			verdict = met
		} else if !math.IsNaN(judged) {
			verdict = missed
		}
	}
	return strings.Join([]string{number(figure), other, ratio, target}, " | "), verdict
}

func number(value float64) string {
	if value >= 1000 {
		return humanize.Comma(int64(math.Round(value)))
	}
	return fmt.Sprintf("%.3g", value)
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// percentile returns the lowest sample that at least the given share of them do not exceed.
func percentile(samples []float64, share float64) float64 {
	return slices.Sorted(slices.Values(samples))[int(math.Ceil(share*float64(len(samples))))-1]
}

func describeMachine() (string, error) {
	model := runtime.GOARCH
	if processors, err := cpu.Info(); err == nil && len(processors) > 0 {
		model = processors[0].ModelName
	}
	memory, err := mem.VirtualMemory()
	if err != nil {
		return "", err
	}
	server, err := redisproc.Find()
	if err != nil {
		return "", err
	}
	version, err := exec.Command(server, "--version").Output()
	return fmt.Sprintf("%s, %d cores, %s, %s, %s, %s", model, runtime.NumCPU(), humanize.IBytes(memory.Total),
		runtime.GOOS, runtime.Version(), regexp.MustCompile(`^.*v=\S+`).Find(version)), err
}
