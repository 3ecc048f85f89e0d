package e2e

import (
	"net/http"
	"slices"
	"testing"

	"admit/e2e/harness"
	"admit/internal/browsertest"
)

const threeOperators = `
operators:
  wall: {token: wall-token-0123456789, role: viewer}
  desk: {token: desk-token-0123456789, role: support}
  lead: {token: lead-token-0123456789, role: admin}
`

func dashboardOffersWhatARoleMay(t *testing.T, tab *browsertest.Tab) {
	node := harness.New(t, controlledSale+threeOperators).Serve()
	for range 3 {
		node.Join("sale", "")
	}
	last := node.Join("sale", "")
	operate[any](t, node, http.MethodPatch, "/v1/rooms/sale", `{"max_active": 5}`)

	d := signIn(tab, "wall-token-0123456789", node, "rooms")
	offers := func(page, loaded string, want ...string) {
		t.Helper()
		browsertest.Eval[any](tab, `location.hash = "#/`+page+`"`)
		d.WaitText(loaded)
		if got := browsertest.Eval[[]string](tab, `[...document.querySelectorAll("main button")].map((e) => e.textContent)`); !slices.Equal(got, want) {
			t.Errorf("%s offers %q, want %q", page, got, want)
		}
	}
	become := func(name string) {
		d.press("Sign out")
		d.fill("Token", name+"-token-0123456789")
		d.Keys(enter, 1)
	}

	d.WaitText("wall viewer")
	offers("rooms", "sale")
	offers("limits/login", "Allowed, last minute", "All settings…")
	offers("rooms/sale", "Most at once: 5", "All settings…", "Export CSV")

	become("desk")
	d.WaitText("desk support")
	offers("limits/login", "Allowed, last minute", "All settings…", "Show")
	offers("rooms/sale", "Most at once: 5", "All settings…", "Find", "Export CSV")
	d.fill("The ticket's code", shortCode(last))
	d.Keys(enter, 1)
	offers("rooms/sale", "Position", "All settings…", "Find", "Send to the front…", "Export CSV")
	d.press("Send to the front…")
	d.WaitText("goes ahead of 2 others")
	d.confirm("", "Send to the front")
	d.Wait(`/Position\s+1\s/.test(document.body.innerText)`)

	become("lead")
	d.press("Pause")
	d.WaitText("Paused.")
	d.press("Audit")
	d.Wait(`/lead.*pause/is.test(document.querySelector("tbody tr")?.innerText)`)
	d.Wait(`!performance.getEntriesByType("resource").some((e) => e.responseStatus === 403)`)
	d.inspect(t)
}
