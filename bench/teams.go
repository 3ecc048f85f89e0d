package main

import (
	"fmt"
	"net/http"
	"time"
)

// teamRows show what a pace or a budget for each subject costs: the same jobs join and drain with it and without.
func teamRows() []row {
	const against = "admit without it"
	return []row{
		{name: "teams/per-subject", against: against, subject: teams("per_subject: {rate: 1000/s}, "), baseline: teams("")},
		{name: "teams/spend", against: against, subject: teams("fair: subject, spend: tokens, "), baseline: teams("")},
	}
}

func teams(settings string) side {
	const subjects, tokens = 500, "limits: {tokens: {rules: [{key: subject, rate: 100000000/h}]}}\n"
	joins := make([]string, subjects)
	for i := range joins {
		joins[i] = joinWith(fmt.Sprintf(`{"subject": %q, "request": {"path": "/orders"}}`, user(i)))
	}
	return func(t *trial) {
		upstream, jobs := t.startUpstream(), backlog*t.seconds
		s := admit(roomWith(fmt.Sprintf("%srate: %d/s, paused: true, upstream: {url: %s}", settings, outOfReach, upstream.url)) + tokens)(t)
		began := time.Now()
		t.sendAll(s.addr, jobs, joins, expect(http.StatusAccepted))
		t.record(joinRate, float64(jobs)/time.Since(began).Seconds())
		t.recordDrain(t.watch(upstream, s.redis, jobs, func() { t.changeRoom(s, `{"paused": false}`) }))
	}
}
