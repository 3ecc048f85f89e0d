package bucket

import (
	"cmp"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"admit/internal/config"
)

// clusterPartitions is how many hash tags the counters spread over on Redis Cluster. Elsewhere there is one.
const clusterPartitions = 16

// freedChannel carries the key of each counter that a refund or an operator has lowered.
const freedChannel = "admit:limits:freed"

// partitionPrefix begins each of a partition's keys. Redis goes by a key's first braces, so nothing after it
// can change the tag. The names are ones whose slots lie evenly apart.
func partitionPrefix(partition int) string { return "admit:{" + partitionTags[partition] + "}:" }

var partitionTags = [clusterPartitions]string{
	"l240", "l347", "l421", "l16", "l241", "l346", "l420", "l17", "l47", "l467", "l301", "l206", "l46", "l466", "l300", "l207",
}

func partitionOf(text string, partitions int) int {
	if partitions == 1 {
		return 0
	}
	return int(xxhash.Sum64String(text)>>33) % partitions
}

// counterStem names the i-th rule's counters; a key's id follows it.
//
// It holds only what gives a count its meaning, so that usage survives a new rate, burst or name, or
// a new order of rules. Rules that agree in all of that are told apart by name, or else by period.
func counterStem(name string, limit *config.Limit, i int) string {
	meaning := func(r *config.Rule) string {
		if r.IsQuota() {
			return r.Period() + ":" + r.Key
		}
		return kindOf(r) + ":" + r.Key
	}
	rule, mark := &limit.Rules[i], ""
	for j := range limit.Rules {
		// Trying out a shadow rule must not disturb the one in force.
		if other := &limit.Rules[j]; j != i && meaning(other) == meaning(rule) && (rule.Shadow || !other.Shadow) {
			if mark = "@" + rule.Period(); rule.Name != "" {
				mark = "=" + rule.Name
			}
		}
	}
	return name + ":" + meaning(rule) + mark + ":"
}

// kindOf returns the letter by which the scripts know a rule's algorithm.
func kindOf(r *config.Rule) string {
	return cmp.Or(map[config.Algorithm]string{
		config.TokenBucket: "b", config.LeakyBucket: "b",
		config.FixedWindow: "f", config.SlidingWindow: "w", config.SlidingLog: "l",
	}[r.Algorithm], "q")
}

// A limit's name cannot begin with "_", so these meet no counter.

func senderKey(prefix, process string, n int) string {
	return prefix + "_sent:" + process + "." + strconv.Itoa(n)
}

func clockKey(prefix string) string { return prefix + "_clock" }

func markerKey(prefix, id string) string { return prefix + "_done:" + id }

func tallierKey(process, limit string) string { return "admit:{meta}:tallier:" + process + ":" + limit }

func placementKey(limit string) string { return "admit:{meta}:limit:" + limit + ":spread" }

func totalsKey(limit string) string { return "admit:{meta}:limit:" + limit + ":totals" }

func slotKeys(limit string, slot int64) (counts, heaviest string) {
	stem := "admit:{meta}:limit:" + limit + ":" + strconv.FormatInt(slot, 10)
	return stem + ":counts", stem + ":heaviest"
}
