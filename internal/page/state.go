package page

import (
	"maps"
	"slices"
	"time"
)

// State picks what the page says.
type State string

// The states of the page.
const (
	Early       State = "early"
	Waiting     State = "waiting"
	Paused      State = "paused"
	Challenge   State = "challenge"
	Turn        State = "turn"
	Full        State = "full"
	SoldOut     State = "sold_out"
	Closed      State = "closed"
	CookiesOff  State = "cookies_off"
	TokenNeeded State = "token_needed"
	Limited     State = "limited"
	Unavailable State = "unavailable"
	Blocked     State = "blocked"
	Elsewhere   State = "elsewhere"
	Visited     State = "visited"
	CodeWrong   State = "code_wrong"
	CodeUsed    State = "code_used"
	Unsure      State = "unsure"
	Error       State = "error"
	Preview     State = "preview"
)

// nextStep is how a visitor leaves a state. Each state has at least one of the three.
type nextStep struct {
	// refresh is when the page loads again by itself, unless its status gives a time.
	refresh time.Duration
	// action names the text of a button that asks again.
	action string
	// home links back to the shop, since asking again will not help for now.
	home bool
}

var nextSteps = map[State]nextStep{
	Early:       {refresh: 30 * time.Second},
	Waiting:     {refresh: 5 * time.Second},
	Paused:      {refresh: 10 * time.Second},
	Challenge:   {refresh: 10 * time.Second},
	Turn:        {refresh: time.Second, action: "continue"},
	Full:        {refresh: 30 * time.Second},
	SoldOut:     {refresh: 20 * time.Second, home: true},
	Closed:      {refresh: 15 * time.Second, home: true},
	CookiesOff:  {action: "retry"},
	TokenNeeded: {action: "retry", home: true},
	Limited:     {action: "retry"},
	Unavailable: {refresh: 5 * time.Second},
	Blocked:     {refresh: 30 * time.Second, home: true},
	Elsewhere:   {refresh: 30 * time.Second},
	Visited:     {home: true},
	CodeWrong:   {action: "without_code"},
	CodeUsed:    {action: "without_code"},
	Unsure:      {home: true},
	Error:       {home: true},
	Preview:     {action: "continue"},
}

// States lists every state.
var States = slices.Sorted(maps.Keys(nextSteps))

// nextStep returns that of the status. A page that says that a form was not sent stays until it is read, unless it has a place to look after.
func (s *Status) nextStep() nextStep {
	w := nextSteps[s.State]
	if s.Refresh > 0 {
		w.refresh = s.Refresh
	}
	switch {
	case !s.Unsent || s.Offered:
	case s.TicketURL != "":
		w.refresh = max(w.refresh, 10*time.Second)
	case w.home:
		w.refresh = 0
	case w.action == "":
		w = nextStep{action: "retry"}
	}
	return w
}
