package admin

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"admit/client"
	"admit/internal/queue"
)

// Ticket is a ticket as an operator sees it. It has no id, pass or result: those are its holder's.
type Ticket struct {
	Code        string        `json:"code"`
	State       client.State  `json:"state"`
	Position    int           `json:"position,omitempty"`
	WaitSeconds *float64      `json:"wait_seconds,omitempty"`
	Reason      client.Reason `json:"reason,omitempty"`
	Subject     string        `json:"subject,omitempty"`
	Lane        string        `json:"lane,omitempty"`
	// Address is where a visitor joined from, and Crowded says that it had too many places in the draw.
	Address    string           `json:"address,omitempty"`
	Crowded    bool             `json:"crowded,omitempty"`
	Cost       int              `json:"cost"`
	Attempts   int              `json:"attempts,omitempty"`
	Error      *client.Failure  `json:"error,omitempty"`
	Callback   *client.Callback `json:"callback,omitempty"`
	JoinedAt   time.Time        `json:"joined_at"`
	AdmittedAt time.Time        `json:"admitted_at,omitzero"`
	EndedAt    time.Time        `json:"ended_at,omitzero"`

	// A job has these. Path has no query, and Kept says that it can be run again.
	Method    string    `json:"method,omitempty"`
	Path      string    `json:"path,omitempty"`
	Kept      bool      `json:"kept"`
	SpendCost int       `json:"spend_cost,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
	Deadline  time.Time `json:"deadline,omitzero"`
	// Request and the upstream's last Answer come with a single job, while they are stored.
	Request *Request       `json:"request,omitempty"`
	Answer  *client.Result `json:"answer,omitempty"`
}

// TicketPage is a part of a listing. Next is the cursor from which it goes on, unless this is its end.
type TicketPage struct {
	Items []Ticket `json:"items"`
	Next  string   `json:"next,omitempty"`
}

const maxTicketPage = 1000

func ticketOf(r queue.Record) Ticket {
	t := r.Ticket
	return Ticket{
		Code: r.Code.String(), State: t.State, Position: t.Position, WaitSeconds: t.WaitSeconds, Reason: t.Reason,
		Subject: r.Subject, Lane: r.Lane, Address: r.Address.String(), Crowded: t.Crowded,
		Cost: r.Cost, Attempts: t.Attempts, Error: t.Error, Callback: t.Callback,
		JoinedAt: r.JoinedAt.UTC(), AdmittedAt: r.AdmittedAt.UTC(), EndedAt: r.EndedAt.UTC(),
		Method: r.Method, Path: r.Path, Kept: r.Kept, SpendCost: r.SpendCost, NotBefore: r.NotBefore.UTC(), Deadline: r.Deadline.UTC(),
	}
}

func ticketsOf(records []queue.Record) []Ticket {
	tickets := make([]Ticket, len(records))
	for i, record := range records {
		tickets[i] = ticketOf(record)
	}
	return tickets
}

// ticketAt returns the room and the code that the path names.
func (s *Server) ticketAt(r *http.Request) (room *queue.Room, code queue.Code, err error) {
	if room, err = s.Queue.Room(r.PathValue("name")); err != nil {
		return nil, code, err
	}
	if code, err = queue.ParseCode(r.PathValue("code")); err != nil {
		return nil, code, problem(http.StatusBadRequest, "code", "%v", err)
	}
	return room, code, nil
}

func noSuchTicket(room *queue.Room, code queue.Code) error {
	kept := "one that has ended can be found for a day, among the room's newest 500,000"
	if settings := room.Settings(); settings.HoldsJobs() {
		kept = fmt.Sprintf("one that has ended can be found for the room's keep (%v) or, if it failed or expired, its keep_failed (%v)", settings.Keep, settings.KeepFailed)
	}
	return problem(http.StatusNotFound, "", "%s has no ticket %v; %s", room.Name, code, kept)
}

func (s *Server) inspectTicket(r *http.Request) (any, error) {
	room, code, err := s.ticketAt(r)
	if err != nil {
		return nil, err
	}
	record, job, answer, err := room.Inspect(r.Context(), code)
	if errors.Is(err, queue.ErrNotFound) {
		return nil, noSuchTicket(room, code)
	}
	ticket, redact := ticketOf(record), new(redactor)
	ticket.Request = redact.request(job)
	ticket.Answer = redact.answer(answer)
	return ticket, err
}

// state is a parameter that names a state of a ticket.
type state client.State

func (s *state) UnmarshalText(text []byte) error {
	*s = state(strings.ToLower(strings.TrimSpace(string(text))))
	if named := client.State(*s); !named.Final() && named != client.Waiting && named != client.Admitted && named != client.Running {
		return errors.New("is no state; choose from waiting, admitted, running, done, failed, cancelled, expired")
	}
	return nil
}

func filterParameters(filter *queue.Filter) map[string]encoding.TextUnmarshaler {
	return map[string]encoding.TextUnmarshaler{"state": (*state)(&filter.State), "subject": (*verbatim)(&filter.Subject)}
}

func (s *Server) listTickets(r *http.Request) (any, error) {
	room, err := s.Queue.Room(r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	var filter queue.Filter
	count, err := countOf(r)
	if err = cmp.Or(err, knownParameters(r, "state", "subject", "after", "count"), parameters(r, filterParameters(&filter))); err != nil {
		return nil, err
	}
	records, next, err := room.List(r.Context(), filter, r.URL.Query().Get("after"), min(max(count, 1), maxTicketPage))
	if errors.Is(err, queue.ErrBadCursor) {
		return nil, problem(http.StatusBadRequest, "after", "%v; give the next of the page before, with the same state", err)
	}
	return TicketPage{ticketsOf(records), next}, err
}

func (s *Server) listFailedJobs(r *http.Request) (any, error) {
	room, err := s.Queue.Room(r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	count, err := countOf(r)
	if err != nil {
		return nil, err
	}
	records, err := room.Failures(r.Context(), count)
	return listOf(ticketsOf(records)), err
}

// countOf returns how many of the latest items the query asks for.
func countOf(r *http.Request) (int, error) {
	count := natural(100)
	err := parameters(r, map[string]encoding.TextUnmarshaler{"count": &count})
	return int(count), err
}
