package storetest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"admit/internal/store"
)

const masterName = "admit"

// Sentinel is a master and its replica, watched by three sentinels.
type Sentinel struct {
	URL              string
	Nodes, Sentinels []*Server

	t testing.TB
}

// StartSentinel runs the five servers, and waits until a failover is possible. extraArgs go to the two nodes.
func StartSentinel(t testing.TB, extraArgs ...string) *Sentinel {
	t.Helper()
	extraArgs = append([]string{"--repl-ping-replica-period", "1"}, extraArgs...)
	master := Start(t, extraArgs...)
	replica := Start(t, append(extraArgs, "--replicaof", host, master.Port)...)
	Await(t, "the replica to follow", replica.inStep)

	g := &Sentinel{Nodes: []*Server{master, replica}, t: t}
	var addrs []string
	for range 3 {
		sentinel := newServer(t)
		config := fmt.Sprintf("port %[1]s\nsentinel monitor %[2]s %[3]s %[4]s 2\n"+
			"sentinel down-after-milliseconds %[2]s 2000\nsentinel failover-timeout %[2]s 3000\n",
			sentinel.Port, masterName, host, master.Port)
		path := filepath.Join(sentinel.dir, "sentinel.conf")
		if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		sentinel.start(path, "--sentinel")
		g.Sentinels, addrs = append(g.Sentinels, sentinel), append(addrs, sentinel.Addr)
	}
	g.URL = "redis://" + addrs[0] + "?master_name=" + masterName + "&addr=" + strings.Join(addrs[1:], "&addr=")
	g.Heal()
	return g
}

// Open returns a Store on the group's master, closed when the test ends.
func (g *Sentinel) Open(t testing.TB) *store.Store {
	t.Helper()
	return open(t, g.URL)
}

// Master returns the running node that the first sentinel names, and waits for one if there is none.
func (g *Sentinel) Master() *Server {
	g.t.Helper()
	var found int
	Await(g.t, "a master", func() bool {
		addr, _ := g.Sentinels[0].do("sentinel", "get-master-addr-by-name", masterName).StringSlice()
		found = slices.IndexFunc(g.Nodes, func(node *Server) bool { return node.process != nil && node.Port == addr[1] })
		return found >= 0
	})
	return g.Nodes[found]
}

// Failover kills the master, and waits until the replica has taken over. Heal before the next one.
func (g *Sentinel) Failover() {
	g.t.Helper()
	g.Master().Kill()
	g.Master()
}

// Heal restarts a killed node as the replica, and waits until a failover is possible again.
func (g *Sentinel) Heal() {
	g.t.Helper()
	master := g.Master()
	for _, node := range g.Nodes {
		if node.process == nil {
			node.args = append(node.args, "--replicaof", host, master.Port) // the last one counts
			node.Restart()
		}
		if node != master {
			Await(g.t, "the replica to follow", node.inStep)
		}
	}
	for _, sentinel := range g.Sentinels {
		Await(g.t, "a sentinel to know the group", func() bool {
			replicas := fmt.Sprint(sentinel.Client.Do(context.Background(), "sentinel", "replicas", masterName).Val())
			return strings.HasSuffix(sentinel.info("Sentinel", "master0"), master.Addr+",slaves=1,sentinels=3") &&
				strings.Contains(replicas, " flags slave ") && strings.Contains(replicas, " master-link-status ok ")
		})
	}
}
