package bucket

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// maxSplitChecks bounds the goroutines of one batch.
const maxSplitChecks = 64

// Checked is what became of one call of a batch: a decision, or a *CallError.
type Checked struct {
	Decision
	Err error
}

// CheckAll is Check for many calls, which share their trips to Redis. They are decided in the given
// order, but for those whose counters lie on two shards of a Cluster. The error is ErrUnknownLimit.
func (l *Limiter) CheckAll(ctx context.Context, limit string, calls []Call) ([]Checked, error) {
	began := l.clock.local()
	p, err := l.plan(limit)
	if err != nil {
		return nil, err
	}
	checked, requests, byPartition := make([]Checked, len(calls)), make([]*request, len(calls)), make([][]int, len(l.partitions))
	var deciding errgroup.Group
	deciding.SetLimit(maxSplitChecks)
	for i, call := range calls {
		r, err := p.resolve(call)
		switch requests[i], checked[i].Err = r, err; {
		case err != nil:
		case l.isDecided(r, began):
			checked[i].Decision = r.decision()
		case r.twoPartitions:
			deciding.Go(func() error {
				checked[i].Decision = l.decideSplit(ctx, p, r, began)
				return nil
			})
		default:
			byPartition[r.partition] = append(byPartition[r.partition], i)
		}
	}
	for n, indexes := range byPartition {
		if len(indexes) == 0 {
			continue
		}
		deciding.Go(func() error {
			batch, sent := make([]*request, len(indexes)), []struct{}(nil)
			for at, i := range indexes {
				batch[at] = requests[i]
			}
			if partition := l.partitions[n]; !partition.down.Load() {
				sent, _ = partition.batcher.DoAll(context.WithoutCancel(ctx), batch) // the rest are decided without Redis
			}
			for at, i := range indexes {
				checked[i].Decision = l.conclude(p, batch[at], at < len(sent), began)
			}
			return nil
		})
	}
	_ = deciding.Wait() // none of them fails
	for i, r := range requests {
		if r != nil {
			l.record(p, r, calls[i], &checked[i].Decision, began)
		}
	}
	return checked, nil
}
