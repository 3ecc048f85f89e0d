package page

import (
	"bytes"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var plain, _ = New(Look{})

// sample is a status with all that its state can show.
func sample(state State) Status {
	s := Status{State: state, Hold: 15 * time.Minute}
	if slices.Contains([]State{Early, Waiting, Paused, Turn, SoldOut}, state) {
		s.Code, s.Position, s.Start = "3F9A-07C2-B41E", 1284, 3400
	}
	switch state {
	case Early:
		s.OpensIn, s.DrawURL = 754*time.Second, "/_admit/rooms/sale/draw"
	case Waiting:
		s.Wait, s.Message = []float64{250, 340}, "All sizes are still in stock. Two pairs per order."
	case Paused:
		s.Unlikely = true
	case Limited:
		s.Unsent = true
	}
	return s
}

func render(t testing.TB, look Look, s Status, lang string) string {
	t.Helper()
	p, err := New(look)
	if err != nil {
		t.Fatal(err)
	}
	return rendered(t, p, s, lang)
}

func rendered(t testing.TB, p *Page, s Status, lang string) string {
	t.Helper()
	var out bytes.Buffer
	if err := p.Render(&out, s, lang); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestEveryStateHasASmallSelfContainedPage(t *testing.T) {
	loads, english := regexp.MustCompile(`src=|url\(|@import|https?://|(?m)^import `), builtinTexts()[DefaultLanguage]
	if len(builtinTexts()) < 16 {
		t.Errorf("there are %d languages", len(builtinTexts()))
	}
	for lang, texts := range builtinTexts() {
		for name, text := range english {
			if len(texts) != len(english) || texts[name] == "" || strings.Count(texts[name], "{n}") != strings.Count(text, "{n}") {
				t.Errorf("%s has %d texts, and %s is %q", lang, len(texts), name, texts[name])
			}
		}
		for _, state := range States {
			s := sample(state)
			s.Message = strings.Repeat("\U0001F45F", 1000)
			got := strings.Replace(rendered(t, plain, s, lang), `src="/_admit/fallback.js"`, "", 1)
			title, size := html.EscapeString(texts[string(state)+"_title"]), len(got)+len(Files["fallback.js"])
			if title == "" || !strings.Contains(got, title) || size > 30_000 || lang == DefaultLanguage && loads.MatchString(got) {
				t.Errorf("%s in %s: %d bytes, title %q, loads %q", state, lang, size, title, loads.FindString(got))
			}
		}
	}
}

func TestEveryStateHasAWayOn(t *testing.T) {
	for _, state := range States {
		for _, unsent := range []bool{false, true} {
			if s := (Status{State: state, Unsent: unsent}); s.nextStep() == (nextStep{}) {
				t.Errorf("%+v has none", s)
			}
		}
	}
}

func TestALongCountdownHasDays(t *testing.T) {
	if got := plain.View(Status{State: Early, OpensIn: 59*24*time.Hour - 2*time.Second}, "en").Countdown; got != "58 d 23:59:58" {
		t.Errorf("got %q", got)
	}
}

func TestPrerenderedPagesMatchTheTemplate(t *testing.T) {
	executed, _ := New(Look{Template: minify(builtin)})
	for _, state := range States {
		for _, s := range []Status{sample(state), {State: state, ReturnURL: "/cart", Message: `<a href="x">&`}} {
			if rendered(t, plain, s, "zh") != rendered(t, executed, s, "zh") {
				t.Errorf("%+v differs", s)
			}
		}
	}
}

func TestTextStaysText(t *testing.T) {
	const evil = `"><i>{{.}}`
	s := sample(Waiting)
	s.Message, s.ReturnURL = evil, "/"+evil
	got := render(t, Look{Name: evil, Text: map[string]map[string]string{"en": {"waiting_title": evil, "wait": evil}}}, s, "en")
	if strings.Contains(got, "<i>") || !strings.Contains(got, "&lt;i&gt;") {
		t.Error("markup got through")
	}
}

func TestAnOwnTemplate(t *testing.T) {
	got := render(t, Look{Template: `<head>{{template "admit" .}}</head>{{if .Position}}No. {{.Position}}{{end}}`}, sample(Waiting), "en")
	if !strings.HasSuffix(got, "No. 1,284") || !strings.Contains(got, `http-equiv="refresh" content="5; url=`) {
		t.Errorf("got %s", got)
	}
	if _, err := New(Look{Template: `{{if eq .State "closed"}}{{.Nope}}{{end}}`}); err == nil {
		t.Error("a template that fails in one state was taken")
	}
}

func TestLanguage(t *testing.T) {
	for header, want := range map[string]string{
		"": "en", "fr-CA": "fr", "uk": "en", "sv, de;q=0.5": "de", "zh-CN,zh;q=0.9,en;q=0.8": "zh", "ZH": "zh", "zh-TW": "zh",
		"en-US,en;q=0.9,zh;q=0.5": "en", "en;q=0.2, zh-Hans;q=0.8": "zh", "zh;q=0": "en", ";;zh=": "en",
	} {
		if got := plain.Language(header); got != want {
			t.Errorf("%q: got %s", header, got)
		}
	}
}

func TestAWaitIsRoundedOutwards(t *testing.T) {
	for want, seconds := range map[string][2]float64{
		"Less than a minute": {3, 59}, "0–2 min": {50, 70}, "2 min": {120, 120}, "4–6 min": {250, 340}, "1.5–2.5 hours": {6000, 7300},
	} {
		if got := wait(builtinTexts()["en"], seconds[0], seconds[1]); got != want {
			t.Errorf("%v: got %q, want %q", seconds, got, want)
		}
	}
}

// BenchmarkRender compares the prerendered page with executing its template for each visitor.
func BenchmarkRender(b *testing.B) {
	for name, look := range map[string]Look{"prerendered": {}, "template": {Template: minify(builtin)}} {
		b.Run(name, func(b *testing.B) {
			p, err := New(look)
			if err != nil {
				b.Fatal(err)
			}
			var out bytes.Buffer
			status := sample(Waiting)
			b.ReportAllocs()
			for b.Loop() {
				out.Reset()
				if err := p.Render(&out, status, DefaultLanguage); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
