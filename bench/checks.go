package main

import (
	"fmt"
	"net/http"
)

const manyKeys = 10_000

// limits are the baseline's too. Each answers an outage with the status that its rows do not
// expect, so that a verdict made without Redis fails the row.
const limits = `
limits:
  roomy: {on_outage: deny, rules: [{key: user, rate: 100000000/h}]}
  tight: {on_outage: allow, rules: [{key: user, rate: 1/h}]}
  three:
    on_outage: deny
    rules:
      - {key: user, rate: 100000000/h}
      - {key: ip, rate: 100000000/h}
      - {rate: 100000000/h}
`

func checkRows() []row {
	const against = "redis_rate"
	ours, theirs := admit(limits), plain("api")
	var rows []row
	for _, c := range []struct {
		name, limit  string
		keys, status int
	}{
		{"check/allowed/hot", "roomy", 1, http.StatusOK},
		{"check/allowed/10k", "roomy", manyKeys, http.StatusOK},
		{"check/refused/hot", "tight", 1, http.StatusTooManyRequests},
		{"check/refused/10k", "tight", manyKeys, http.StatusTooManyRequests},
	} {
		rows = append(rows, row{
			name: c.name, against: against, alsoFar: true,
			subject: checks(ours, c.limit, c.keys, c.status), baseline: checks(theirs, c.limit, c.keys, c.status),
			goals: map[metric]goal{rate: atLeastTimes(1.6), redisCPU: atMostTimes(0.25), p99: atMostTimes(1)},
		})
	}
	rows = append(rows, row{
		name: "check/three-rules", against: against + ", three calls",
		subject: checks(ours, "three", manyKeys, http.StatusOK), baseline: checks(theirs, "three", manyKeys, http.StatusOK),
	})
	for _, algorithm := range []string{"token_bucket", "leaky_bucket", "fixed_window", "sliding_window", "sliding_log"} {
		config := fmt.Sprintf("limits: {one: {on_outage: deny, rules: [{key: user, rate: 1000/m, algorithm: %s}]}}", algorithm)
		rows = append(rows, row{name: "algorithm/" + algorithm, subject: checks(admit(config), "one", manyKeys, http.StatusOK)})
	}
	return rows
}

func checks(start program, limit string, keys, status int) side {
	return func(t *trial) {
		requests := make([]string, keys)
		for i := range requests {
			body := fmt.Sprintf(`{"keys": {"user": "user-%d"}}`, i)
			if limit == "three" {
				body = fmt.Sprintf(`{"keys": {"user": "user-%d", "ip": "10.0.%d.%d"}}`, i, i/256, i%256)
			}
			requests[i] = request(http.MethodPost, "/v1/limits/"+limit+"/check", body, withKey)
		}
		s := start(t)
		if status != http.StatusOK {
			t.sendAll(s.addr, keys, requests, expect(http.StatusOK)) // spends each key's one token
		}
		t.timeLoad(s.addr, s.redis, requests, status)
	}
}
