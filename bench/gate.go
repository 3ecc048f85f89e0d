package main

import (
	"encoding/json"
	"errors"
	"net/http"
	"time"
)

func gateTo(origin string) string {
	return "gate: {origin: " + origin + ", routes: [{path: /, room: sale}]}\n"
}

func gateRows() []row {
	enqueues := joins(plain("api"), visitorJoin)
	return []row{
		// These have no goal: a place at the gate takes two requests, and the baseline's takes one.
		{name: "join/gate/browser", against: byEnqueue, subject: newcomers("text/html", ""), baseline: enqueues, alsoFar: true},
		{name: "join/gate/app", against: byEnqueue, subject: newcomers("application/json", ""), baseline: enqueues},
		{
			name: "gate/proxy", against: "httputil.ReverseProxy", goals: map[metric]goal{rate: atLeastTimes(0.9)},
			subject:  passHolders("/", nil),
			baseline: passHolders("/", func(t *trial, origin *server) *server { return t.startSelf("proxy", origin.url()) }),
		},
		{
			name: "gate/auth", against: "an empty handler", goals: map[metric]goal{rate: atLeastTimes(0.8)},
			subject:  passHolders("/_admit/auth", nil, "X-Forwarded-Uri: /"),
			baseline: passHolders("/_admit/auth", func(_ *trial, origin *server) *server { return origin }, "X-Forwarded-Uri: /"),
		},
		{name: "ceiling", against: "(an empty handler, not admit)", subject: func(t *trial) {
			t.timeLoad(t.startSelf("empty").addr, nil, []string{visitorJoin}, http.StatusOK)
		}},
	}
}

// newcomers counts the places that the line gains, however many requests each one takes.
func newcomers(accept, settings string) side {
	return func(t *trial) {
		s := admit(roomWith(slowVisitors+settings) + gateTo(t.startSelf("empty").url()) + behindProxy)(t)
		t.fill(s, warmUp, visitorJoin)
		o := t.wrk(s.gate, s.redis, newcomerScript, accept)
		requests := o.count
		if o.count = t.roomCounts(s).Waiting - warmUp; o.count <= 0 {
			t.failf("%d requests gave nobody a place", requests)
		}
		t.record(rate, o.perSecond())
		t.record(redisCPU, o.redisEach())
		t.record("requests for a place", float64(requests)/float64(o.count))
	}
}

// passHolders sends the requests of a thousand admitted visitors to the gate, or to what stands in for it.
func passHolders(path string, standIn func(t *trial, origin *server) *server, headers ...string) side {
	return func(t *trial) {
		origin := t.startSelf("empty")
		s := admit(roomWith("rate: 1000/s, burst: 1000") + gateTo(origin.url()))(t)
		var arrivals, requests []string
		t.sendAll(s.addr, 1000, []string{visitorJoin}, func(response *http.Response) error {
			var ticket struct{ Pass string }
			if json.NewDecoder(response.Body).Decode(&ticket) != nil || ticket.Pass == "" {
				return errors.New("a join got no pass, but " + response.Status)
			}
			arrivals = append(arrivals, get("/", "Cookie: admit_sale="+ticket.Pass))
			return nil
		})
		// Once a pass from the API has aged by a second the gate renews it, and a browser keeps the new one.
		t.sleep(1100 * time.Millisecond)
		t.sendAll(s.gate, len(arrivals), arrivals, func(response *http.Response) error {
			cookies := response.Cookies()
			if len(cookies) != 1 {
				return errors.New("a pass was not renewed, but got " + response.Status)
			}
			requests = append(requests, get(path, append(headers, "Cookie: admit_sale="+cookies[0].Value)...))
			return nil
		})
		addr := s.gate
		if standIn != nil {
			s.stop()
			addr = standIn(t, origin).addr
		}
		t.timeLoad(addr, nil, requests, http.StatusOK)
	}
}
