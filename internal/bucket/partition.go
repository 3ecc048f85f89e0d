package bucket

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"admit/internal/store"
)

const (
	// defaultTimeout keeps the first check of an outage within half a second.
	defaultTimeout = 400 * time.Millisecond
	// replyTime is the part of that which is kept for the reply's way back.
	replyTime = 30 * time.Millisecond
	// senders is how many batches a partition may have under way.
	senders = 2
)

var (
	checkScript  = store.NewScript("check", Lua)
	adjustScript = store.NewScript("adjust", Lua)

	errDown = errors.New("no answer from Redis")
	errLate = errors.New("the call came too late by Redis's clock")
)

// partition is the way to the counters under one hash tag. It fails and recovers by itself,
// so on Cluster one lost shard leaves the others in use.
type partition struct {
	*Limiter
	prefix  string
	batcher *store.Batcher[*request, struct{}]
	senders chan *sender
	down    atomic.Bool
	debts   debts
	// shardClock sets deadlines, since one shard's clock may step without the others.
	shardClock store.Clock
}

func newPartition(l *Limiter, index int) *partition {
	n := &partition{Limiter: l, prefix: partitionPrefix(index), senders: make(chan *sender, senders)}
	n.batcher = store.NewBatcher(n.flush)
	for i := range senders {
		n.senders <- newSender(n.prefix, l.id, i)
	}
	return n
}

// flush fills in the requests that Redis answers. The others are left to be decided without it.
func (n *partition) flush(ctx context.Context, batch []*request) ([]struct{}, error) {
	if n.down.Load() {
		return nil, errDown
	}
	if err := n.send(ctx, batch); err != nil && n.down.CompareAndSwap(false, true) {
		n.log.Warn("limits are deciding without Redis", "keys", n.prefix, "error", err)
		n.warnNeighbours(ctx)
	}
	return make([]struct{}, len(batch)), nil
}

// warnNeighbours takes down the other partitions on n's shard, so that each need not wait to find out.
func (n *partition) warnNeighbours(ctx context.Context) {
	cluster, sharded := n.store.Client.(*redis.ClusterClient)
	if !sharded {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), replyTime)
	defer cancel()
	lost, err := cluster.MasterForKey(ctx, n.prefix)
	for _, other := range n.partitions {
		if master, _ := cluster.MasterForKey(ctx, other.prefix); err == nil && master == lost {
			other.down.Store(true)
		}
	}
}

func (n *partition) send(ctx context.Context, batch []*request) error {
	s := <-n.senders
	defer func() { n.senders <- s }()
	for len(batch) > 0 {
		answered, err := n.sendOnce(ctx, s, batch)
		if err != nil {
			return err
		}
		batch = batch[answered:]
	}
	return nil
}

// sendOnce returns how many requests were answered: all, unless that would have held Redis for too long.
func (n *partition) sendOnce(ctx context.Context, s *sender, batch []*request) (int, error) {
	numbers, ran, err := n.run(ctx, checkScript, func(now, deadline time.Time) ([]string, []byte) {
		return s.encode(batch, now, deadline)
	}, s.numbers[:0])
	if err != nil {
		return 0, err
	}
	s.numbers = numbers
	answered := 0
	for ; len(numbers) > 0; answered++ {
		r := batch[answered]
		for i := range r.slots {
			r.slots[i].reading, numbers = reading{numbers[0], numbers[1], numbers[2]}, numbers[3:]
		}
		r.answered, r.scriptTime = true, ran
	}
	return answered, nil
}

// run runs a script that answers with Redis's time and some numbers, which it appends to into.
// No numbers mean that nothing was done, because this process had Redis's time wrong: it tries again.
func (n *partition) run(ctx context.Context, script *store.Script, encode func(now, deadline time.Time) ([]string, []byte), into []float64) ([]float64, scriptTime, error) {
	end := time.Now().Add(n.timeout)
	ctx, cancel := context.WithDeadline(ctx, end)
	defer cancel()
	for range 2 {
		now := n.shardClock.At(n.clock.local())
		keys, message := encode(now, now.Add(time.Until(end)-replyTime))
		args := []any{message}
		if n.clock.test != nil {
			args = append(args, millis(n.clock.test().Add(time.Duration(n.clock.step.Load()))))
		}
		asked := n.clock.local()
		reply, err := n.store.Run(ctx, script, keys, args...).Text()
		if err != nil {
			return nil, scriptTime{}, err
		}
		numbers, ran, err := decodeReply(reply, into)
		if err != nil {
			return nil, scriptTime{}, err
		}
		read, answered := fromMillis(ran.at), n.clock.local()
		n.clock.Observe(read, asked, answered)
		n.shardClock.Observe(read, asked, answered)
		if len(numbers) > 0 {
			return numbers, ran, nil
		}
	}
	return nil, scriptTime{}, errLate
}
