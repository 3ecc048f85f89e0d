package admin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"admit/client"
	"admit/internal/api/apitest"
	"admit/internal/store/storetest"
)

func TestFailedJobsAreFoundAndRunAgain(t *testing.T) {
	var mended atomic.Bool
	upstream := apitest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case mended.Load():
		case r.URL.Path == "/crash":
			w.WriteHeader(http.StatusInternalServerError)
		default:
			w.Header().Set("Set-Cookie", "id=leak-in-cookie")
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, "expired: %s", r.Header.Get("Authorization"))
		}
	})
	f := start(t, `rooms: {sms: {rate: 100/s, upstream: {url: "`+upstream+`", fail_on: [401]}}}`)
	fail := func(subject, path string) *client.Ticket {
		return f.awaitState(f.Join("sms", client.Join{Subject: subject, Request: &client.Request{
			Path: path, Headers: map[string]string{"Authorization": "Bearer leak-in-header", "X-Shop": "leak-2"},
			Body: json.RawMessage(`{"text": "hello", "api_secret": "leak-3"}`),
		}}), client.Failed)
	}
	first, second, other, unsure := fail("acme", "/send?to=42&api_key=leak-4"), fail("acme", "/send"), fail("other", "/send"), fail("acme", "/crash")

	room := call[Room](f, "GET /v1/rooms/sms", "")
	equal(t, "the room", fmt.Sprint(room.Failing, room.Kept, room.Denied, room.Answers), "true 4 3 map[2xx:0 3xx:0 4xx:3 5xx:1]")
	var listed []string
	for page, more := (TicketPage{}), true; more; more = page.Next != "" {
		page = call[TicketPage](f, "GET /v1/rooms/sms/tickets?state=Failed&subject=acme&count=2&after="+page.Next, "")
		for _, ticket := range page.Items {
			listed = append(listed, fmt.Sprintf("%s %s %s %v", ticket.Code, ticket.Method, ticket.Path, ticket.Kept))
		}
	}
	want := []string{codeOf(unsure) + " POST /crash true", codeOf(second) + " POST /send true", codeOf(first) + " POST /send true"}
	equal(t, "the listing", fmt.Sprint(slices.Sorted(slices.Values(listed))), fmt.Sprint(slices.Sorted(slices.Values(want))))

	_, text := f.send("support", "GET "+pathOf(first), "")
	if job := call[Ticket](f, "GET "+pathOf(first), ""); strings.Contains(text, "leak") || strings.Contains(text, first.ID) ||
		job.Request.Path != "/send?to=42&api_key=[secret]" || !strings.Contains(*job.Request.Body, "hello") || *job.Answer.Body != "expired: Bearer [secret]" {
		t.Errorf("the job reads %s", text)
	}

	mended.Store(true)
	call[Ticket](f, "POST "+pathOf(first)+"/retry", "")
	f.logged("lead", "ran job "+codeOf(first)+" again")
	f.awaitState(first, client.Done)
	f.refused("POST "+pathOf(first)+"/retry", "", http.StatusConflict, "only a job that failed")
	f.refused("POST "+pathOf(unsure)+"/retry", "", http.StatusConflict, `"field":"confirm"`)

	for _, dryRun := range []string{"true", "false"} {
		equal(t, "with dry_run="+dryRun, call[Tally](f, "POST /v1/rooms/sms/tickets/retry?subject=acme&dry_run="+dryRun, ""), Tally{1, 1})
	}
	f.logged("lead", `ran 1 job again, of the subject "acme"`)
	f.awaitState(second, client.Done)
	equal(t, "once confirmed", call[Tally](f, "POST /v1/rooms/sms/tickets/retry?subject=acme&confirm=true", ""), Tally{1, 0})
	f.awaitState(unsure, client.Done)

	for _, dryRun := range []string{"true", "false"} {
		equal(t, "removed with dry_run="+dryRun, call[Tally](f, "DELETE /v1/rooms/sms/tickets?state=failed&dry_run="+dryRun, ""), Tally{Count: 1})
	}
	f.logged("lead", "removed 1 ticket, in the state failed")
	f.refused("GET "+pathOf(other), "", http.StatusNotFound, "keep_failed (7d)")
}

func TestARoomThatIsDeniedIsFailing(t *testing.T) {
	f := start(t, `rooms: {sms: {rate: 100/s, upstream: {url: "`+answering(t, http.StatusForbidden)+`"}}}`)
	f.awaitState(f.Join("sms", client.Join{Request: &client.Request{Path: "/"}}), client.Done)
	storetest.Await(t, "the room to be failing", func() bool { return call[Room](f, "GET /v1/rooms/sms", "").Failing })
}

func TestAVisitorIsSentToTheFrontOrRemoved(t *testing.T) {
	f := start(t, "rooms: {sale: {rate: 1/h}}")
	inside, first, second := f.Join("sale", client.Join{}), f.Join("sale", client.Join{}), f.Join("sale", client.Join{})
	if room := call[Room](f, "GET /v1/rooms/sale", ""); room.LimitedBy != "rate" || !strings.Contains(room.Summary, "the line of 2 will clear") {
		t.Errorf("limited by %s: %s", room.LimitedBy, room.Summary)
	}
	f.send("support", "POST "+pathOf(second)+"/front", "")
	f.logged("desk", "sent ticket "+codeOf(second)+" to the front")
	equal(t, "the position", call[Ticket](f, "GET "+pathOf(second), "").Position, 1)
	f.refused("POST "+pathOf(inside)+"/front", "", http.StatusConflict, "only a visitor who has a position")
	call[Tally](f, "DELETE "+pathOf(first), "")
	f.awaitState(first, client.Cancelled)
}

func TestCredentialsAreTakenOutOfQueriesAndBodies(t *testing.T) {
	for target, want := range map[string]string{
		"/a?to=1&flag":                   "/a?to=1&flag",
		"/a?Access_Token=x&%6Bey=y&n=2":  "/a?Access_Token=[secret]&%6Bey=[secret]&n=2",
		"/a?k=abcdefghijklmnopqrstuvwxy": "/a?k=[secret]",
		"/a?abcdefghijklmnopqrstuvwxy":   "/a?[secret]",
		"/a?n=1;key=x":                   "/a?n=[secret]",
	} {
		equal(t, target, new(redactor).target(target), want)
	}
	for body, want := range map[string]string{
		`{"max_tokens": 5, "author": "x", "Password": "a\"b"}`: `{"max_tokens": 5, "author": "x", "Password": "[secret]"}`,
		"api_key=a&to=1&client_secret=b":                       "api_key=[secret]&to=1&client_secret=[secret]",
	} {
		equal(t, body, new(redactor).text(body), want)
	}
}
