package tasks

// queuesKey is asynq's list of its queues.
const queuesKey = "asynq:queues"

// keys are asynq's names for a queue's keys. A task is a hash, and its id is in the list or the set
// that is named for its state.
type keys struct {
	prefix string
	// These two are lists, and the rest are sorted sets.
	pending, active string
	// lease has when each active task counts as abandoned, in Unix seconds.
	lease                      string
	scheduled, retry, archived string
}

func keysOf(queue string) keys {
	prefix := "asynq:{" + queue + "}:"
	return keys{prefix, prefix + "pending", prefix + "active", prefix + "lease", prefix + "scheduled", prefix + "retry", prefix + "archived"}
}

func (k keys) task(id string) string { return k.prefix + "t:" + id }

// forScripts is in the order in which lua/queue.lua names them.
func (k keys) forScripts() []string {
	return []string{k.pending, k.active, k.lease, k.retry, k.scheduled}
}
