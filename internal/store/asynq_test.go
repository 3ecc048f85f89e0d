package store_test

import (
	"strings"
	"testing"

	"github.com/hibiken/asynq"

	"admit/internal/store"
	"admit/internal/store/storetest"
)

func TestOnAClusterATaskCanWaitForAReplica(t *testing.T) {
	t.Parallel()
	const key = "admit:{q}"
	cluster := storetest.StartCluster(t)
	s := cluster.Open(t)
	tasks := asynq.NewClientFromRedisClient(s.Asynq())
	enqueue := func() error {
		_, err := tasks.EnqueueContext(s.Replicated(t.Context(), key), asynq.NewTask("t", nil), asynq.Queue("q"))
		return err
	}
	master := cluster.Master(key)
	storetest.Await(t, "a task to wait for a replica", func() bool {
		return enqueue() == nil && strings.Contains(master.Client.Info(t.Context(), "commandstats").Val(), "cmdstat_wait:")
	})
	for _, node := range cluster.Nodes {
		if node.Client.InfoMap(t.Context(), "replication").Item("Replication", "master_port") == master.Port {
			node.Freeze()
		}
	}
	storetest.Await(t, "a task that no replica has to be refused", func() bool {
		err := enqueue()
		return err != nil && strings.Contains(err.Error(), store.ErrNotReplicated.Error())
	})
}
