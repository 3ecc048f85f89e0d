package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"admit/client"
	"admit/internal/admin"
)

// filter is the flags that pick tickets.
type filter struct {
	State   string `help:"Only tickets in this state, such as failed or waiting."`
	Subject string `help:"Only this subject's."`
}

func (f filter) query() url.Values {
	query := url.Values{}
	for name, value := range map[string]string{"state": f.State, "subject": f.Subject} {
		if value != "" {
			query.Set(name, value)
		}
	}
	return query
}

func ticketPath(room, code string) string { return roomPath(room) + "/tickets/" + url.PathEscape(code) }

type ticketsCommand struct {
	inRoom
	filter
	Count int    `default:"50" help:"How many to list."`
	After string `help:"Go on from where an earlier listing stopped."`
}

func (c *ticketsCommand) Run(ctx context.Context) error {
	query := c.query()
	query.Set("count", strconv.Itoa(c.Count))
	query.Set("after", c.After)
	return ask(ctx, &c.remote, http.MethodGet, roomPath(c.Room)+"/tickets?"+query.Encode(), nil, func(page admin.TicketPage) {
		printTable(page.Items, "No ticket matches.", "TICKET STATE JOINED SUBJECT REQUEST KEPT ERROR", func(t admin.Ticket) []any {
			return []any{t.Code, t.State, t.JoinedAt, t.Subject, strings.TrimSpace(t.Method + " " + t.Path), optional(t.Kept), failure(t)}
		})
		if page.Next != "" {
			fmt.Println("There may be more; add --after", page.Next)
		}
	})
}

// ofTicket is the start of the commands that act on one ticket.
type ofTicket struct {
	inRoom
	Code string `arg:"" help:"Such as 3F9A-07C2-B41E."`
}

type ticketCommand struct{ ofTicket }

func (c *ticketCommand) Run(ctx context.Context) error {
	return ask(ctx, &c.remote, http.MethodGet, ticketPath(c.Room, c.Code), nil, showTicket)
}

func showTicket(t admin.Ticket) {
	rows := [][]any{
		{"code", t.Code}, {"state", t.State}, {"reason", t.Reason}, {"position", optional(t.Position)}, {"wait", span(t.WaitSeconds)},
		{"subject", t.Subject}, {"lane", t.Lane}, {"address", t.Address}, {"crowded", optional(t.Crowded)},
		{"joined", t.JoinedAt}, {"not before", t.NotBefore}, {"deadline", t.Deadline}, {"admitted", t.AdmittedAt}, {"ended", t.EndedAt},
		{"job", strings.TrimSpace(t.Method + " " + t.Path)}, {"attempts", optional(t.Attempts)}, {"kept", optional(t.Kept)}, {"error", failure(t)},
	}
	if t.Callback != nil {
		rows = append(rows, []any{"callback", t.Callback.State + " " + t.Callback.LastError})
	}
	printRows(slices.DeleteFunc(rows, func(row []any) bool { return cell(row[1]) == cell("") })...)
	if r := t.Request; r != nil {
		printMessage("Request: "+r.Method+" "+r.Path, r.Headers, r.Body, r.BodyBase64)
	}
	if a := t.Answer; a != nil {
		printMessage(fmt.Sprint("Last answer: ", a.Status), a.Headers, a.Body, a.BodyBase64)
	}
}

func printMessage(start string, headers map[string]string, text *string, binary []byte) {
	fmt.Printf("\n%s\n", cell(start))
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		fmt.Println(" ", cell(name+": "+headers[name]))
	}
	if text == nil {
		fmt.Printf("  (%d bytes that are not text; --json has them)\n", len(binary))
		return
	}
	fmt.Println()
	for line := range strings.Lines(*text) {
		fmt.Println(cell("  " + strings.TrimRight(line, "\r\n")))
	}
}

func failure(t admin.Ticket) string {
	switch {
	case t.Error == nil:
		return ""
	case t.Error.OutcomeUnknown:
		return t.Error.Message + " (outcome unknown)"
	}
	return t.Error.Message
}

type failuresCommand struct {
	inRoom
	latest
}

func (c *failuresCommand) Run(ctx context.Context) error {
	return ask(ctx, &c.remote, http.MethodGet, roomPath(c.Room)+"/failures?"+c.query().Encode(), nil, func(list admin.List[admin.Ticket]) {
		printTable(list.Items, "No failed job is on record.", "ENDED TICKET SUBJECT ATTEMPTS ERROR", func(t admin.Ticket) []any {
			return []any{t.EndedAt, t.Code, t.Subject, t.Attempts, failure(t)}
		})
	})
}

type frontCommand struct{ ofTicket }

func (c *frontCommand) Run(ctx context.Context) error {
	return ask(ctx, &c.remote, http.MethodPost, ticketPath(c.Room, c.Code)+"/front", nil, showTicket)
}

// selection is one ticket, or all that match a filter.
type selection struct {
	inRoom
	Code string `arg:"" optional:"" help:"One ticket, such as 3F9A-07C2-B41E. Without it, all that the flags pick."`
	filter
	Yes bool `help:"Go on with many tickets. Without it, they are only counted."`
}

// change makes a call for the selection. It shows one ticket through show; outcome says what becomes of many.
func change[Reply any](ctx context.Context, s *selection, method, suffix string, query url.Values, outcome string, show func(Reply)) error {
	if s.Code != "" {
		if s.filter != (filter{}) {
			return errors.New("give either a ticket's code, or --state and --subject")
		}
		return ask(ctx, &s.remote, method, ticketPath(s.Room, s.Code)+suffix+"?"+query.Encode(), nil, show)
	}
	maps.Copy(query, s.query())
	query.Set("dry_run", strconv.FormatBool(!s.Yes))
	tally, err := fetch(ctx, &s.remote, method, roomPath(s.Room)+"/tickets"+suffix+"?"+query.Encode(), nil, func(tally admin.Tally) {
		if s.Yes {
			fmt.Printf("%s %s.\n", english.Plural(tally.Count, "ticket was", "tickets were"), outcome)
		}
		if tally.Unconfirmed > 0 {
			fmt.Printf("%s left out, since the upstream may have carried them out; --confirm includes them.\n", english.Plural(tally.Unconfirmed, "job is", "jobs are"))
		}
	})
	if err == nil && !s.Yes {
		return fmt.Errorf("%s would be %s; add --yes to go on", english.Plural(tally.Count, "ticket", ""), outcome)
	}
	return err
}

type retryCommand struct {
	selection
	Confirm bool `help:"Also run a job that the upstream may have carried out."`
}

func (c *retryCommand) Run(ctx context.Context) error {
	query := url.Values{"confirm": {strconv.FormatBool(c.Confirm)}}
	err := change(ctx, &c.selection, http.MethodPost, "/retry", query, "put back in the line", showTicket)
	if refusal, ok := errors.AsType[*client.Problem](err); ok && refusal.Field == "confirm" {
		return fmt.Errorf("%w; add --confirm to go on", err)
	}
	return err
}

type removeCommand struct{ selection }

func (c *removeCommand) Run(ctx context.Context) error {
	return change(ctx, &c.selection, http.MethodDelete, "", url.Values{}, "removed", func(admin.Tally) { fmt.Println("The ticket was removed.") })
}
