package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"admit/internal/admin"
	"admit/internal/alert"
	"admit/internal/catalog"
	"admit/internal/notify/callback"
)

// latest is the flag of the commands that list the newest of something.
type latest struct {
	Count int `default:"50" help:"How many to list, the newest first."`
}

func (l latest) query() url.Values { return url.Values{"count": {strconv.Itoa(l.Count)}} }

type callbacksCommand struct {
	remote
	latest
}

func (c *callbacksCommand) Run(ctx context.Context) error {
	return ask(ctx, &c.remote, http.MethodGet, "/callbacks?"+c.query().Encode(), nil, func(list admin.List[failedCallback]) {
		printTable(list.Items, "No callback has been given up.", "FAILED ID ROOM TICKET EVENT HOST ATTEMPTS ERROR", func(f failedCallback) []any {
			return []any{f.FailedAt, f.ID, f.Room, f.Ticket, f.Type, f.Host, f.Attempts, f.LastError}
		})
	})
}

// failedCallback reads a ticket's code as the text that it is sent as.
type failedCallback struct {
	callback.Failed
	Ticket string `json:"ticket"`
}

type resendCommand struct {
	remote
	ID string `arg:"" help:"The id that 'admit callbacks' shows."`
}

func (c *resendCommand) Run(ctx context.Context) error {
	return ask(ctx, &c.remote, http.MethodPost, "/callbacks/"+url.PathEscape(c.ID)+"/resend", nil, func(list admin.List[any]) {
		fmt.Printf("It is on its way. Failed callbacks left: %d.\n", list.Total)
	})
}

type alertsCommand struct {
	remote
	Test bool `help:"Send a message to every channel, and exit 1 unless each takes it."`
}

func (c *alertsCommand) Run(ctx context.Context) error {
	if c.Test {
		return c.test(ctx)
	}
	return ask(ctx, &c.remote, http.MethodGet, "/alerts", nil, func(list admin.List[alert.Alert]) {
		printTable(list.Items, "No alert is firing.", "SINCE SEVERITY ALERT ABOUT TEXT", func(a alert.Alert) []any {
			return []any{a.Since, a.Severity, a.Name, a.Subject, a.Text}
		})
	})
}

func (c *alertsCommand) test(ctx context.Context) error {
	list, err := fetch(ctx, &c.remote, http.MethodPost, "/alerts/test", nil, func(list admin.List[alert.Delivery]) {
		printTable(list.Items, "The file has no channels.", "CHANNEL RESULT", func(d alert.Delivery) []any {
			return []any{d.Channel, cmp.Or(d.Error, "delivered")}
		})
	})
	if slices.ContainsFunc(list.Items, func(d alert.Delivery) bool { return d.Error != "" }) {
		return errors.New("not every channel took the message")
	}
	return err
}

type auditCommand struct {
	remote
	latest
	Name     string `arg:"" optional:"" help:"A room or a limit, to see only its changes."`
	Adaptive bool   `help:"Show the adaptive rate's changes instead."`
}

func (c *auditCommand) Run(ctx context.Context) error {
	query := c.query()
	query.Set("name", c.Name)
	if c.Adaptive {
		query.Set("log", string(catalog.AdaptiveLog))
	}
	return ask(ctx, &c.remote, http.MethodGet, "/audit?"+query.Encode(), nil, func(list admin.List[catalog.Event]) {
		printTable(list.Items, "Nothing has changed.", "TIME WHO DID TO DETAIL", func(e catalog.Event) []any {
			return []any{e.Time, e.Actor, e.Action, e.Name, e.Detail}
		})
	})
}

type whoamiCommand struct{ remote }

func (c *whoamiCommand) Run(ctx context.Context) error {
	return ask(ctx, &c.remote, http.MethodGet, "/me", nil, func(me admin.Operator) { printRows([]any{"name", me.Name}, []any{"role", me.Role}) })
}
