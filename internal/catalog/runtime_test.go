package catalog_test

import (
	"strings"
	"testing"

	"admit/internal/catalog"
	"admit/internal/store/storetest"
)

func TestARuntimeRoomOutlastsFilesUntilOneTakesItsName(t *testing.T) {
	t.Parallel()
	s := storetest.New(t)
	must(t, publish(t, open(t, s), shop).Define(t.Context(), "tenant", []byte(`{rate: 1/s, spend: sms, upstream: {url: "http://127.0.0.1:1"}}`)))
	c := open(t, s)
	for _, step := range []struct {
		name, file               string
		runtime, retired, paused bool
	}{
		{"a restart", shop, true, false, false},
		{"its limit leaves the file", "{}", true, false, false},
		{"its limit needs a key that it lacks", "limits: {sms: {rules: [{key: user, rate: 1/s}]}}", true, false, true},
		{"the file takes its name", `rooms: {tenant: {rate: 2/s, upstream: {url: "http://127.0.0.1:1"}}}`, false, false, true},
		{"the file drops it", "{}", false, true, true},
	} {
		now := publish(t, c, step.file).Current()
		entry, _ := now.Entry(catalog.Room, "tenant")
		if entry.Runtime != step.runtime || entry.Retired != step.retired || now.Rooms["tenant"].Paused != step.paused || (now.Limits["sms"] != nil) != step.runtime {
			t.Fatalf("%s: %+v, with the limits %v", step.name, entry, now.Limits)
		}
		must(t, c.Drop(t.Context(), "orders"))
	}
}

func TestALiveAdaptiveSectionIsCheckedAsTheFilesIs(t *testing.T) {
	t.Parallel()
	const prometheus = "prometheus: {url: 'http://127.0.0.1:1'}"
	c := publish(t, open(t, storetest.New(t)), shop)
	for _, tc := range []struct {
		kind              catalog.Kind
		name, patch, want string
	}{
		{catalog.Limit, "sms", `{"adaptive": {"min": "1/s", "room": "sael"}}`, "did you mean sale?"},
		{catalog.Limit, "sms", `{"rules": [{"quota": "5/day"}], "adaptive": {"min": "1/s", "room": "sale"}}`, "has no rate to move"},
		{catalog.Room, "sale", `{"adaptive": {"min": "1/s", "query": "up", "target": 1}}`, "has no server to ask"},
		{catalog.Room, "sale", `{"adaptive": {"min": "21/s"}}`, "is above the rate"},
	} {
		if err := c.Override(t.Context(), tc.kind, tc.name, []byte(tc.patch)); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: %v", tc.patch, err)
		}
	}

	publish(t, c, shop+prometheus)
	override(t, c, "sale", `{"adaptive": {"min": "5/s", "query": "up", "target": 1}}`)
	override(t, c, "sale", `{"rate": "1/s"}`) // below the minimum, as in an emergency
	for _, step := range []struct{ file, want string }{{shop + prometheus, "adaptive rate"}, {shop, "rate"}} {
		if got := overridden(publish(t, c, step.file), "sale"); got != step.want {
			t.Errorf("%q stay overridden, want %q", got, step.want)
		}
	}
}
