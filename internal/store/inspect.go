package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"
)

// defaultMaxClients is what Redis allows unless its open-file limit is too low.
const defaultMaxClients = 10000

// Finding is one fact about the Redis in use. A warning's text includes the remedy.
type Finding struct {
	Topic, Text string
	Warning     bool
}

// Inspect reports on each master's version, persistence, memory, replicas and open-file limit.
func (s *Store) Inspect(ctx context.Context) ([]Finding, error) {
	var mu sync.Mutex
	masters := map[string][]Finding{}
	err := s.eachMaster(ctx, "default", func(master *redis.Client, about info) error {
		// INFO does not tell this one, and where CONFIG is refused it stays unknown.
		fsync := master.ConfigGet(ctx, "appendfsync").Val()["appendfsync"]
		mu.Lock()
		defer mu.Unlock()
		masters[master.Options().Addr] = []Finding{
			about.version(), about.persistence(fsync), about.memory(), about.replication(), about.openFiles(),
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("inspect Redis: %w", err)
	}
	var findings []Finding
	for _, addr := range slices.Sorted(maps.Keys(masters)) {
		for _, finding := range masters[addr] {
			if len(masters) > 1 {
				finding.Text = addr + ": " + finding.Text
			}
			findings = append(findings, finding)
		}
	}
	return findings, nil
}

func (i info) version() Finding {
	if version := i["valkey_version"]; version != "" {
		return Finding{"version", "Valkey " + version, false}
	}
	return Finding{"version", "Redis " + i["redis_version"], false}
}

func (i info) persistence(fsync string) Finding {
	const topic = "persistence"
	switch {
	case i["aof_enabled"] != "1":
		return Finding{topic, "no append-only file, so a restart loses tickets; set `appendonly yes` and `appendfsync always`", true}
	case i["aof_last_write_status"] == "err":
		return Finding{topic, "the append-only file cannot be written; check the disk", true}
	case fsync == "always":
		return Finding{topic, "append-only file, synced before each reply", false}
	default:
		return Finding{topic, fmt.Sprintf("append-only file, but appendfsync is %s, so a power cut can lose "+
			"the newest tickets; set `appendfsync always`", cmp.Or(fsync, "unknown (CONFIG is refused)")), true}
	}
}

func (i info) memory() Finding {
	const topic = "memory"
	limit := i.number("maxmemory")
	switch {
	case i["maxmemory_policy"] == "":
		return Finding{topic, "the eviction policy is not reported; make sure that maxmemory-policy is noeviction", true}
	case limit == 0:
		return Finding{topic, fmt.Sprintf("%s used, no maxmemory, %s", i["used_memory_human"], i["maxmemory_policy"]), false}
	}
	text := fmt.Sprintf("%s used of %s, %s", i["used_memory_human"], i["maxmemory_human"], i["maxmemory_policy"])
	if i.number("used_memory") > limit/10*8 {
		return Finding{topic, text + "; joins are refused once it is full, so raise maxmemory", true}
	}
	return Finding{topic, text, false}
}

func (i info) replication() Finding {
	if live := i.liveReplicas(); live > 0 {
		return Finding{"replicas", fmt.Sprintf("%d in step; a join waits until one has it", live), false}
	}
	return Finding{"replicas", "none in step; tickets are on this server alone", false}
}

func (i info) openFiles() Finding {
	const topic = "open files"
	if i["maxclients"] == "" {
		return Finding{topic, "the limit on clients is not reported", false}
	}
	text := fmt.Sprintf("%s clients of at most %s", i["connected_clients"], i["maxclients"])
	if limit := i.number("maxclients"); limit < defaultMaxClients || i.number("connected_clients") > limit/10*8 {
		return Finding{topic, text + "; raise maxclients, and the server's open-file limit (ulimit -n) to 32 above it", true}
	}
	return Finding{topic, text, false}
}
