package page

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Notice names the sentence that says why a shop's token was not used.
type Notice string

// The notices.
const (
	TokenExpired Notice = "token_expired"
	TokenEarly   Notice = "token_early"
	TokenInvalid Notice = "token_invalid"
)

// Lifts are the ways in which a visitor from a crowded address can still enter the draw.
type Lifts struct{ Captcha, Code, Account bool }

// Status is how things stand for one visitor. Only State is required.
type Status struct {
	State State
	// Position is the place in line, and Start the first that the visitor had.
	Position, Start int
	// Wait is the shortest and the longest likely wait, in seconds.
	Wait []float64
	// OpensIn is the time left in the state Early.
	OpensIn time.Duration
	// Unlikely says that stock will probably run out first.
	Unlikely bool
	// Crowded says that the place comes after the draw, unless one of the Lifts is used.
	Crowded bool   `json:",omitzero"`
	Lifts   Lifts  `json:",omitzero"`
	Notice  Notice `json:",omitzero"`
	// Room is the room that gives the page, if one does. AsksCode shows the form for an access code.
	Room     string `json:",omitzero"`
	AsksCode bool   `json:",omitzero"`
	// Hold is how long a place is kept after its turn.
	Hold time.Duration `json:",omitzero"`
	// Offered says that the client has been given a cookie, and gets a place by coming back with it.
	Offered bool `json:",omitzero"`
	// Sources are where a challenge loads from, for [Page.Policy].
	Sources string `json:",omitzero"`
	// Message is the operator's text.
	Message string
	// Code is what the visitor can quote to support.
	Code string
	// DrawURL is where the visitor can check the draw, if there is one.
	DrawURL string
	// TicketURL is where the page's script follows the ticket, if there is one.
	TicketURL string
	// Target is the page that the visitor wants, and ReturnURL the way there if that is not this page's own address.
	Target, ReturnURL string
	// Unsent says that the page stands in for the answer to a form.
	Unsent bool
	// Refresh is when the page loads again unless a script keeps it fresh. Zero leaves that to the state.
	Refresh time.Duration
}

// View is a Status in words. A template shows it, and the page's script copies each
// newer one into the elements whose data-field attribute names a JSON key of it.
type View struct {
	State     State  `json:"state"`
	Title     string `json:"title"`
	Detail    string `json:"detail"`
	Position  string `json:"position"`
	Progress  string `json:"progress"` // 0 to 100
	Wait      string `json:"wait"`
	Countdown string `json:"countdown"`
	OpensIn   string `json:"opens_in"` // seconds
	Warning   string `json:"warning"`
	Message   string `json:"message"`
	Tab       string `json:"tab"`    // the title, after the position
	Leave     string `json:"leave"`  // that the page may be closed
	Action    string `json:"action"` // the label of a button that asks again
	Home      string `json:"home"`   // that of a link back to the shop
}

// View words a status in one of the languages that [Page.Language] returns.
func (p *Page) View(s Status, lang string) View {
	text := p.texts[lang]
	v := View{State: s.State, Title: text[string(s.State)+"_title"], Detail: text[string(s.State)+"_detail"], Message: s.Message}
	next := s.nextStep()
	if v.Tab, v.Action = v.Title, text[next.action]; next.home {
		v.Home = text["back_to_shop"]
	}
	inLine := s.State == Early || s.State == Waiting || s.State == Paused
	if inLine && s.Hold >= time.Minute {
		v.Leave = strings.Replace(text["may_close"], "{n}", strconv.Itoa(int(s.Hold.Minutes())), 1)
	}
	if s.State == Early {
		v.Countdown = countdown(text, int(math.Ceil(max(s.OpensIn.Seconds(), 0))))
		v.OpensIn = strconv.FormatFloat(max(s.OpensIn.Seconds(), 0), 'f', 1, 64)
	}
	if s.Crowded && inLine {
		v.Warning = crowded(text, s.Lifts)
	}
	if s.Position == 0 || s.State != Waiting && s.State != Paused {
		return v
	}
	start := max(s.Start, s.Position)
	v.Position = grouped(s.Position, text["thousands"])
	v.Tab = v.Position + " – " + v.Title
	v.Progress = strconv.Itoa(4 + 96*(start-s.Position)/start) // a sliver shows from the first moment
	if len(s.Wait) == 2 {
		v.Wait = wait(text, s.Wait[0], s.Wait[1])
	}
	if s.Unlikely {
		v.Warning = strings.TrimSpace(v.Warning + "\n" + text["unlikely"])
	}
	return v
}

func crowded(text map[string]string, lifts Lifts) string {
	sentences := []string{text["crowded"]}
	for i, offered := range []bool{lifts.Account, lifts.Code, lifts.Captcha} {
		if offered {
			sentences = append(sentences, text[[]string{"lift_account", "lift_code", "lift_captcha"}[i]])
		}
	}
	return strings.Join(sentences, "\n")
}

func countdown(text map[string]string, seconds int) string {
	clock := fmt.Sprintf("%02d:%02d:%02d", seconds/3600%24, seconds/60%60, seconds%60)
	if days := seconds / 86400; days > 0 {
		return strings.Replace(text["countdown_days"], "{n}", strconv.Itoa(days), 1) + " " + clock
	}
	return clock
}

// grouped writes 12345 as 12,345.
func grouped(n int, separator string) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + separator + digits[i:]
	}
	return digits
}

// wait words a range of seconds, rounded outwards so that it stays true.
func wait(text map[string]string, low, high float64) string {
	if high < 60 {
		return text["wait_short"]
	}
	name, steps := "wait_minutes", 1.0
	low, high = low/60, high/60
	if low >= 90 {
		name, steps = "wait_hours", 2
		low, high = low/60, high/60
	}
	from := strconv.FormatFloat(math.Floor(low*steps)/steps, 'f', -1, 64)
	if to := strconv.FormatFloat(math.Ceil(high*steps)/steps, 'f', -1, 64); to != from {
		from += "–" + to
	}
	return strings.Replace(text[name], "{n}", from, 1)
}
