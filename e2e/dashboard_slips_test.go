package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"admit/e2e/harness"
	"admit/internal/browsertest"
)

// changesSent records the page's changes, and returns a function that lists those so far.
func (d dashboard) changesSent() func() []string {
	browsertest.Eval[any](d.Tab, `{ window.sent = []; const send = fetch;
		window.fetch = (url, o) => (o.method === "GET" || sent.push([o.method, url, o.body].join(" ").trim()), send(url, o)) }; 0`)
	return func() []string { return browsertest.Eval[[]string](d.Tab, "sent.splice(0)") }
}

func expectChanges(t *testing.T, after string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("after %s the page sent %q, want %q", after, got, want)
	}
}

func dashboardLeavesAloneWhatIsInUse(t *testing.T, tab *browsertest.Tab) {
	node := harness.New(t, controlledSale).Serve()
	change := func(patch string) { operate[any](t, node, http.MethodPatch, "/v1/rooms/sale", patch) }
	d := signIn(tab, harness.AdminToken, node, "rooms/sale")
	sent := d.changesSent()

	d.use("input", "Stock", "e.focus(); e.select()")
	change(`{"stock": 399, "max_active": 7}`)
	d.WaitText("now 399")
	d.waitValue("Most at once", "7")
	d.Keys("0"+enter, 1)
	d.WaitText("Changed.")
	expectChanges(t, "typing over a selection", sent(), `PATCH v1/rooms/sale {"stock":"0"}`)

	d.fill("Rate", "9/s")
	d.WaitText("unsaved; now 1/h")
	d.Keys(kb.Escape, 1)
	d.waitValue("Rate", "1/h")
	d.fill("Message to those who wait", "Soon")
	d.press("Apply")
	d.WaitText("Message to those who wait: Soon")
	expectChanges(t, "Escape", sent(), `PATCH v1/rooms/sale {"message":"Soon"}`)

	stays := func(label, patch, result string) {
		at := d.hover(label)
		top := browsertest.Eval[float64](tab, "target.getBoundingClientRect().top")
		change(patch)
		d.Wait(result)
		if !browsertest.Eval[bool](tab, fmt.Sprintf("document.elementFromPoint(%v, %v) === target && Math.abs(target.getBoundingClientRect().top - %v) < 2", at.X, at.Y, top)) {
			t.Errorf("%s moved %s from under the pointer", patch, label)
		}
	}
	stays("Revert Message to those who wait", `{"hold": "1m"}`, `document.body.innerText.includes("Hold: 1m")`)
	stays("Revert Message to those who wait", `{"message": null}`, `target.ariaDisabled && target.closest(".gone")`)
	// On a narrow screen, a card that grows or shrinks moves all that follows.
	d.Emulate(360, 2000, "light")
	stays("Export CSV", `{"rate": "2/h"}`, `document.body.innerText.includes("Rate: 2/h")`)
	stays("Export CSV", `{"rate": "1/h", "max_active": null}`, `!document.body.innerText.includes("Rate: 2/h")`)
}

func dashboardTakesOneGestureAsOneAct(t *testing.T, tab *browsertest.Tab) {
	node := harness.New(t, controlledSale).Serve()
	for range 4 {
		node.Join("sale", "")
	}
	operate[any](t, node, http.MethodPatch, "/v1/rooms/sale", `{"max_active": 5, "message": "Soon"}`)
	d := signIn(tab, harness.AdminToken, node, "rooms/sale")
	sent := d.changesSent()

	d.Click(d.hover("Revert Most at once"), 2)
	d.Wait(`document.querySelector(".gone")`)
	d.Click(d.hover("Pause"), 2)
	d.use("button", "Resume", "e.focus()")
	d.Keys(enter, 2)
	d.WaitText("Resumed.")
	expectChanges(t, "three double gestures", sent(),
		"DELETE v1/rooms/sale/overrides?setting=max_active", `PATCH v1/rooms/sale {"paused":true}`, `PATCH v1/rooms/sale {"paused":false}`)

	// This button is ready again at once, so only the time between the two tells them from two acts.
	browsertest.Eval[any](tab, `window.clicks = 0; document.body.prepend(Object.assign(document.createElement("button"), {textContent: "Count", onclick: () => clicks++})); 0`)
	d.Click(d.hover("Count"), 2)
	d.Keys(enter, 2)
	d.Keys(enter, 1)
	d.Tap(d.hover("Count"), 2)
	d.Wait("clicks >= 4")
	if clicks := browsertest.Eval[int](tab, "clicks"); clicks != 4 {
		t.Errorf("four gestures made %d clicks", clicks)
	}

	d.use("button", "Close…", "e.focus()")
	d.Keys(enter, 2)
	d.WaitText("3 visitors in line will be sent away")
	d.Keys(enter, 1)
	node.Join("sale", "")
	d.WaitText("4 visitors in line")
	d.Keys("sail"+enter, 1)
	d.WaitText("Type sale to go on.")
	d.Keys(kb.Escape, 1)
	d.use("button", "Close…", "if (document.activeElement !== e) return false")

	// The same change by another way gets the same question.
	d.press("All settings…")
	d.use("textarea", "", `e.value = e.value.replace("{", '{"closed": true,')`)
	d.press("Apply")
	d.WaitText("4 visitors in line")
	expectChanges(t, "asking to close", sent())
}

func dashboardTellsOfAFrozenServer(t *testing.T, tab *browsertest.Tab) {
	node := harness.New(t, controlledSale).Serve()
	d := signIn(tab, harness.AdminToken, node, "rooms/sale")
	pause := d.hover("Pause")
	node.Signal(syscall.SIGSTOP)
	// The page's own timer, so that a busy machine delays both alike.
	stale := `new Promise((done) => setTimeout(() => done(document.querySelector("#stale").innerText), 3000))`
	browsertest.Eval[any](tab, "window.stale = "+stale+"; 0")
	d.Click(pause, 1)
	if text := browsertest.Eval[string](tab, "window.stale"); !strings.Contains(text, "not up to date") {
		t.Errorf("after 3 s the page's warning is %q", text)
	}
	d.WaitText("may have been applied")
	node.Signal(syscall.SIGCONT)
	d.Wait(`document.querySelector("#stale").hidden`)
}

func dashboardWorksOnAPhone(t *testing.T, tab *browsertest.Tab) {
	const name = "spring-sale-members-only"
	node := harness.New(t, "rooms: {"+name+": {rate: 1/h, max_active: 2500}}").Serve()
	for range 3 {
		node.Join(name, "")
	}
	d := signIn(tab, harness.AdminToken, node, "rooms")
	sent := d.changesSent()
	d.WaitText(name)
	d.inspect(t)
	d.WaitText("1 of 2,500")
	d.use("a", name, "if (e.getClientRects().length > 1) return false")

	d.Tap(d.hover(name), 2)
	d.Tap(d.hover("Close…"), 2)
	d.WaitText("2 visitors in line")
	d.Tap(d.hover("Close the room"), 2)
	d.Tap(d.hover("Cancel"), 2)
	d.Tap(d.hover("Pause"), 2)
	d.WaitText("Paused.")
	expectChanges(t, "double taps", sent(), "PATCH v1/rooms/"+name+` {"paused":true}`)
	d.inspect(t)
}
