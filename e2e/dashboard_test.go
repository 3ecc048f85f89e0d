package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"admit/client"
	"admit/e2e/harness"
	"admit/internal/browsertest"
)

// dashboard is a tab on the dashboard, worked as a person would: by what its controls say.
type dashboard struct{ *browsertest.Tab }

func signIn(tab *browsertest.Tab, node *harness.Node, page string) dashboard {
	d := dashboard{tab}
	d.Open(node.Admin + "/#/" + page)
	browsertest.Eval[any](tab, `window.faults = []; performance.setResourceTimingBufferSize(10000);
		for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"]) addEventListener(kind, (e) => faults.push(kind + ": " + (e.message ?? e.reason ?? e.blockedURI)))`)
	d.fill("Admin token", harness.AdminToken)
	d.press("Sign in")
	d.WaitText("Sign out")
	return d
}

// use waits for an element, in the open dialog if there is one, and runs a statement on it as e.
func (d dashboard) use(selector, label, statement string) {
	d.Wait(fmt.Sprintf(`(() => {
		const e = [...(document.querySelector("dialog") ?? document).querySelectorAll(%q)].find((e) => (e.ariaLabel ?? e.firstChild?.textContent) === %q);
		if (!e || e.ariaBusy) return false;
		%s;
		return true;
	})()`, selector, label, statement))
}

func (d dashboard) press(label string) { d.use("button, a", label, "e.click()") }

func (d dashboard) fill(label, value string) {
	d.use("label, input", label, fmt.Sprintf(`const f = e.control ?? e; f.value = %q; f.dispatchEvent(new Event("input", {bubbles: true}))`, value))
}

// inspect fails the test if a script has failed, anything came from elsewhere, or the page is wider than a phone.
func (d dashboard) inspect(t *testing.T) {
	t.Helper()
	foreign := `performance.getEntriesByType("resource").map((e) => e.name).filter((url) => !url.startsWith(location.origin))`
	if faults := browsertest.Eval[[]string](d.Tab, "faults.concat("+foreign+")"); len(faults) > 0 {
		t.Errorf("the page had faults: %q", faults)
	}
	d.Emulate(360, 740, "dark")
	d.Wait("innerWidth === 360 && document.documentElement.scrollWidth <= 360")
}

func TestDashboard(t *testing.T) {
	t.Parallel()
	browser := browsertest.Start(t)
	for name, test := range map[string]func(*testing.T, *browsertest.Tab){
		"room": dashboardRunsARoom, "limit": dashboardRunsALimit, "failures": dashboardShowsFailures,
		"many rooms": dashboardPagesThroughRooms, "session": dashboardKeepsItsSession, "outage": dashboardTellsOfAnOutage,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, browser.Stranger(t))
		})
	}
}

func dashboardRunsARoom(t *testing.T, tab *browsertest.Tab) {
	node := harness.New(t, controlledSale).Serve()
	node.Join("sale", "")
	waiting := node.Join("sale", `{"subject": "user-42"}`)
	d := signIn(tab, node, "rooms")
	d.press("sale")
	d.press("Pause")
	d.press("Resume")

	d.fill("Rate", "5")
	d.press("Apply")
	d.WaitText("has no period")
	// What the shop reports meanwhile shows in the form, and is not undone by it.
	operate[any](t, node, http.MethodPatch, "/v1/rooms/sale", `{"stock": 42}`)
	d.Wait(`document.querySelector("[name=stock]").value === "42" && document.querySelector("[name=rate]").value === "5"`)
	d.fill("Rate", "5/h")
	d.fill("Most at once", "30")
	d.fill("Message to those who wait", "<b>Soon</b>")
	d.press("Apply")
	d.WaitText("message: <b>Soon</b>")
	d.WaitText("The file has 1/h")
	d.press("Revert rate")
	d.Wait(`document.querySelector("[name=rate]").value === "1/h"`)
	d.press("All settings…")
	d.WaitText("Settings of sale")
	if room := roomNow(t, node, "sale"); *room.Stock != 42 || room.Settings.MaxActive != 30 || len(room.Overridden) != 2 {
		t.Errorf("the room is %+v", room)
	}
	browsertest.Eval[any](tab, `{ const e = document.querySelector("textarea"); e.value = e.value.replace('"hold": "15m"', '"hold": "20m"') }`)
	d.press("Apply")
	d.WaitText("hold: 20m")

	d.fill("The code on the visitor's page", shortCode(waiting))
	d.press("Find")
	d.WaitText("user-42")
	d.Wait(`document.querySelectorAll("canvas").length === 6 && document.querySelectorAll(".u-value")[1].textContent === "1"`)
	d.use("select", "Span of the charts", `e.value = "1 hour"; e.dispatchEvent(new Event("change"))`)
	d.Wait(`performance.getEntriesByType("resource").some((e) => e.name.endsWith("span=3600s&step=60s") && e.responseStatus === 200)`)
	browsertest.Eval[any](tab, `HTMLAnchorElement.prototype.click = function () { window.saved = this.download }; URL.createObjectURL = (blob) => (window.blob = blob, "#"); 0`)
	d.press("Export CSV")
	d.Wait(`window.saved === "sale.csv" && blob.type.startsWith("text/csv")`)

	d.press("Close…")
	d.press("Close the room")
	node.Await(waiting, client.Expired)
	d.press("Reopen")
	d.press("Reset…")
	d.fill("Type sale to confirm", "sale")
	d.press("Reset the room")
	d.WaitText("0 joined")
	d.inspect(t)
	browsertest.Eval[any](tab, `location.hash = "#/audit"`)
	d.WaitText("max_active: none → 30, message: none → <b>Soon</b>, rate: 1/h → 5/h")
}

func dashboardRunsALimit(t *testing.T, tab *browsertest.Tab) {
	node := harness.New(t, controlledSale).Serve()
	for range 3 {
		node.CallAPI(http.MethodPost, "/v1/limits/login/check", `{"keys": {"ip": "192.0.2.7"}}`)
	}
	node.CallAPI(http.MethodPost, "/v1/limits/sms/check", `{"cost": 45}`)
	d := signIn(tab, node, "limits/sms")
	d.WaitText("of 50; renews in")
	d.Wait(`document.querySelector("#alerts").innerText.includes("sms")`)
	d.press("Limits")
	d.press("login")
	d.press("Usage of ip 192.0.2.7")
	d.WaitText("2 of 2")
	d.press("Clear usage")
	d.WaitText("0 of 2")
	d.fill("Per ip", "7/h")
	d.press("Apply")
	d.WaitText(`"rate":"7/h"`)
	d.press("Override…")
	d.fill("Treatment", "block")
	d.press("Apply")
	d.WaitText(`{"192.0.2.7":{"block":true}}`)
	d.inspect(t)
}

func dashboardShowsFailures(t *testing.T, tab *browsertest.Tab) {
	config, job, receiver := failingShop(t)
	node := harness.New(t, config).Serve()
	node.Join("orders", job)
	d := signIn(tab, node, "rooms/orders")
	d.Emulate(1280, 800, "light")
	d.WaitText("<img src=x>")
	d.press("Callbacks")
	d.WaitText("410")
	d.inspect(t)
	d.press("Send again")
	receiver.Await(2)
}

func dashboardTellsOfAnOutage(t *testing.T, tab *browsertest.Tab) {
	stack := harness.New(t, controlledSale+"alerts: {redis_down_after: 100ms}")
	d := signIn(tab, stack.Serve(), "rooms")
	d.WaitText("sale")
	stack.Redis.Kill()
	d.WaitText("This page is not up to date")
	d.WaitText("nobody can join a room")
}

func dashboardPagesThroughRooms(t *testing.T, tab *browsertest.Tab) {
	var config strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&config, "  room-%03d: {rate: 1/s}\n", i)
	}
	d := signIn(tab, harness.New(t, "rooms:\n"+config.String()).Serve(), "rooms")
	d.press("Next")
	d.WaitText("51 to 100 of 1,000")
	d.fill("Search the rooms", "ROOM-99")
	d.Wait(`document.querySelectorAll("tbody tr").length === 10 && document.body.innerText.includes("room-999")`)
	d.inspect(t)
}

func dashboardKeepsItsSession(t *testing.T, tab *browsertest.Tab) {
	node := harness.New(t, controlledSale).Serve()
	d := signIn(tab, node, "rooms")
	d.WaitText("sale")
	node.Kill()
	d.WaitText("This page is not up to date")
	node.Start()
	d.Wait(`document.querySelector("#stale").hidden`)

	// Another site, in the very tab that is signed in, gets nowhere.
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<p>elsewhere") }))
	defer elsewhere.Close()
	d.Open(elsewhere.URL)
	outcomes := browsertest.Eval[[]string](tab, fmt.Sprintf(`Promise.allSettled([
		fetch("%[1]s/v1/rooms", {credentials: "include"}),
		fetch("%[1]s/v1/rooms/sale", {credentials: "include", method: "PATCH", body: '{"paused": true}'}),
		fetch("%[1]s/v1/rooms/sale/reset", {credentials: "include", method: "POST", mode: "no-cors"}),
	]).then((all) => all.map((one) => one.value?.type ?? "refused"))`, node.Admin))
	if audit := node.CallAdmin(http.MethodGet, "/v1/audit?name=sale", "").Body; outcomes[0] != "refused" || !strings.Contains(audit, `"total":0`) {
		t.Errorf("another site's calls gave %q, and the audit log has %s", outcomes, audit)
	}
	d.Open(node.Admin)
	d.press("Sign out")
	d.fill("Admin token", harness.APIKey)
	d.press("Sign in")
	d.WaitText("the admin token is missing or wrong")
	d.Wait("sessionStorage.length === 0")
}
