package page

import (
	"bytes"
	"html"
	"regexp"
	"strconv"
	"strings"
)

// prerenderedPage is the built-in page rendered once, with placeholders for what differs between
// visitors. Filling it takes about 4 µs of CPU and 6 allocations, where executing the template
// takes 125 µs and 414 (BenchmarkRender) in a request that otherwise costs about 50 µs.
// The template may put a placeholder only in text or in a quoted attribute, and may test only
// what variant holds.
type prerenderedPage struct {
	pieces       []string // one more than placeholders
	placeholders []int    // indexes into Data.variables
}

type variant struct {
	lang    string
	refresh bool
}

const placeholderPrefix = "admit0hole"

var placeholder = regexp.MustCompile(placeholderPrefix + `\d\d`)

// variables points at the fields that differ between visitors.
func (d *Data) variables() [24]*string {
	return [...]*string{
		(*string)(&d.State), &d.Title, &d.Detail, &d.Position, &d.Progress, &d.Wait, &d.Countdown, &d.OpensIn,
		&d.Warning, &d.Message, &d.Code, &d.DrawURL, &d.TicketURL, &d.ReturnURL, &d.Unsent, &d.Refresh,
		&d.Notice, &d.CodeRoom, &d.Target, &d.Next, &d.Tab, &d.Leave, &d.Action, &d.Home,
	}
}

func (p *Page) prerender(key variant) (prerenderedPage, error) {
	data := p.data(Status{}, key.lang)
	marks := map[string]int{}
	for i, field := range data.variables() {
		*field = placeholderPrefix + strconv.Itoa(10+i)
		marks[*field] = i
	}
	if !key.refresh {
		data.Refresh = ""
	}
	var page strings.Builder
	if err := p.template.Execute(&page, data); err != nil {
		return prerenderedPage{}, err
	}
	s := prerenderedPage{pieces: placeholder.Split(page.String(), -1)}
	for _, mark := range placeholder.FindAllString(page.String(), -1) {
		s.placeholders = append(s.placeholders, marks[mark])
	}
	return s, nil
}

func (s prerenderedPage) fill(out *bytes.Buffer, data *Data) {
	variables := data.variables()
	for i, variable := range s.placeholders {
		out.WriteString(s.pieces[i])
		out.WriteString(html.EscapeString(*variables[variable]))
	}
	out.WriteString(s.pieces[len(s.placeholders)])
}
