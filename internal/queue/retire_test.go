package queue

import (
	"log/slog"
	"strconv"
	"testing"
	"time"

	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/store/storetest"
)

func TestAFrontEndThatHasNotHeardOfARoomsEndTakesNoJoin(t *testing.T) {
	b := newBench(t, "rate: 1/s"+upstream)
	behind, err := catalog.Open(ctx, b.store)
	b.check(err)
	stale := &bench{t: t}
	stale.Room, err = New(b.store, behind, nil, slog.New(slog.DiscardHandler)).Room("r")
	b.check(err)

	b.check(b.catalog.Publish(ctx, &config.Config{}))
	if !b.tick().Drained {
		t.Fatal("the room is not drained")
	}
	stale.refused(Join{}, Closed)
	b.check(b.Vacate(ctx))
	stale.refused(Join{}, Closed)
	if keys := b.keys("*room.r*"); len(keys) != 1 || b.store.Client.TTL(ctx, keys[0]).Val() <= 0 {
		t.Errorf("the room leaves %v", keys)
	}
	b.set("rate: 1/s" + upstream)
	b.join(Join{})
	if ttl := b.store.Client.TTL(ctx, b.key("settings")).Val(); ttl > 0 {
		t.Errorf("the settings of a room that is back expire in %v", ttl)
	}
}

func TestAResetsRequestsAreDeletedInAnyStateAndWithoutMEMORY(t *testing.T) {
	t.Parallel()
	b := benchOn(t, storetest.Start(t, "--rename-command", "MEMORY", "").Open(t), "rate: 1/s, burst: 3"+upstream)
	b.crowd(600, Join{})
	b.check(b.catalog.Reset(ctx, "r"))
	b.advance(orphanAge + time.Second)
	b.expectSweeps(&Sweeper{Room: b.Room}, 0)
}

func TestARoomWhoseNextTurnIsFarOffSleeps(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{
		"jobs": upstream, "fair": ", fair: subject" + upstream, "paused": ", paused: true" + upstream,
		"visitors": ", absent_after: 1h, claim_within: 1h",
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, "rate: 1/h, max_wait: 90d"+settings)
			if first := b.join(Join{}); first.Job && first.Position == 0 {
				b.attempt(first, Outcome{})
			}
			b.crowd(500, Join{})
			b.run(10 * time.Second)
			b.check(b.store.Client.ConfigResetStat(ctx).Err())
			b.run(10 * time.Minute)
			stats := b.store.Client.InfoMap(ctx, "stats").Item("Stats", "total_commands_processed")
			if commands, _ := strconv.Atoi(stats); commands == 0 || commands > 600 {
				t.Errorf("%d commands in 600 s", commands)
			}
		})
	}
}
