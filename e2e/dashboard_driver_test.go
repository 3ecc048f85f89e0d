package e2e

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"admit/e2e/harness"
	"admit/internal/browsertest"
)

const enter = kb.Enter

// dashboard is a tab on the dashboard, worked as a person would: with the mouse and the keys, by what its controls say.
type dashboard struct{ *browsertest.Tab }

func signIn(tab *browsertest.Tab, token string, node *harness.Node, page string) dashboard {
	d := dashboard{tab}
	d.Emulate(1280, 800, "light")
	d.Open(node.Admin + "/#/" + page)
	browsertest.Eval[any](tab, `window.faults = []; performance.setResourceTimingBufferSize(10000);
		for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"]) addEventListener(kind, (e) => faults.push(kind + ": " + (e.message ?? e.reason ?? e.blockedURI)))`)
	d.fill("Token", token)
	d.press("Sign in")
	d.WaitText("Sign out")
	return d
}

// use waits for a usable element, in the topmost dialog if there is one, and runs a statement on it as e.
// The label is its accessible name or its text, unless it is empty. A statement that returns false is tried again.
func (d dashboard) use(selector, label, statement string) {
	d.Wait(fmt.Sprintf(`((label) => {
		const e = [...([...document.querySelectorAll("dialog[open]")].pop() ?? document).querySelectorAll(%q)].find((e) =>
			e.checkVisibility() && !e.ariaBusy && !e.ariaDisabled && (!label || [e.ariaLabel, (e.labels?.[0] ?? e).firstChild?.textContent].includes(label)));
		if (!e) return false;
		%s;
		return true;
	})(%q)`, selector, statement, label))
}

// hover puts the mouse on a control, which until then may move, and names it target in the page.
func (d dashboard) hover(label string) (at browsertest.Point) {
	for range 20 {
		d.use("button, a, input", label, `window.target = e; e.scrollIntoView({block: "center"})`)
		at = browsertest.Eval[browsertest.Point](d.Tab, `((r) => ({X: r.x + r.width / 2, Y: r.y + r.height / 2}))(target.getBoundingClientRect())`)
		d.Hover(at)
		if browsertest.Eval[bool](d.Tab, `target.matches(":hover")`) {
			return at
		}
	}
	d.Wait(`target.matches(":hover")`)
	return at
}

func (d dashboard) press(label string) { d.Click(d.hover(label), 1) }

func (d dashboard) fill(label, value string) {
	d.use("input", label, `e.focus(); e.select()`)
	d.Keys(kb.Backspace+value, 1)
}

func (d dashboard) choose(label, value string) {
	d.use("select", label, fmt.Sprintf(`e.value = %q; for (const kind of ["input", "change"]) e.dispatchEvent(new Event(kind, {bubbles: true}))`, value))
}

func (d dashboard) waitValue(label, value string) {
	d.use("input, select", label, fmt.Sprintf(`if (e.value !== %q) return false`, value))
}

// confirm agrees to a dialog, by typing the name or else ticking its box.
func (d dashboard) confirm(name, label string) {
	if name == "" {
		d.press("I understand")
	} else {
		d.fill("Type "+name+" to confirm", name)
	}
	d.press(label)
}

// inspect fails the test if a script has failed, anything came from elsewhere, a control
// has no name for a screen reader, or the page or a table is wider than a phone.
func (d dashboard) inspect(t *testing.T) {
	t.Helper()
	foreign := `performance.getEntriesByType("resource").map((e) => e.name).filter((url) => !url.startsWith(location.origin))`
	nameless := `[...document.querySelectorAll("button, a, input, select")].filter((e) => !(e.ariaLabel || e.labels?.length || e.matches("button, a") && e.textContent)).map((e) => e.outerHTML)`
	if faults := browsertest.Eval[[]string](d.Tab, "faults.concat("+foreign+", "+nameless+")"); len(faults) > 0 {
		t.Errorf("the page had faults: %q", faults)
	}
	d.Emulate(360, 740, "dark")
	d.Wait(`innerWidth === 360 && [...document.querySelectorAll("html, .scroll")].every((e) => e.scrollWidth <= e.clientWidth)`)
}
