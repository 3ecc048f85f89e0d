package catalog_test

import (
	"bytes"
	"testing"

	"admit/internal/catalog"
	"admit/internal/store/storetest"
)

func TestALostCatalogIsPutBack(t *testing.T) {
	t.Parallel()
	s := storetest.New(t)
	c := publish(t, open(t, s), shop)
	override(t, c, "sale", `{"paused": true}`)
	must(t, c.Reset(t.Context(), "sale"))
	before := c.Current()
	await, _ := follow(t, c)

	must(t, s.Client.FlushAll(t.Context()).Err())
	await(func(s *catalog.Snapshot) bool { return s.Revision > before.Revision })
	got := open(t, s).Current()
	if !bytes.Equal(got.Secret, before.Secret) || !got.Rooms["sale"].Paused || got.Epochs["sale"] != 1 {
		t.Errorf("a new process reads %+v", got)
	}
}

func TestWhileRedisIsDownTheLastSettingsStand(t *testing.T) {
	t.Parallel()
	server := storetest.Start(t)
	c := publish(t, open(t, server.Open(t)), shop)
	server.Kill()
	if c.Override(t.Context(), catalog.Room, "sale", []byte(`{"paused": true}`)) == nil || c.Current().Rooms["sale"].Paused {
		t.Error("a change that could not be stored was taken")
	}
}

func TestAFullRedisStillTakesTheOperatorsChanges(t *testing.T) {
	t.Parallel()
	server := storetest.Start(t)
	c := publish(t, open(t, server.Open(t)), shop)
	must(t, server.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	override(t, c, "sale", `{"closed": true}`)
	must(t, c.Reset(t.Context(), "sale"))
	must(t, c.Record(t.Context(), catalog.Event{Action: "stock"}))
	publish(t, c, shop)
	if events, err := c.Events(t.Context(), catalog.AuditLog); len(events) != 4 {
		t.Errorf("the log has %+v: %v", events, err)
	}
}
