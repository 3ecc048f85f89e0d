package queue

import (
	"context"
	"slices"

	"admit/client"
)

// smallestCrowd is the batch from which a script of its own pays.
const smallestCrowd = 8

// joinAll stores a batch of joins. A crowd of plain visitors behind a line takes a shorter way.
func (r *Room) joinAll(ctx context.Context, calls []joinCall) ([]view, error) {
	special := func(call joinCall) bool { return call.More != nil }
	if len(calls) >= smallestCrowd && r.lined.Load() && !slices.ContainsFunc(calls, special) {
		if views, err := r.joinCrowd(ctx, calls); views != nil || err != nil {
			return views, err
		}
	}
	views, err := runBatch[joinCall, view](ctx, r, joinScript, calls)
	if err == nil {
		settings, last := r.Settings(), &views[len(views)-1]
		r.lined.Store(last.State == client.Waiting && last.Position > 0 && settings.Lanes == nil && settings.Fair == "")
	}
	return views, err
}

// joinCrowd returns no views if the script has left the batch alone.
func (r *Room) joinCrowd(ctx context.Context, calls []joinCall) ([]view, error) {
	ids := make([]string, len(calls))
	for i, call := range calls {
		ids[i] = string(call.ID)
	}
	ends, err := runOne[struct {
		First view `msgpack:"first"`
		Last  view `msgpack:"last"`
	}](ctx, r, crowdScript, map[string]any{"ids": ids})
	if err != nil || ends.First.State == "" {
		return nil, err
	}
	first, last := &ends.First, &ends.Last
	views, waits := make([]view, len(calls)), make([]millis, len(calls))
	for i := range views {
		between := func(from, to millis) millis { return from + (to-from)*millis(i)/millis(len(calls)-1) }
		v := &views[i]
		*v = *first
		v.Position += i
		v.Low, v.High, v.Poll = between(first.Low, last.Low), between(first.High, last.High), between(first.Poll, last.Poll)
		if first.Wait != nil {
			waits[i] = between(*first.Wait, *last.Wait)
			v.Wait = &waits[i]
		}
	}
	return views, nil
}
