package catalog_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/store"
	"admit/internal/store/storetest"
)

const shop = `
rooms:
  sale: {rate: 20/s, max_active: 10}
  orders: {rate: 5/s, spend: sms, upstream: {url: "http://127.0.0.1:1"}}
limits:
  sms: {rules: [{rate: 10/s}]}
callbacks: {allow: [127.0.0.1]}
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, s *store.Store) *catalog.Catalog {
	t.Helper()
	c, err := catalog.Open(t.Context(), s)
	must(t, err)
	return c
}

func publish(t *testing.T, c *catalog.Catalog, text string) *catalog.Catalog {
	t.Helper()
	cfg, err := config.Parse("admit.yaml", []byte(text))
	must(t, err)
	must(t, c.Publish(t.Context(), cfg))
	return c
}

func override(t *testing.T, c *catalog.Catalog, room, patch string) {
	t.Helper()
	must(t, c.Override(t.Context(), catalog.Room, room, []byte(patch)))
}

func overridden(c *catalog.Catalog, room string) string {
	entry, _ := c.Current().Entry(catalog.Room, room)
	return strings.Join(slices.Sorted(maps.Keys(entry.Overrides())), " ")
}

// follow runs c, and returns a function that waits for a snapshot to its liking and one that stops c.
func follow(t *testing.T, c *catalog.Catalog) (await func(func(*catalog.Snapshot) bool), stop func()) {
	changed := make(chan struct{}, 1)
	c.OnChange(func(*catalog.Snapshot) {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = c.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return func(liked func(*catalog.Snapshot) bool) {
		t.Helper()
		for timeout := time.After(30 * time.Second); !liked(c.Current()); {
			select {
			case <-changed:
			case <-timeout:
				t.Fatalf("still at %+v", c.Current())
			}
		}
	}, stop
}

func TestAnotherProcessFollows(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *store.Store{
		"single":  func(t *testing.T) *store.Store { return storetest.New(t) },
		"cluster": func(t *testing.T) *store.Store { return storetest.StartCluster(t).Open(t) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t)
			worker := open(t, s)
			if got := worker.Current(); got.Revision != 0 || len(got.Rooms) != 0 || got.Nodes != 1 {
				t.Fatalf("before any Publish: %+v", got)
			}
			await, _ := follow(t, worker)
			front := publish(t, open(t, s), shop)
			await(func(s *catalog.Snapshot) bool { return len(s.Rooms) == 2 })
			before := worker.Current()

			override(t, front, "sale", `{"rate": "100 / S"}`)
			await(func(s *catalog.Snapshot) bool { return s.Rooms["sale"].Rate.String() == "100/s" })
			after := worker.Current()
			if after.Rooms["orders"] != before.Rooms["orders"] || after.Limits["sms"] != before.Limits["sms"] {
				t.Error("settings that did not change have new pointers")
			}
			if len(after.Secret) != 32 || !bytes.Equal(after.Secret, front.Current().Secret) {
				t.Error("the processes do not share a 32-byte secret")
			}
			if got := fmt.Sprint(after.Callbacks.Allow); got != "[127.0.0.1/32]" {
				t.Errorf("callbacks may reach %s", got)
			}
			must(t, front.Record(t.Context(), catalog.Event{Action: "stock"}))
		})
	}
}

func TestPublishingTheSameFileChangesNothing(t *testing.T) {
	t.Parallel()
	s := storetest.New(t)
	first := publish(t, open(t, s), shop)
	override(t, first, "sale", `{"paused": true, "message": "<b>soon</b>"}`)
	if got, want := publish(t, open(t, s), shop).Current().Revision, first.Current().Revision; got != want {
		t.Errorf("revision = %d, want %d", got, want)
	}
}

func TestOverridesLastUntilCleared(t *testing.T) {
	t.Parallel()
	s := storetest.New(t)
	override(t, publish(t, open(t, s), shop), "sale", `{"rate": "1/s", "max_active": null, "paused": true}`)

	c := publish(t, open(t, s), "rooms: {sale: {rate: 30/s, max_active: 20, burst: 3}}")
	for _, step := range []struct {
		name       string
		do         func()
		want, keys string
	}{
		{"restarted with a new file", func() {}, "1/s 0 3 true", "max_active paused rate"},
		{"resumed", func() { override(t, c, "sale", `{"paused": false}`) }, "1/s 0 3 false", "max_active rate"},
		{"one cleared", func() { must(t, c.Clear(t.Context(), catalog.Room, "sale", "rate")) }, "30/s 0 3 false", "max_active"},
		{"all cleared", func() { must(t, c.Clear(t.Context(), catalog.Room, "sale")) }, "30/s 20 3 false", ""},
	} {
		step.do()
		room := c.Current().Rooms["sale"]
		if got := fmt.Sprint(room.Rate, room.MaxActive, room.Burst, room.Paused); got != step.want || overridden(c, "sale") != step.keys {
			t.Fatalf("%s: %s with %q overridden, want %s with %q", step.name, got, overridden(c, "sale"), step.want, step.keys)
		}
	}
}

func TestARefusedOverrideChangesNothing(t *testing.T) {
	t.Parallel()
	c := publish(t, open(t, storetest.New(t)), shop)
	before := c.Current()
	err := c.Override(t.Context(), catalog.Room, "sale", []byte(`{"paused": true, "rate": "fast"}`))
	if mistakes, _ := errors.AsType[config.Mistakes](err); len(mistakes) != 1 || mistakes[0].Key != "rate" {
		t.Errorf("a bad rate: %v", err)
	}
	if err := c.Override(t.Context(), catalog.Limit, "sale", []byte(`{}`)); !errors.Is(err, catalog.ErrUnknown) {
		t.Errorf("an unknown limit: %v", err)
	}
	if c.Current() != before {
		t.Error("the snapshot changed")
	}
}

func TestALimitCannotBeChangedToNeedAKeyThatItsRoomLacks(t *testing.T) {
	t.Parallel()
	c := publish(t, open(t, storetest.New(t)), "{rooms: {sale: {rate: 1/s, guard: door}}, limits: {door: {rules: [{key: ip, rate: 1/s}]}}}")
	must(t, c.Override(t.Context(), catalog.Limit, "door", []byte(`{"rules": [{"key": "subject", "rate": "2/s"}]}`)))
	err := c.Override(t.Context(), catalog.Limit, "door", []byte(`{"rules": [{"key": "user", "rate": "2/s"}]}`))
	if err == nil || !strings.Contains(err.Error(), "room sale") || c.Current().Limits["door"].Rules[0].Key != "subject" {
		t.Fatalf("the change gave %v", err)
	}
}

func TestOnlyOverridesThatClashWithANewFileAreDropped(t *testing.T) {
	t.Parallel()
	for patch, want := range map[string]string{
		`{"paused": true, "guard": "sms"}`:                    "paused",
		`{"paused": true, "guard": "sms", "fair": "subject"}`: "paused",
		`{"guard": "sms"}`:                                    "",
	} {
		c := publish(t, open(t, storetest.New(t)), shop)
		override(t, c, "sale", patch)
		publish(t, c, "rooms: {sale: {rate: 20/s, lanes: {vip: 2}}}")
		if room := c.Current().Rooms["sale"]; overridden(c, "sale") != want || room.Guard != "" || room.Paused != (want != "") {
			t.Errorf("%s: %q stay overridden, want %q; the room is %+v", patch, overridden(c, "sale"), want, room)
		}
		events, err := c.Events(t.Context(), catalog.AuditLog)
		must(t, err)
		if !strings.Contains(events[1].Detail, "does not fit the new file") {
			t.Errorf("%s: the log has %+v", patch, events)
		}
	}
}

func TestARoomOutOfTheFileDrainsAndIsDropped(t *testing.T) {
	t.Parallel()
	c := publish(t, open(t, storetest.New(t)), shop)
	must(t, c.Reset(t.Context(), "orders"))
	must(t, c.Drop(t.Context(), "orders"))
	s := publish(t, c, "rooms: {sale: {rate: 20/s}}").Current()
	if s.Rooms["orders"] == nil || !s.Retired["orders"] || s.Retired["sale"] || s.Limits["sms"] == nil {
		t.Fatalf("the room and the limit that it spends should stay: %+v", s)
	}
	must(t, c.Drop(t.Context(), "orders"))
	if s := c.Current(); len(s.Rooms) != 1 || len(s.Retired) != 0 || len(s.Limits) != 0 {
		t.Fatalf("after the drop: %+v", s)
	}
	if s := publish(t, c, shop).Current(); s.Epochs["orders"] != 1 || s.Retired["orders"] {
		t.Fatalf("back in the file: %+v", s)
	}
}

func TestAdaptScalesWhatTheOperatorSet(t *testing.T) {
	t.Parallel()
	c := publish(t, open(t, storetest.New(t)), "rooms: {sale: {rate: 20/s, upstream: {url: 'http://127.0.0.1:1'}, adaptive: {min: 1/s}}}")
	adapt := func(factor float64) { must(t, c.Adapt(t.Context(), catalog.Room, "sale", factor, "slow")) }
	for _, step := range []struct {
		do   func()
		want string
	}{
		{func() { adapt(0.25) }, "5/s 20/s"},
		{func() { override(t, c, "sale", `{"rate": "40/s"}`) }, "10/s 40/s"},
		{func() { adapt(1) }, "40/s 40/s"},
		{func() { adapt(0.5) }, "20/s 40/s"},
		{func() { override(t, c, "sale", `{"adaptive": null}`) }, "40/s 40/s"},
	} {
		step.do()
		if got := fmt.Sprint(c.Current().Rooms["sale"].Rate, c.Current().BaseRooms["sale"].Rate); got != step.want {
			t.Fatalf("in force and set: %s, want %s", got, step.want)
		}
	}
	if c.Adapt(t.Context(), catalog.Room, "sale", 0, "") == nil {
		t.Error("a factor of zero was taken")
	}
	if events, _ := c.Events(t.Context(), catalog.AdaptiveLog); len(events) != 3 || events[0].Detail != "to 50% of the set rate: slow" {
		t.Errorf("the log has %+v", events)
	}
}

func TestConcurrentWritersLoseNothing(t *testing.T) {
	t.Parallel()
	s := storetest.New(t)
	publish(t, open(t, s), shop)
	var writers sync.WaitGroup
	for range 4 {
		c := open(t, s)
		var seen []int64
		c.OnChange(func(s *catalog.Snapshot) { seen = append(seen, s.Revision) })
		t.Cleanup(func() {
			if !slices.IsSorted(seen) || len(seen) < 20 {
				t.Errorf("revisions seen: %v", seen)
			}
		})
		for range 20 {
			writers.Go(func() {
				if err := c.Reset(t.Context(), "sale"); err != nil {
					t.Error(err)
				}
			})
		}
	}
	writers.Wait()
	c := open(t, s)
	if events, _ := c.Events(t.Context(), catalog.AuditLog); c.Current().Epochs["sale"] != 80 || len(events) != 81 {
		t.Errorf("80 resets gave epoch %d and %d events", c.Current().Epochs["sale"], len(events))
	}
}

func TestFrontEndsAreCounted(t *testing.T) {
	t.Parallel()
	s := storetest.New(t)
	await, _ := follow(t, open(t, s))
	follow(t, publish(t, open(t, s), shop))
	_, stop := follow(t, publish(t, open(t, s), shop))
	await(func(s *catalog.Snapshot) bool { return s.Nodes == 2 })
	stop()
	await(func(s *catalog.Snapshot) bool { return s.Nodes == 1 })
}

func TestTheAuditLogSaysWhoDidWhatAndIsBounded(t *testing.T) {
	t.Parallel()
	c := publish(t, open(t, storetest.New(t)), shop)
	for range 1010 {
		must(t, c.Record(t.Context(), catalog.Event{Action: "stock", Detail: strings.Repeat("x", 3000)}))
	}
	must(t, c.Override(catalog.WithActor(t.Context(), catalog.Actor{Name: "night shift"}), catalog.Room, "sale", []byte(`{"rate": "1/s", "paused": true}`)))
	events, err := c.Events(t.Context(), catalog.AuditLog)
	must(t, err)
	if len(events) != 1000 || len(events[1].Detail) != 2000 {
		t.Errorf("%d events, with details of %d bytes", len(events), len(events[1].Detail))
	}
	if got := events[0]; got.Actor != "night shift" || got.Detail != "paused the room, changed rate from 20/s to 1/s" || got.Time.IsZero() {
		t.Errorf("the newest is %+v", got)
	}
}
