package page

import (
	"bytes"
	_ "embed"
	"html/template"
)

// DrawPolicy is the Content-Security-Policy of the page that checks a draw.
const DrawPolicy = basePolicy + "; style-src 'self' 'unsafe-inline'; script-src 'self'; connect-src 'self'"

var (
	//go:embed assets/draw.html
	drawSource string
	//go:embed assets/draw.css
	drawStyle string

	drawTemplate = template.Must(template.New("draw").Parse(minify(drawSource)))
	// The page begins in one of the first three states, and its script moves it on.
	drawStates = []State{"none", "gathering", "checking", "verified", "outside", "failed", "unreachable"}
)

// Draw is what a visitor is shown of a draw. What is not known yet is empty.
type Draw struct{ Commitment, Seed, Ticket, Score string }

// RenderDraw appends to out the page on which a visitor checks a draw.
func (p *Page) RenderDraw(out *bytes.Buffer, draw Draw, lang string) error {
	data := p.data(Status{}, lang)
	switch {
	case draw.Commitment == "":
		data.State = "none"
	case draw.Seed == "":
		data.State = "gathering"
	default:
		data.State = "checking"
	}
	return drawTemplate.Execute(out, struct {
		Data
		Draw   Draw
		States []State
	}{data, draw, drawStates})
}
