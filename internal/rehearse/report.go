package rehearse

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"admit/internal/admin"
	"admit/internal/promise"
)

//go:embed assets/report.*
var assets embed.FS

// maxPoints bounds each series of a plot.
const maxPoints = 1500

// report is a rehearsal as it is told, in the terminal and on the page.
type report struct {
	Room, Summary, Headline string
	// Warnings are what the reader must know before the figures.
	Warnings []string
	Figures  []figure
	Advice   []string
	Verdicts []verdict
	Notes    []string
	Plots    plots
}

// plots is what assets/report.js draws. Times are in seconds from the start.
type plots struct {
	Time     []float64 `json:"time"`
	Present  []int     `json:"present"`
	Away     []int     `json:"away"`
	Admitted []float64 `json:"admitted"`
	Rate     []float64 `json:"rate"`
	Inside   []int     `json:"inside"`
	Cap      int       `json:"cap"`
	// Slowing is zero if the shop never slows down.
	Slowing float64 `json:"slowing"`
	// Judged and Others are pairs of a promised and an actual wait.
	Judged [][2]float64 `json:"judged"`
	Others [][2]float64 `json:"others"`
}

func (o *observations) report() *report {
	a := o.answer()
	r := &report{
		Room: o.Room, Summary: o.describe(), Headline: o.headline(a), Figures: o.figures(a, o.otherFates()), Advice: o.advice(a),
		Verdicts: o.verdicts(), Notes: append(o.changes(), o.notes()...), Plots: o.plots(),
	}
	for i, v := range r.Verdicts {
		if a.tooShort != "" && v.Outcome == kept {
			r.Verdicts[i].Outcome, r.Verdicts[i].Evidence = notExercised, "The run was too short to tell. "+v.Evidence
		}
	}
	if r.Broken() {
		r.Warnings = append(r.Warnings, "A promise was broken; see below.")
	}
	if o.stalledIn(period{o.start, o.last().at}) > o.length()/2 {
		r.Warnings = append(r.Warnings, "This machine could not keep up, so the waits are longer than your settings alone would make them.")
	}
	return r
}

// otherFates says what became of those who did not get in, the most common first.
func (o *observations) otherFates() string {
	counts := map[fate]int{}
	for _, p := range o.people {
		counts[p.fate]++
	}
	delete(counts, served)
	var parts []string
	for _, how := range slices.SortedFunc(maps.Keys(counts), func(a, b fate) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) }) {
		parts = append(parts, comma(counts[how])+" "+string(how))
	}
	return strings.Join(parts, ", ")
}

func (o *observations) notes() (notes []string) {
	if o.sized {
		notes = append(notes, fmt.Sprintf("The crowd was sized from the room's own pace. Give --visitors the number that you expect, or --visitors %d to try other settings on this crowd.", o.Visitors))
	}
	if o.tally.Sockets > 0 {
		notes = append(notes, fmt.Sprintf("%s pages followed their ticket over a WebSocket, and %s lost it and went back to polling.", comma(o.tally.Sockets), orNone(o.tally.SocketsLost)))
	}
	if i := slices.IndexFunc(o.samples, func(s sample) bool { return s.Stock != nil && *s.Stock == 0 }); i >= 0 {
		notes = append(notes, fmt.Sprintf("The stock ran out after %v, with each visit buying one.", o.samples[i].at.Sub(o.start).Round(time.Second)))
	}
	if o.tally.Errors > 0 {
		notes = append(notes, fmt.Sprintf("%d requests failed and were tried again. The first: %s", o.tally.Errors, o.tally.FirstError))
	}
	stalled := o.stalledIn(period{o.start, o.last().at})
	if o.tally.Behind > time.Second || stalled > time.Second {
		notes = append(notes, fmt.Sprintf("This machine carried the crowd as well as admit: it stood still for %v in all, and the crowd fell up to %v behind its script.",
			stalled.Round(100*time.Millisecond), o.tally.Behind.Round(100*time.Millisecond)))
	}
	return notes
}

func (o *observations) plots() plots {
	fair, others := o.waits()
	p := plots{Cap: o.room.MaxActive, Judged: pairs(fair), Others: pairs(others)}
	if o.Slowdown > 1 {
		p.Slowing = o.slowing().Seconds()
	}
	// A step holds enough turns for their rate to be steady.
	length := o.length()
	step := max(length/120, min(length/20, max(time.Second, seconds(20/o.room.Rate.PerSecond()))))
	before := sample{at: o.start}
	for _, s := range o.samples {
		if span := s.at.Sub(before.at); span >= step {
			p.Time, p.Rate = append(p.Time, hundredths(s.at.Sub(o.start).Seconds())), append(p.Rate, s.rate)
			p.Present, p.Away, p.Inside = append(p.Present, s.Waiting-s.Away), append(p.Away, s.Away), append(p.Inside, s.Active)
			p.Admitted = append(p.Admitted, float64(s.Totals.Work-before.Totals.Work)/span.Seconds())
			before = s
		}
	}
	return p
}

func pairs(waits []promise.Wait) [][2]float64 {
	picked := [][2]float64{}
	for i := 0; i < len(waits); i += 1 + len(waits)/maxPoints {
		picked = append(picked, [2]float64{waits[i].Told, hundredths(waits[i].Real)})
	}
	return picked
}

func hundredths(x float64) float64 { return math.Round(x*100) / 100 }

// Broken reports whether any promise was.
func (r *report) Broken() bool {
	return slices.ContainsFunc(r.Verdicts, func(v verdict) bool { return v.Outcome == broken })
}

func (r *report) print(out io.Writer) {
	fmt.Fprintf(out, "\n%s\n", r.Headline)
	for _, warning := range r.Warnings {
		fmt.Fprintln(out, warning)
	}
	fmt.Fprintln(out)
	for _, f := range r.Figures {
		fmt.Fprintln(out, strings.TrimSuffix(fmt.Sprintf("  %-15s %s (%s)", f.Name, f.Value, f.Detail), " ()"))
	}
	list := func(title string, items []string) {
		if len(items) > 0 {
			fmt.Fprintf(out, "\n%s\n  - %s\n", title, strings.Join(items, "\n  - "))
		}
	}
	list("What to change", r.Advice)
	var promises []string
	for _, v := range r.Verdicts {
		promises = append(promises, fmt.Sprintf("%s: %s. %s", v.Promise, v.Outcome, v.Evidence))
	}
	list("admit's promises", promises)
	list("About this run", r.Notes)
}

// save writes one file that needs nothing else: its scripts, styles and data are all inside.
func (r *report) save(path string) error {
	read := func(name string) ([]byte, error) {
		if strings.HasPrefix(name, "assets/") {
			return assets.ReadFile(name)
		}
		return fs.ReadFile(admin.Assets, name)
	}
	page, err := template.New("report.html").Funcs(template.FuncMap{
		"script": func(name string) (template.JS, error) { text, err := read(name); return template.JS(text), err },
		"style":  func(name string) (template.CSS, error) { text, err := read(name); return template.CSS(text), err },
	}).ParseFS(assets, "assets/report.html")
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := page.Execute(&text, r); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o644)
}
