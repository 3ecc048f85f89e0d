package store

import (
	"strings"
	"testing"
	"time"
)

func TestVetWantsRedis7(t *testing.T) {
	for version, accepted := range map[string]bool{"6.2.14": false, "": false, "7.0.0": true, "10.0.1": true} {
		if err := (info{"redis_version": version}).vet(); (err == nil) != accepted || err != nil && !strings.Contains(err.Error(), "7.0 or later") {
			t.Errorf("%q: %v", version, err)
		}
	}
}

func TestWhenAReplicaIsRequired(t *testing.T) {
	const live, syncing, silent = "state=online,offset=9,lag=1", "state=wait_bgsave,offset=0,lag=0", "state=online,offset=9,lag=2"
	guard, now := &replicaGuard{}, time.Now()
	for _, step := range []struct {
		name             string
		advance          time.Duration
		history, replica string
		required         bool
	}{
		{"alone", 0, "a", "", false},
		{"a replica is syncing", 0, "a", syncing, false},
		{"it is in step", 0, "a", live, true},
		{"the master thaws without it", time.Hour, "a", "", true},
		{"it returns", time.Second, "a", live, true},
		{"it falls silent", time.Second, "a", silent, true},
		{"just within the grace", replicaGrace - 1, "a", silent, true},
		{"past the grace", 1, "a", silent, false},
		{"in step again", 0, "a", live, true},
		{"it has been promoted, and is alone", 0, "b", "", false},
	} {
		now = now.Add(step.advance)
		guard.observe(info{"master_replid": step.history, "connected_slaves": "1", "slave0": step.replica}, now)
		if guard.required.Load() != step.required {
			t.Fatalf("%s: required = %v", step.name, !step.required)
		}
	}
}
