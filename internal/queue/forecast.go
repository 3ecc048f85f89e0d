package queue

import (
	"cmp"
	"context"

	"admit/internal/estimate"
)

// forecastLife is how long a summary is used to clear newcomers.
const forecastLife millis = 2000

// unjudged is the script's answer to a newcomer whom the forecast does not clear.
const unjudged Cause = "unjudged"

// forecast tells lua/join.lua that the wait is short enough up to a position, while the room's stamp stands.
type forecast struct {
	Stamp int64 `msgpack:"stamp"`
	UpTo  int   `msgpack:"up_to"`
	// Steps has each lane's wait for one place, from which the script notes what a ticket was promised.
	Steps map[string]float64 `msgpack:"steps"`
}

// verdict is the judgement of one newcomer's wait.
type verdict struct {
	Wait       float64 `msgpack:"wait"`
	Refused    Cause   `msgpack:"refused"`
	RetryAfter millis  `msgpack:"retry_after"`
}

// joinAll stores a batch of joins. Only Go can tell whether a wait is too long, so the newcomers that
// the last summary does not clear are judged by where they would stand, and take a second trip.
func (r *Room) joinAll(ctx context.Context, calls []joinCall) ([]view, error) {
	views, err := joinScript.run(ctx, r, calls, pack(r.forecast(calls)))
	if err != nil {
		return nil, err
	}
	var judged []joinCall
	var indexes []int
	var before newcomers
	own := map[string]newcomers{}
	for i := range views {
		if views[i].Refused == unjudged {
			call := calls[i]
			call.Verdict = before.judge(views[i].Ticket, own)
			judged, indexes = append(judged, call), append(indexes, i)
		}
	}
	if len(judged) == 0 {
		return views, nil
	}
	answers, err := joinScript.run(ctx, r, judged, pack(forecast{}))
	if err != nil {
		return nil, err
	}
	for n, i := range indexes {
		views[i] = answers[n]
	}
	return views, nil
}

// newcomers are tickets that are about to join.
type newcomers struct {
	count int
	work  float64
}

func (n newcomers) and(cost int) newcomers {
	return newcomers{n.count + 1, n.work + float64(max(1, cost))}
}

// added returns the room as it will be once they have joined.
func (n newcomers) added(s *summary) estimate.Room {
	room := s.room
	room.Waiting, room.Line, room.Work = room.Waiting+n.count, room.Line+n.count, room.Work+n.work
	return room
}

// judge decides on a ticket that goes behind n, and adds it to them if it may wait. Under per_subject it goes only
// behind those of its own subject.
func (n *newcomers) judge(v *view, bySubject map[string]newcomers) *verdict {
	room, own := n.and(v.Cost).added(v.summary), bySubject[v.Subject]
	if v.Own != nil {
		room.Line, v.Position, v.Own.Work = v.summary.Line, v.Position+own.count, v.Own.Work+own.work
	} else {
		v.Position, v.Score = v.Position+n.count, v.Score+n.work/laneWeight(&room, v.Lane)
	}
	o := v.outlook(&room)
	if v.isTooLate(o) {
		return &verdict{Refused: Wait}
	}
	if over := millis(o.Likely) - toMillis(v.summary.generation.settings.MaxWait.Std()); over > 0 {
		return &verdict{Refused: MaxWait, RetryAfter: over}
	}
	*n, bySubject[v.Subject] = n.and(v.Cost), own.and(v.Cost)
	return &verdict{Wait: o.Likely}
}

func laneWeight(room *estimate.Room, lane string) float64 {
	return cmp.Or(room.Lanes[cmp.Or(lane, "default")].Weight, 1)
}

// forecast clears a batch if all its waits will be short enough. It reaches twice as far back if it can,
// since other processes add to the line too.
func (r *Room) forecast(calls []joinCall) (f forecast) {
	s := r.latest.Load()
	if s == nil || s.Halt.Unknowable != "" || s.room.PerSubject != nil || fromTime(r.Now())-s.now > forecastLife {
		return f
	}
	var batch newcomers
	limit := toMillis(r.Settings().MaxWait.Std())
	for _, call := range calls {
		batch, limit = batch.and(cmp.Or(call.More, &extras{}).Cost), min(limit, cmp.Or(call.MaxWait, limit))
	}
	f.Stamp, f.Steps = s.Stamp, map[string]float64{}
	for _, n := range []newcomers{batch, {2*batch.count + s.Line, 2*batch.work + s.Work}} {
		room, place := n.added(s), s.last()
		place.Position += n.count
		for _, lane := range s.generation.lanes {
			place.Lane, place.Score = cmp.Or(lane, "default"), s.Tail+n.work
			if own, ok := room.Lanes[place.Lane]; ok {
				place.Score = max(own.Last, s.VirtualTime) + n.work/own.Weight
			}
			wait, _ := room.Wait(place)
			if millis(wait.Likely) > limit {
				return f
			}
			if n == batch {
				f.Steps[place.Lane] = wait.Likely / float64(place.Position)
			}
		}
		f.UpTo = place.Position
	}
	return f
}
