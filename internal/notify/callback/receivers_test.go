package callback

import (
	"fmt"
	"net/url"
	"testing"
	"time"
)

func TestHungHostsLeaveRoomForTheNext(t *testing.T) {
	r := newReceivers()
	var leave []func()
	// Each host has thousands of callbacks, each to a path of its own.
	for host := range 15 {
		for path := range 5000 {
			target := &url.URL{Host: fmt.Sprint(host), Path: fmt.Sprint("/", path)}
			if e := r.enter(target); e != nil {
				leave = append(leave, func() { r.leave(target, e) })
			} else if path == 0 {
				t.Fatalf("host %d found no room", host)
			}
		}
	}
	if len(leave) >= maxInFlight {
		t.Errorf("%d callbacks are in hand", len(leave))
	}
	for _, f := range leave {
		f()
	}
	if r.inFlight+len(r.hosts)+len(r.endpoints) > 0 {
		t.Errorf("left behind: %+v", r)
	}
}

func TestSlowDownHoldsOneEndpoint(t *testing.T) {
	r := newReceivers()
	r.slowDown(&url.URL{Host: "a", Path: "/busy", RawQuery: "order=1"}, time.Hour)
	for path, held := range map[string]bool{"/busy": true, "/other": false} {
		if release := r.acquire(t.Context(), &url.URL{Host: "a", Path: path}, time.Minute); (release == nil) != held {
			t.Errorf("%s: held = %v", path, !held)
		}
	}
}
