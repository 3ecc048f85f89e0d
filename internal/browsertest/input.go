package browsertest

import (
	"context"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// Input events carry times of their own, so that what is a double click does not depend on the machine's speed.
const (
	betweenGestures = 2 * time.Second
	withinGesture   = 120 * time.Millisecond
)

// Point is a place in the window, in CSS pixels.
type Point struct{ X, Y float64 }

// Hover moves the mouse.
func (tab *Tab) Hover(at Point) {
	tab.t.Helper()
	tab.Do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, at.X, at.Y))
}

// Click clicks so many times, as one gesture.
func (tab *Tab) Click(at Point, times int) {
	tab.t.Helper()
	tab.gesture(times, func(n int, when input.TimeSinceEpoch) {
		tab.Do(chromedp.MouseClickXY(at.X, at.Y, chromedp.ClickCount(n), func(p *input.DispatchMouseEventParams) { p.Timestamp = when }))
	})
}

// Tap makes the screen a touch screen, and taps so many times, as one gesture.
func (tab *Tab) Tap(at Point, times int) {
	tab.t.Helper()
	tab.gesture(times, func(_ int, when input.TimeSinceEpoch) {
		tab.Do(chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
			_, err := chromedp.Call(ctx, emulation.SetTouchEmulationEnabled, emulation.SetTouchEmulationEnabledParams{Enabled: true})
			for _, touch := range []input.DispatchTouchEventParams{
				{Type: input.DispatchTouchEventTypeTouchStart, Timestamp: when, TouchPoints: []*input.TouchPoint{{X: at.X, Y: at.Y}}},
				{Type: input.DispatchTouchEventTypeTouchEnd, Timestamp: when, TouchPoints: []*input.TouchPoint{}},
			} {
				if err == nil {
					_, err = chromedp.Call(ctx, input.DispatchTouchEvent, touch)
				}
			}
			return err
		}))
	})
}

// Keys types text, or a key of chromedp's kb package, so many times, as one gesture.
func (tab *Tab) Keys(keys string, times int) {
	tab.t.Helper()
	tab.gesture(times, func(_ int, when input.TimeSinceEpoch) {
		tab.Do(chromedp.KeyEvent(keys, func(p *input.DispatchKeyEventParams) { p.Timestamp = when }))
	})
}

func (tab *Tab) gesture(times int, step func(n int, when input.TimeSinceEpoch)) {
	if now := time.Now(); tab.inputTime.Before(now) {
		tab.inputTime = now
	}
	tab.inputTime = tab.inputTime.Add(betweenGestures)
	for n := range times {
		tab.inputTime = tab.inputTime.Add(withinGesture)
		step(n+1, input.TimeSinceEpoch(float64(tab.inputTime.UnixMilli())/1000))
	}
}
