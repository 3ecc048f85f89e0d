package queue

import (
	"context"

	"admit/client"
)

// smallestCrowd is the batch from which a script of its own pays.
const smallestCrowd = 8

// crowdCall is a batch of joins, as lua/crowd.lua takes it.
type crowdCall struct {
	IDs []rawID `msgpack:"ids"`
	// More is empty if all are plain visitors. Bytes and NotAfter cover all the jobs.
	More     []*extras `msgpack:"more"`
	Bytes    int       `msgpack:"bytes"`
	NotAfter int64     `msgpack:"not_after"`
}

// joinAll stores a batch of joins. A crowd that only lengthens the line takes a shorter way.
func (r *Room) joinAll(ctx context.Context, calls []joinCall) ([]view, error) {
	if len(calls) >= smallestCrowd && r.lined.Load() {
		if views, err := r.joinCrowd(ctx, calls); views != nil || err != nil {
			return views, err
		}
	}
	views, err := runBatch[joinCall, view](ctx, r, joinScript, calls)
	if err == nil {
		settings, last := r.Settings(), &views[len(views)-1]
		even := settings.Lanes == nil && settings.Fair == "" && last.Reason != client.ReasonQuota
		r.lined.Store(last.State == client.Waiting && (even || last.Reason == client.ReasonEarly))
	}
	return views, err
}

// crowdOf reports whether the calls are alike enough: of cost 1, willing to wait, and all jobs or all visitors.
func crowdOf(calls []joinCall) (crowd crowdCall, alike bool) {
	crowd.IDs, crowd.NotAfter = make([]rawID, len(calls)), calls[0].NotAfter
	for i, call := range calls {
		if call.Nonce != "" || (call.NotAfter == 0) != (crowd.NotAfter == 0) {
			return crowd, false
		}
		crowd.IDs[i], crowd.NotAfter = call.ID, min(crowd.NotAfter, call.NotAfter)
		if call.More == nil {
			continue
		}
		if call.More.Cost > 0 || call.More.Fleeting {
			return crowd, false
		}
		if crowd.More == nil {
			crowd.More = make([]*extras, len(calls))
		}
		crowd.More[i], crowd.Bytes = call.More, crowd.Bytes+call.More.Bytes
	}
	return crowd, true
}

// joinCrowd returns no views if it has left the batch alone.
func (r *Room) joinCrowd(ctx context.Context, calls []joinCall) ([]view, error) {
	crowd, alike := crowdOf(calls)
	if !alike {
		return nil, nil
	}
	ends, err := runOne[struct {
		First view `msgpack:"first"`
		Last  view `msgpack:"last"`
	}](ctx, r, crowdScript, &crowd)
	if err != nil || ends.First.State == "" {
		return nil, err
	}
	first, last := &ends.First, &ends.Last
	views, waits := make([]view, len(calls)), make([]millis, len(calls))
	for i := range views {
		between := func(from, to millis) millis { return from + (to-from)*millis(i)/millis(len(calls)-1) }
		v := &views[i]
		*v = *first
		if first.Position > 0 {
			v.Position += i
		}
		if more := calls[i].More; more != nil {
			v.Job, v.Task = more.Job, more.Task
		}
		v.Low, v.High, v.Poll = between(first.Low, last.Low), between(first.High, last.High), between(first.Poll, last.Poll)
		if first.Wait != nil {
			waits[i] = between(*first.Wait, *last.Wait)
			v.Wait = &waits[i]
		}
	}
	return views, nil
}
