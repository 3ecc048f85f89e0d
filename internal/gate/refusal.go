package gate

import (
	"math/rand/v2"
	"net/http"
	"time"

	"admit/client"
	"admit/internal/budget"
	"admit/internal/config"
	"admit/internal/httpx"
	"admit/internal/page"
	"admit/internal/queue"
)

// stateHeader marks an answer as the gate's own, and names the page's state.
const stateHeader = "Admit-State"

// refusal is an answer that the gate gives in the origin's place. It must survive JSON, to be relayed through nginx.
type refusal struct {
	// Problem is what a script gets, with Ticket if there is one. Its status serves the page too.
	Problem *client.Problem
	Ticket  *client.Ticket `json:",omitempty"`
	// Page is what a person gets, if it has a state.
	Page page.Status
	// Location makes the answer a redirect.
	Location string `json:",omitempty"`
	// Fallback names the route whose fallback is the answer.
	Fallback string `json:",omitempty"`
}

func problem(status int, detail string) *client.Problem {
	return httpx.NewProblem(status, "", detail)
}

// retrying is a refusal whose page is to be asked for again after a pause. Zero leaves that to the page's state.
func retrying(status int, detail string, state page.State, pause time.Duration) *refusal {
	f := &refusal{Problem: problem(status, detail), Page: page.Status{State: state, Refresh: pause}}
	f.Problem.RetryAfterSeconds = pause.Seconds()
	return f
}

// withJitter lengthens a pause by up to a half, so that clients do not all retry together.
func withJitter(pause time.Duration) time.Duration {
	return (pause + rand.N(pause/2)).Round(time.Second)
}

func unavailable() *refusal {
	return retrying(http.StatusServiceUnavailable, "the line cannot be reached just now", page.Unavailable, withJitter(3*time.Second))
}

func overloaded() *refusal {
	return retrying(http.StatusServiceUnavailable, budget.Overloaded, page.Unavailable, withJitter(3*time.Second))
}

func tokenNeeded() *refusal {
	return retrying(http.StatusForbidden, "this room needs a token that the shop has signed", page.TokenNeeded, 0)
}

// cookiesOff gives a script a time to try again. A person has a button for that.
func cookiesOff() *refusal {
	f := retrying(http.StatusTooManyRequests, "there is a line, and a place in it needs cookies", page.CookiesOff, 5*time.Second)
	f.Page.Refresh = 0
	return f
}

func offer() *refusal {
	f := retrying(http.StatusTooManyRequests, "there is a line; ask again with the cookie to take a place in it", page.Waiting, time.Second)
	f.Page.Offered = true
	return f
}

func redirect(location string) *refusal {
	f := offer()
	f.Location, f.Page.ReturnURL = location, location
	return f
}

// joinRefused is the refusal for a join that the room has turned away.
func joinRefused(refused *queue.Refusal, message string) (f *refusal) {
	switch refused.Cause {
	case queue.Closed:
		f = retrying(http.StatusForbidden, "the room is closed", page.Closed, 0)
	case queue.SoldOut:
		f = retrying(http.StatusTooManyRequests, "everything is sold", page.SoldOut, withJitter(20*time.Second))
	case queue.Blocked, queue.Elsewhere:
		f = retrying(http.StatusForbidden, httpx.ProblemOf(refused).Detail, page.State(refused.Cause), withJitter(30*time.Second))
	case queue.Visited:
		f = retrying(http.StatusForbidden, httpx.ProblemOf(refused).Detail, page.Visited, 0)
	default:
		f = retrying(http.StatusTooManyRequests, "the line is full", page.Full, withJitter(min(max(refused.RetryAfter, 5*time.Second), time.Minute)))
	}
	f.Problem.ViolatedPolicies, f.Page.Message = []string{string(refused.Cause)}, message
	return f
}

// waiting is the refusal for a visitor who has a place.
func (room *room) waiting(ticket *queue.Ticket, start int) *refusal {
	f := &refusal{Problem: problem(http.StatusTooManyRequests, "you are in line"), Page: room.status(ticket, start), Ticket: room.public(ticket)}
	f.Problem.RetryAfterSeconds = ticket.PollAfterSeconds
	if f.Page.State == page.Challenge || f.Page.State == page.Blocked {
		f.Problem.Detail = "your place is set aside; the ticket's reason says why"
	}
	return f
}

// addPageDetails adds to a refusal what any of the room's pages may need: the form for a code, a challenge's sources, and a notice.
func (room *room) addPageDetails(r *request, f *refusal) {
	f.Page.Room, f.Page.AsksCode = room.Name, room.HasAccessCodes() && room.cookieCode(r) == nil || f.Page.State == page.CodeUsed
	if challenge := room.Settings().Challenge; challenge.IsCaptcha() {
		f.Page.Sources = challenge.Provider().Sources
	}
	if f.Page.Notice = r.notice; r.notice != "" {
		f.Problem.Detail += "; " + noticeDetails[r.notice]
	}
}

var noticeDetails = map[page.Notice]string{
	page.TokenExpired: "the shop's token has expired", page.TokenEarly: "the shop's token is not valid yet",
	page.TokenInvalid: "the shop's token is not valid for this room",
}

// public is a ticket without its id, which stays in the cookie, out of reach of the page's scripts.
func (room *room) public(ticket *queue.Ticket) *client.Ticket {
	t := ticket.Ticket
	t.ID, t.Pass, t.URL = "", "", room.path("ticket")
	return &t
}

func (room *room) path(name string) string {
	return config.GatePrefix + "rooms/" + room.Name + "/" + name
}

var pageStates = map[client.Reason]page.State{
	client.ReasonEarly: page.Early, client.ReasonPaused: page.Paused, client.ReasonSoldOut: page.SoldOut, client.ReasonClosed: page.Closed,
	client.ReasonChallenge: page.Challenge, client.ReasonBlocked: page.Blocked,
}

func (room *room) status(ticket *queue.Ticket, start int) page.Status {
	s := page.Status{
		State: page.Waiting, Position: ticket.Shown, Start: start, Wait: ticket.WaitRangeSeconds, Unlikely: ticket.Unlikely,
		Message: ticket.Message, Code: queue.CodeOf(ticket.UUID).String(), TicketURL: room.path("ticket"), Refresh: ticket.PollAfter(),
		Hold: room.Settings().Hold.Std(),
	}
	if state, ok := pageStates[ticket.Reason]; ok {
		s.State = state
	}
	switch {
	case ticket.State == client.Admitted:
		s.State = page.Turn
	case s.State == page.Closed:
		s.Message = room.Settings().Message
	}
	if opens := room.Settings().OpensAt; !opens.IsZero() {
		s.DrawURL, s.OpensIn = room.path("draw"), ticket.OpensAt.Sub(room.gate.Queue.Now())
	}
	if s.Crowded = ticket.Crowded; s.Crowded && s.State == page.Early {
		s.Lifts = page.Lifts{Captcha: ticket.Challenge != nil, Code: room.HasAccessCodes(), Account: room.gate.site.Load().TokenSecret != ""}
	}
	return s
}
