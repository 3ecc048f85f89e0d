package main

import (
	"fmt"
	"net/http"
	"strings"
)

const (
	roomPath   = "/v1/rooms/sale"
	noRefusals = "max_waiting: 100000000, max_wait: 87600h, expire_after: 87600h"
	// Nobody polls in most rows, and that must not make them absent.
	neverAbsent = "absent_after: 24h"
	// slowLine lets one in a minute and turns nobody away, so every ticket waits and has an estimate.
	slowLine     = "rate: 1/m, " + noRefusals
	slowVisitors = slowLine + ", " + neverAbsent

	manyTickets = 10_000
	byEnqueue   = "asynq.Enqueue"
)

var visitorJoin = joinWith("")

func roomWith(settings string) string { return "rooms: {sale: {" + settings + "}}\n" }

func joinWith(body string) string {
	return request(http.MethodPost, roomPath+"/tickets", body, withKey)
}

// jobJoin returns the join of a job whose body has the given size.
func jobJoin(size int) string {
	return joinWith(fmt.Sprintf(`{"request": {"method": "POST", "path": "/orders", "body": %q}}`, strings.Repeat("x", size)))
}

func slowJobs(t *trial) *server {
	return admit(roomWith(slowLine + ", max_bytes: 100GB, upstream: {url: " + t.startUpstream().url + "}"))(t)
}

func joinRows(o options) []row {
	visitors, theirs := admit(roomWith(slowVisitors)), plain("api")
	joinRow := func(name string, ours program, join string, goals map[metric]goal) row {
		return row{name: name, against: byEnqueue, subject: joins(ours, join), baseline: joins(theirs, join), goals: goals, alsoFar: true}
	}
	durable := func(r row) row {
		r.redis, r.alsoFar = durableRedis, false
		return r
	}
	repeated := func(start program, join string) side {
		return memory(start, 50_000, func() []string { return []string{join} })
	}
	jobGoals := map[metric]goal{rate: atLeastTimes(1)}
	hundredBytes := joinWith(fmt.Sprintf(`{"subject":"%086d"}`, 0))
	return []row{
		joinRow("join/api", visitors, visitorJoin, map[metric]goal{rate: atLeastTimes(1.6), redisCPU: atMostTimes(0.25)}),
		joinRow("job/100B", slowJobs, jobJoin(100), jobGoals),
		joinRow("job/16KB", slowJobs, jobJoin(16<<10), jobGoals),
		{
			name: "memory/visitor", against: "an asynq task of 100 B", once: true,
			subject: repeated(visitors, visitorJoin), baseline: repeated(theirs, hundredBytes),
			goals: map[metric]goal{redisBytes: atMostTimes(0.45)},
		},
		{
			name: "memory/visitor-bare", against: "an asynq task with no payload", once: true,
			subject: repeated(visitors, visitorJoin), baseline: repeated(theirs, visitorJoin),
		},
		{
			name: "memory/visitor-address", against: "(each from an address of their own)", once: true,
			subject: memory(publicRoom(""), o.crowd, func() []string { return publicJoins(o.crowd) }), goals: map[metric]goal{redisBytes: atMost(250)},
		},
		durable(joinRow("durable/join", visitors, visitorJoin, nil)),
		durable(joinRow("durable/job", slowJobs, jobJoin(100), nil)),
	}
}

func joins(start program, join string) side {
	return func(t *trial) {
		s := start(t)
		t.fill(s, 1, join)
		t.timeLoad(s.addr, s.redis, []string{join}, http.StatusAccepted)
	}
}

const redisBytes metric = "Redis bytes each"

func memory(start program, count int, joins func() []string) side {
	return func(t *trial) {
		s, requests := start(t), joins()
		stored := func() float64 {
			// Connections have buffers, which come and go. The program opens new ones when it needs them.
			t.check(s.redis.ClientKillByFilter(t.ctx, "TYPE", "normal").Err())
			return t.redisInfo(s.redis, "Memory", "used_memory")
		}
		t.fill(s, warmUp, visitorJoin)
		before := stored()
		t.sendAll(s.addr, count, requests, expect(http.StatusAccepted))
		t.record(redisBytes, (stored()-before)/float64(count))
	}
}
