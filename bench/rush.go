package main

import (
	"fmt"
	"net/http"
	"time"
)

// rushRows show whether a room keeps its rate while joins take all the CPU that they can get.
func rushRows() []row {
	keepsRate := map[metric]goal{shareOfRate: atLeast(99)}
	return []row{
		{name: "rush/visitors", subject: visitorRush(600), goals: keepsRate},
		{name: "rush/jobs", subject: jobRush(600), goals: keepsRate},
		{name: "rush/jobs-fast", subject: jobRush(3000), goals: keepsRate},
	}
}

func endless(perSecond int) string {
	return fmt.Sprintf("rate: %d/s, max_waiting: 100000000", perSecond)
}

func visitorRush(perSecond int) side {
	return func(t *trial) {
		s := admit(roomWith(endless(perSecond)))(t)
		t.fill(s, warmUp, visitorJoin)
		before, began := t.roomCounts(s).Active, time.Now()
		joined := t.load(s.addr, nil, []string{visitorJoin}, http.StatusAccepted)
		admitted := work{count: t.roomCounts(s).Active - before, took: time.Since(began)}
		t.record(shareOfRate, 100*admitted.perSecond()/float64(perSecond))
		t.record(joinRate, joined.perSecond())
	}
}

func jobRush(perSecond int) side {
	return func(t *trial) {
		upstream := t.startUpstream()
		s := admit(roomWith(endless(perSecond) + ", max_bytes: 100GB, upstream: {url: " + upstream.url + "}"))(t)
		t.fill(s, warmUp, jobJoin(100))
		before := len(upstream.seen())
		joined := t.load(s.addr, nil, []string{jobJoin(100)}, http.StatusAccepted)
		a := arrivals{times: upstream.seen()[before:]}
		t.record(shareOfRate, 100*a.perSecond()/float64(perSecond))
		t.record(busiest, float64(a.mostWithin(100*time.Millisecond)))
		t.record(joinRate, joined.perSecond())
	}
}
