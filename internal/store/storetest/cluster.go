package storetest

import (
	"context"
	"slices"
	"strings"
	"testing"

	"admit/internal/store"
)

const (
	shards = 3
	slots  = 16384
)

// Cluster is a Redis Cluster of three masters, each with one replica.
type Cluster struct {
	URL   string
	Nodes []*Server

	t testing.TB
}

// StartCluster runs a Cluster, and waits until it is whole. extraArgs go to each node.
func StartCluster(t testing.TB, extraArgs ...string) *Cluster {
	t.Helper()
	c := &Cluster{t: t}
	var addrs, buses []string
	for i := range 2 * shards {
		buses = append(buses, FreePort(t))
		node := Start(t, append([]string{
			"--cluster-enabled", "yes", "--cluster-port", buses[i], "--cluster-node-timeout", "2000",
			"--cluster-replica-validity-factor", "0", "--cluster-require-full-coverage", "no",
			"--cluster-allow-replica-migration", "no", "--repl-ping-replica-period", "1",
		}, extraArgs...)...)
		node.do("cluster", "set-config-epoch", i+1)
		if i < shards {
			node.do("cluster", "addslotsrange", i*slots/shards, (i+1)*slots/shards-1)
		}
		for j, other := range c.Nodes {
			node.do("cluster", "meet", host, other.Port, buses[j])
		}
		c.Nodes, addrs = append(c.Nodes, node), append(addrs, node.Addr)
	}
	for i, replica := range c.Nodes[shards:] {
		Await(t, "a replica to know its master", func() bool {
			return replica.Client.ClusterReplicate(context.Background(), c.Nodes[i].id()).Err() == nil
		})
	}
	c.URL = "redis://" + addrs[0] + "?addr=" + strings.Join(addrs[1:], "&addr=")
	c.Heal()
	return c
}

// Open returns a Store on the Cluster, closed when the test ends.
func (c *Cluster) Open(t testing.TB) *store.Store {
	t.Helper()
	return open(t, c.URL)
}

// Master returns the running node that claims key's slot, and waits for one if there is none.
func (c *Cluster) Master(key string) *Server {
	c.t.Helper()
	var found int
	Await(c.t, "a master for "+key, func() bool {
		found = slices.IndexFunc(c.Nodes, func(node *Server) bool { return node.owns(key) })
		return found >= 0
	})
	return c.Nodes[found]
}

// Failover kills key's master, and waits until its replica has taken over. Heal before the next one.
func (c *Cluster) Failover(key string) {
	c.t.Helper()
	c.Master(key).Kill()
	c.Master(key)
}

// Heal restarts killed nodes, and waits until every node sees three masters with a replica in step.
func (c *Cluster) Heal() {
	c.t.Helper()
	for _, node := range c.Nodes {
		if node.process == nil {
			node.Restart()
		}
	}
	Await(c.t, "the cluster to be whole", func() bool {
		replicas := 0
		for _, node := range c.Nodes {
			view := node.Client.ClusterNodes(context.Background()).Val()
			if !strings.Contains(node.Client.ClusterInfo(context.Background()).Val(), "cluster_state:ok") ||
				strings.Count(view, "slave") != shards || strings.Contains(view, "fail") {
				return false
			}
			if node.inStep() {
				replicas++
			}
		}
		return replicas == shards
	})
}

// MoveSlot migrates key's slot to another master, as redis-cli --cluster reshard does.
// Each function in midway is called when the keys have moved and the slot has not.
func (c *Cluster) MoveSlot(key string, midway ...func(to *Server)) {
	c.t.Helper()
	from := c.Master(key)
	others := slices.DeleteFunc(slices.Clone(c.Nodes), func(node *Server) bool {
		return node == from || node.info("Replication", "role") != "master"
	})
	to, slot := others[0], from.do("cluster", "keyslot", key).Val()
	to.do("cluster", "setslot", slot, "importing", from.id())
	from.do("cluster", "setslot", slot, "migrating", to.id())
	for {
		keys, _ := from.do("cluster", "getkeysinslot", slot, 100).Slice()
		if len(keys) == 0 {
			break
		}
		from.do(append([]any{"migrate", host, to.Port, "", 0, waitLimit.Milliseconds(), "replace", "keys"}, keys...)...)
	}
	for _, call := range midway {
		call(to)
	}
	for _, node := range append(others, from) {
		node.do("cluster", "setslot", slot, "node", to.id())
	}
}

func (s *Server) id() string {
	id, _ := s.do("cluster", "myid").Text()
	return id
}

func (s *Server) owns(key string) bool {
	return s.process != nil && s.Client.Exists(context.Background(), key).Err() == nil
}
