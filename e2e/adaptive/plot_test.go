//go:build long

package adaptive

import (
	"bytes"
	"fmt"
)

const (
	left, perSecond, rowHeight = 56, 4.8, 290
	blue, grey, red            = "#1f6feb", "#8c959f", "#cf222e"
)

// plot draws a row for each upstream: its rates, and under them the signal that admit went by.
func plot(upstreams []*upstream) []byte {
	var svg bytes.Buffer
	text := func(x, y float64, attributes, content string) {
		fmt.Fprintf(&svg, "<text x='%.0f' y='%.0f' %s>%s</text>\n", x, y, attributes, content)
	}
	line := func(bottom, scale float64, style string, value func(second int) float64) {
		fmt.Fprintf(&svg, "<polyline fill='none' %s points='", style)
		for second := range end {
			fmt.Fprintf(&svg, "%.0f,%.1f ", left+perSecond*float64(second+1), bottom-scale*value(second))
		}
		svg.WriteString("'/>\n")
	}
	axis := func(bottom, scale float64, unit string, marks ...float64) {
		for _, mark := range marks {
			fmt.Fprintf(&svg, "<path d='M%d %.0fh%.0f' stroke='#e4e7eb'/>\n", left, bottom-scale*mark, perSecond*end)
			text(left-6, bottom-scale*mark+4, "text-anchor='end'", fmt.Sprint(mark, unit))
		}
	}
	fmt.Fprintf(&svg, "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 870 %d' font-family='sans-serif' font-size='12'>\n", rowHeight*len(upstreams))
	svg.WriteString("<rect width='100%' height='100%' fill='#fff'/>\n")
	for i, u := range upstreams {
		top := float64(i * rowHeight)
		text(left, top+22, "font-weight='bold' font-size='14'", "An upstream that "+u.name)
		text(420, top+22, "fill='"+grey+"'", "its capacity")
		text(505, top+22, "fill='"+blue+"'", "the rate in force")
		axis(top+180, 1.2, "/s", 0, 30, 60, 90, 120)
		line(top+180, 1.2, "stroke='"+grey+"' stroke-dasharray='5 3' stroke-width='1.5'", capacity)
		line(top+180, 1.2, "stroke='"+blue+"' stroke-width='2'", func(s int) float64 { return u.rates[s] })

		label, unit, most, signal := "mean latency", " s", 3.0, &u.latency
		if u.sheds {
			label, unit, most, signal = "calls refused with 503", "%", 100, new(u.failed)
			for second := range signal {
				signal[second] *= 100
			}
		}
		text(620, top+22, "fill='"+red+"'", label)
		axis(top+255, 54/most, unit, 0, most)
		line(top+255, 54/most, "stroke='"+red+"' stroke-width='1.5'", func(s int) float64 { return signal[s] / max(1, u.calls[s]) })
		for second := 0; second <= end; second += 15 {
			text(left+perSecond*float64(second), top+273, "text-anchor='middle'", fmt.Sprint(second, " s"))
		}
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}
