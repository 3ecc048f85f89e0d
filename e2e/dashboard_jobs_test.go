package e2e

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"admit/client"
	"admit/e2e/harness"
	"admit/internal/browsertest"
)

// dashboardReplaysJobs follows a room from its making to its retirement, by way of an upstream that fails and recovers.
func dashboardReplaysJobs(t *testing.T, tab *browsertest.Tab) {
	var recovered atomic.Bool
	upstream := harness.Record(t, func(w http.ResponseWriter, seen harness.Seen) {
		if !recovered.Load() {
			w.WriteHeader(map[string]int{"/denied": http.StatusUnauthorized, "/broken": http.StatusInternalServerError}[seen.URI])
			fmt.Fprint(w, "<i>try later</i>")
		}
	})
	node := harness.New(t, controlledSale).Serve()
	d := signIn(tab, harness.AdminToken, node, "rooms")
	d.press("New room…")
	d.fill("Name", "sale")
	d.fill("Rate", "100/s")
	d.press("Make the room")
	d.WaitText("Name belongs to another room")
	d.fill("Name", "sms")
	d.fill("Upstream URL", "nowhere")
	d.press("Make the room")
	d.WaitText(`Upstream URL is "nowhere", which is not a web address`)
	d.fill("Upstream URL", upstream.URL)
	d.press("Make the room")
	d.WaitText("sms is open")

	operate[any](t, node, http.MethodPatch, "/v1/rooms/sms", `{"upstream": {"fail_on": [401]}}`)
	fail := func(subject, path string) string {
		job := node.Join("sms", fmt.Sprintf(`{"subject": %q, "request": {"path": %q, "body": "hello"}}`, subject, path))
		return shortCode(node.Await(job, client.Failed))
	}
	single, unwanted, unknown := fail("acme", "/denied"), fail("acme", "/denied"), fail("acme", "/broken")
	fail("acme", "/denied")
	fail("acme", "/broken")
	fail("globex", "/denied")
	d.WaitText("jobs failing")
	d.press(single)
	d.WaitText("hello")
	d.WaitText("<i>try later</i>")
	d.press("Back")

	recovered.Store(true)
	sent, tickets := d.changesSent(), " v1/rooms/sms/tickets/"
	d.Click(d.hover("Run again "+single), 2)
	d.WaitText("5 kept")
	d.press("Run again " + unknown)
	d.confirm("", "Run it again")
	d.WaitText("4 kept")
	d.press("Remove " + unwanted)
	d.confirm("", "Remove it")
	d.WaitText("3 kept")
	expectChanges(t, "three acts on single jobs", sent(),
		"POST"+tickets+single+"/retry", "POST"+tickets+unknown+"/retry?confirm=true", "DELETE"+tickets+unwanted)

	d.fill("Subject", "acme")
	d.Wait(`!document.body.innerText.includes("globex")`)
	d.press("Run all again…")
	d.WaitText("1 failed job of acme will be sent again")
	d.press("Include those whose outcome is unknown, which the upstream may carry out twice")
	d.WaitText("2 failed jobs of acme will be sent again")
	d.confirm("sms", "Run them again")
	upstream.Await(6 + 4)
	d.fill("Subject", "")
	d.WaitText("globex")
	d.press("Remove all…")
	d.WaitText("1 failed job will be deleted")
	d.confirm("sms", "Remove them")
	d.WaitText("0 kept")

	d.press("Override a subject…")
	d.fill("Subject", "acme")
	d.fill("Rate", "2/s")
	d.press("Apply")
	d.press("Change acme")
	d.waitValue("Rate", "2/s")
	d.fill("Most at once", "1")
	d.press("Apply")
	d.WaitText("2/s, burst of 1; 1 at once")
	d.inspect(t)
	d.press("Remove the pace of acme")
	d.WaitText("None has a pace of its own")

	d.press("Retire…")
	d.confirm("sms", "Retire the room")
	d.WaitText("sms is retired")
}
