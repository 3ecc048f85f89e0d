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

func TestDashboard(t *testing.T) {
	t.Parallel()
	browser := browsertest.Start(t)
	for name, test := range map[string]func(*testing.T, *browsertest.Tab){
		"room": dashboardRunsARoom, "limit": dashboardRunsALimit, "failures": dashboardShowsFailures,
		"many rooms": dashboardPagesThroughRooms, "session": dashboardKeepsItsSession, "outage": dashboardTellsOfAnOutage,
		"refresh": dashboardLeavesAloneWhatIsInUse, "gestures": dashboardTakesOneGestureAsOneAct,
		"frozen": dashboardTellsOfAFrozenServer, "phone": dashboardWorksOnAPhone, "roles": dashboardOffersWhatARoleMay,
		"jobs": dashboardReplaysJobs,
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
	d := signIn(tab, harness.AdminToken, node, "rooms")
	d.press("sale")

	d.fill("Rate", "5")
	d.fill("Most at once", "0")
	d.press("Apply")
	d.WaitText(`Rate is "5", which has no period`)
	d.WaitText(`Most at once is "0", which is not above zero; raise it, or leave it empty`)
	d.fill("Rate", "5/h")
	d.fill("Most at once", "30")
	d.fill("Message to those who wait", "<b>Soon</b>")
	d.press("Apply")
	d.WaitText("Message to those who wait: <b>Soon</b>")
	d.WaitText("The file has 1/h")
	d.press("Revert Rate")
	d.waitValue("Rate", "1/h")
	d.press("All settings…")
	d.use("textarea", "", `e.value = e.value.replace('"hold": "15m"', '"hold": 20m')`)
	d.press("Apply")
	d.WaitText("The settings cannot be read near line")
	d.use("textarea", "", `e.value = e.value.replace('20m', '"20m"')`)
	d.press("Apply")
	d.WaitText("Hold: 20m")
	if room := roomNow(t, node, "sale"); room.Settings.MaxActive != 30 || len(room.Overridden) != 3 {
		t.Errorf("the room is %+v", room)
	}

	d.fill("The ticket's code", shortCode(waiting))
	d.press("Find")
	d.WaitText("user-42")
	d.Wait(`document.querySelectorAll("canvas").length === 6 && document.querySelectorAll(".u-value")[1].textContent === "1"`)
	d.choose("Span of the charts", "1 hour")
	d.Wait(`performance.getEntriesByType("resource").some((e) => e.name.endsWith("span=3600s&step=60s") && e.responseStatus === 200)`)
	browsertest.Eval[any](tab, `HTMLAnchorElement.prototype.click = function () { window.saved = this.download }; URL.createObjectURL = (blob) => (window.blob = blob, "#"); 0`)
	d.press("Export CSV")
	d.Wait(`window.saved === "sale.csv" && blob.type.startsWith("text/csv")`)

	d.press("Close…")
	d.confirm("sale", "Close the room")
	node.Await(waiting, client.Expired)
	d.Wait(`document.querySelector("dl").innerText.includes("expired")`)
	d.press("Reopen")

	operate[any](t, node, http.MethodPatch, "/v1/rooms/sale", `{"stock": 0}`)
	d.waitValue("Stock", "0")
	d.fill("Stock", "")
	d.press("Apply")
	d.WaitText("It is sold out, and goes on sale again with no limit on stock")
	d.press("Cancel")
	d.press("Reset…")
	d.WaitText("It is sold out, and goes on sale again with a stock of 100")
	d.confirm("sale", "Reset the room")
	d.WaitText("0 joined")
	d.inspect(t)
	d.press("Audit")
	d.WaitText("<b>Soon</b>")

	// Until a visit has ended, nothing says how soon a slot comes free.
	operate[any](t, node, http.MethodPut, "/v1/rooms/fitting", `{"rate": "100/s", "max_active": 1}`)
	node.Join("fitting", "")
	node.Join("fitting", "")
	browsertest.Eval[string](tab, `location.hash = "#/rooms/fitting"`)
	d.WaitText("a guess so far")
}

func dashboardRunsALimit(t *testing.T, tab *browsertest.Tab) {
	node := harness.New(t, controlledSale).Serve()
	for range 3 {
		node.CallAPI(http.MethodPost, "/v1/limits/login/check", `{"keys": {"ip": "192.0.2.7"}}`)
	}
	node.CallAPI(http.MethodPost, "/v1/limits/sms/check", `{"cost": 45}`)
	d := signIn(tab, harness.AdminToken, node, "limits/sms")
	d.WaitText("of 50; renews in")
	d.Wait(`document.querySelector("#alerts").innerText.includes("sms")`)
	d.press("Limits")
	d.press("login")
	d.press("Usage of ip 192.0.2.7")
	d.press("Clear usage…")
	d.WaitText("can be used again: 2 of 2")
	d.confirm("", "Clear it")
	d.WaitText("0 of 2")
	d.fill("Per ip", "7")
	d.press("Apply")
	d.WaitText(`Per ip is "7", which has no period`)
	d.fill("Per ip", "7/h")
	d.press("Apply")
	d.WaitText("Per ip: 7/h")

	operate[any](t, node, http.MethodPatch, "/v1/limits/login", `{"overrides": {"ip": {"192.0.2.8": {"block": true}}}}`)
	d.press("Block")
	d.WaitText("Blocked.")
	d.press("Revert Overrides")
	d.WaitText("This undoes 2 changes at once")
	d.press("Cancel")
	d.press("Unblock ip 192.0.2.7")
	d.WaitText("0 of 7")
	if reply := node.CallAPI(http.MethodPost, "/v1/limits/login/check", `{"keys": {"ip": "192.0.2.8"}}`); reply.Status != http.StatusTooManyRequests {
		t.Errorf("the caller who was not unblocked got %s", reply.Body)
	}

	// The key is a credential, so its override is kept under a digest.
	d.press("Limits")
	d.press("partner")
	d.waitValue("Key", "api_key")
	d.fill("Value", "a-partners-key")
	d.press("Show")
	d.press("Override…")
	d.fill("Its own rate", "100/m")
	d.press("Apply")
	d.WaitText("0 of 100")
	d.press("Override…")
	d.waitValue("Its own rate", "100/m")
	d.fill("Its own rate", "200/m")
	d.Keys(enter, 1)
	d.WaitText("0 of 200")
	d.inspect(t)
}

func dashboardShowsFailures(t *testing.T, tab *browsertest.Tab) {
	config, job, receiver := failingShop(t)
	node := harness.New(t, config).Serve()
	node.Join("orders", job)
	d := signIn(tab, harness.AdminToken, node, "rooms/orders")
	d.WaitText("<img src=x>")
	d.press("Callbacks")
	d.WaitText("410")
	d.inspect(t)
	d.press("Send again")
	receiver.Await(2)
}

func dashboardTellsOfAnOutage(t *testing.T, tab *browsertest.Tab) {
	stack := harness.New(t, controlledSale+"alerts: {redis_down_after: 100ms}")
	d := signIn(tab, harness.AdminToken, stack.Serve(), "rooms")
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
	d := signIn(tab, harness.AdminToken, harness.New(t, "rooms:\n"+config.String()).Serve(), "rooms")
	d.press("Next")
	d.WaitText("51 to 100 of 1,000")
	d.fill("Search the rooms", "ROOM-99")
	d.Wait(`document.querySelectorAll("tbody tr").length === 10 && document.body.innerText.includes("room-999")`)
	d.inspect(t)
}

func dashboardKeepsItsSession(t *testing.T, tab *browsertest.Tab) {
	node := harness.New(t, controlledSale).Serve()
	d := signIn(tab, harness.AdminToken, node, "rooms")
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
	d.fill("Token", harness.APIKey)
	d.press("Sign in")
	d.WaitText("admit does not know this token")
	d.Wait(`sessionStorage.length === 0 && document.querySelector("#stale").hidden`)
	d.WaitText("admit does not know this token")
}
