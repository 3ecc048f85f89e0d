// Package page renders the waiting page: one small document that needs nothing from the shop.
package page

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"math"
	"regexp"
	"strconv"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/puzpuzpuz/xsync/v4"

	"admit/internal/browser"
)

var (
	//go:embed assets/page.html
	builtin string
	//go:embed assets/parts.html
	parts string
	//go:embed assets/page.css
	styleSource string
	//go:embed assets/page.js
	scriptSource string
	//go:embed assets/back.js
	back string
	//go:embed assets/fallback.js
	fallback string

	// filler matches indentation, and comments that begin a line.
	filler = regexp.MustCompile(`(?m)^\s*(/\*(?s:.*?)\*/\s*|// @ts-check\s*)*`)
	// imports matches the line that page.js needs only when it is checked as a file of its own.
	imports = regexp.MustCompile(`(?m)^import .*\n`)

	style  = minify(styleSource)
	script = minify(browser.Source + imports.ReplaceAllString(scriptSource, ""))
)

// Files are what the pages load from under /_admit/, by name.
var Files = map[string]string{
	"fallback.js": minify(fallback), "page.js": script, "page.css": style, "draw.css": minify(drawStyle),
	"back.js": minify(back), "back.html": `<!doctype html><meta name="color-scheme" content="light dark"><script src="back.js"></script>`,
}

const basePolicy = "base-uri 'none'; default-src 'none'; img-src 'self' data:"

var scriptHash = func() string {
	digest := sha256.Sum256([]byte(script))
	return "'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
}()

func minify(source string) string { return filler.ReplaceAllString(source, "") }

// Look is the operator's part in the page. The zero value is the plain page.
type Look struct {
	Name string
	// Color is #rgb or #rrggbb.
	Color    string
	Logo     []byte
	LogoType string
	// LogoURL is where the gate serves Logo, and Home where "back to the shop" leads.
	LogoURL, Home string
	// Text replaces sentences, by language and by name.
	Text map[string]map[string]string
	// Template replaces the page. It is executed with a [Data].
	Template string
}

// Page renders statuses in one look. It is safe for concurrent use.
type Page struct {
	look     Look
	texts    map[string]map[string]string
	template *template.Template
	// policy is the Content-Security-Policy of a page without a challenge.
	policy string
	// matched remembers Accept-Language headers, since matching one costs more than the page.
	matched     *lru.Cache[string, string]
	prerendered *xsync.Map[variant, prerenderedPage]
}

// Data is what a template is given.
type Data struct {
	View
	// Lang is the value for <html lang>, and Text holds that language's sentences by name.
	Lang string
	Text map[string]string
	// Name, Color, Logo (a URL, or empty) and HomeURL come from the config.
	Name, Color, Logo, HomeURL string
	// These are as in [Status]. Next is ReturnURL, or else Target.
	Code, DrawURL, TicketURL, ReturnURL, Target, Next string
	// Unsent is the sentence that says that a form was not sent, or empty.
	Unsent string
	// Notice is the sentence that says why a shop's token was not used, or empty.
	Notice string
	// CodeRoom is the room to ask an access code for, or empty.
	CodeRoom string
	// Refresh is in seconds, or empty for a page that stays as it is.
	Refresh string
	// Style and Script are those of the built-in page.
	Style  template.CSS
	Script template.JS
}

// New prepares a page. It fails if the look's template cannot render every state.
func New(look Look) (*Page, error) {
	p := &Page{look: look, texts: withTexts(look.Text), policy: policyWith(""), prerendered: xsync.NewMap[variant, prerenderedPage]()}
	p.matched, _ = lru.New[string, string](1024) // only a size of zero fails
	p.template = template.Must(template.New("template").Parse(minify(parts)))
	if _, err := p.template.Parse(cmp.Or(look.Template, minify(builtin))); err != nil || look.Template == "" {
		return p, err
	}
	p.policy = "base-uri 'none'"
	for _, state := range States {
		sample := Status{State: state, Position: 2, Wait: []float64{1, 2}, Unlikely: true, Message: "x"}
		if err := p.Render(new(bytes.Buffer), sample, DefaultLanguage); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Policy returns the Content-Security-Policy to send with a page whose status has the given Sources.
func (p *Page) Policy(sources string) string {
	if sources == "" || p.look.Template != "" {
		return p.policy
	}
	return policyWith(" "+sources) + "; frame-src " + sources
}

func policyWith(sources string) string {
	return basePolicy + "; style-src 'self' 'unsafe-inline'" + sources + "; connect-src 'self' ws: wss:" + sources + "; script-src 'self' " + scriptHash + sources
}

// Render appends the page for a status to out.
func (p *Page) Render(out *bytes.Buffer, s Status, lang string) error {
	data := p.data(s, lang)
	if p.look.Template != "" {
		return p.template.Execute(out, data)
	}
	key := variant{lang, data.Refresh != ""}
	page, ok := p.prerendered.Load(key)
	if !ok {
		var err error
		if page, err = p.prerender(key); err != nil {
			return err
		}
		p.prerendered.Store(key, page)
	}
	page.fill(out, &data)
	return nil
}

func (p *Page) data(s Status, lang string) Data {
	text, next := p.texts[lang], s.nextStep()
	d := Data{
		View: p.View(s, lang), Lang: lang, Text: text,
		Name: p.look.Name, Color: cmp.Or(p.look.Color, "#4f46e5"), Logo: p.look.LogoURL, HomeURL: cmp.Or(p.look.Home, "/"),
		Code: s.Code, DrawURL: s.DrawURL, TicketURL: s.TicketURL, ReturnURL: s.ReturnURL, Target: s.Target, Next: cmp.Or(s.ReturnURL, s.Target),
		Notice: text[string(s.Notice)], Style: template.CSS(style), Script: template.JS(script),
	}
	if lang == "zh" {
		d.Lang = "zh-Hans"
	}
	if s.AsksCode {
		d.CodeRoom = s.Room
	}
	if s.Unsent && next.home {
		d.Unsent = text["unsent_final"]
	} else if s.Unsent {
		d.Unsent = text["unsent"]
	}
	if next.refresh > 0 {
		d.Refresh = strconv.Itoa(int(math.Ceil(next.refresh.Seconds())))
	}
	return d
}

// Dir returns the value for <html dir>.
func (d Data) Dir() string { return direction(d.Lang) }
