package browsertest

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// Tab is one page of a browser. Its methods fail the test when a step fails.
type Tab struct {
	// Context is the tab, for chromedp's own functions.
	Context context.Context
	t       testing.TB
	// inputTime is the time of the latest input event.
	inputTime time.Time
}

func newTab(parent context.Context, t testing.TB, options ...chromedp.ContextOption) *Tab {
	t.Helper()
	ctx, cancel := chromedp.NewContext(parent, options...)
	t.Cleanup(cancel)
	// The first action opens the tab, which lives as long as that action's context.
	if err := chromedp.Do(ctx); err != nil {
		t.Fatalf("opening a tab: %v", err)
	}
	return &Tab{Context: ctx, t: t}
}

// NewTab opens another tab with the same cookies.
func (tab *Tab) NewTab() *Tab {
	tab.t.Helper()
	return newTab(tab.Context, tab.t)
}

// Stranger opens a tab that has cookies of its own, for the test t. Parallel subtests can so share a browser.
func (tab *Tab) Stranger(t testing.TB) *Tab {
	t.Helper()
	return newTab(tab.Context, t, chromedp.WithNewBrowserContext())
}

// Run performs an action and returns its value.
func Run[T any](tab *Tab, action chromedp.Action[T]) T {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.Context, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	if err != nil {
		tab.t.Fatalf("browser: %v", err)
	}
	return value
}

// Eval returns the value of a JavaScript expression, after awaiting it if it is a promise.
func Eval[T any](tab *Tab, expression string) T {
	tab.t.Helper()
	return Run(tab, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Do performs actions in order.
func (tab *Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	Run(tab, chromedp.Steps(steps...))
}

// Open loads a URL.
func (tab *Tab) Open(url string) {
	tab.t.Helper()
	tab.Do(chromedp.Navigate(url))
}

// Wait returns once a JavaScript expression is truthy. It outlasts navigations, and works with the page's scripts off.
func (tab *Tab) Wait(expression string) {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.Context, patience)
	defer cancel()
	for {
		ok, err := chromedp.Run(ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		if ok {
			return
		}
		select {
		case <-ctx.Done():
			tab.t.Fatalf("never true: %s (last error: %v); the page says:\n%s", expression, err, tab.Text())
		case <-time.After(25 * time.Millisecond):
		}
	}
}

// WaitText returns once the page shows text.
func (tab *Tab) WaitText(text string) {
	tab.t.Helper()
	tab.Wait(fmt.Sprintf("document.body?.innerText.includes(%q)", text))
}

// Text returns what the page shows.
func (tab *Tab) Text() string {
	tab.t.Helper()
	return strings.TrimSpace(Eval[string](tab, "document.body?.innerText ?? ''"))
}

// Emulate sets the size of the window and its colour scheme, "light" or "dark".
func (tab *Tab) Emulate(width, height int64, scheme string) {
	tab.t.Helper()
	tab.Do(chromedp.EmulateViewport(width, height), chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		return err
	}))
}

// Screenshot saves the whole page as a PNG file.
func (tab *Tab) Screenshot(path string) {
	tab.t.Helper()
	if err := os.WriteFile(path, Run(tab, chromedp.FullScreenshot(100)), 0o600); err != nil {
		tab.t.Fatal(err)
	}
}
