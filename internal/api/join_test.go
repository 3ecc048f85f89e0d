package api_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"admit/client"
	"admit/internal/api/apitest"
)

const rooms = `
rooms:
  sale: {rate: 1/h, public: true, lanes: {vip: 3, default: 1}}
  staff: {rate: 1000/s}
`

func withJobs(upstream string) string {
	return rooms + "  orders: {rate: 1000/s, upstream: {url: " + upstream + "}}\n"
}

func TestJoinAdmitsOrLinesUp(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, rooms)
	first := anonymous(s, "sale", "").want(t, 200)
	if _, err := s.Client.VerifyPass(t.Context(), first.ticket.Pass, "sale"); err != nil {
		t.Errorf("the first visitor's pass: %v", err)
	}
	second := anonymous(s, "sale", "").want(t, 202)
	if second.ticket.Position != 1 || second.header.Get("Location") != second.ticket.URL ||
		second.header.Get("Retry-After") == "0" || second.header.Get("Cache-Control") != "no-store" {
		t.Errorf("the second visitor got %s with %v", second.body, second.header)
	}
}

func TestJoinNeedsTheKey(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, rooms)
	anonymous(s, "sale", "").want(t, 200)
	for _, c := range []struct {
		name, room, body, authorization string
		status                          int
	}{
		{"private room", "staff", "", "", 401},
		{"wrong key", "staff", "", "Bearer nope", 401},
		{"wrong key in a public room", "sale", "", "Bearer nope", 401},
		{"wrong key before the room is looked up", "nowhere", "", "Bearer nope", 401},
		{"no token", "sale", "", "Bearer", 401},
		{"another scheme", "sale", "", "Basic " + apitest.Key, 401},
		{"scheme in lower case, spaces", "sale", "", "bearer   " + apitest.Key, 202},
		{"empty object", "sale", "\uFEFF{ }\r\n", "", 202},
		{"a lane", "sale", `{"lane":"vip"}`, "", 401},
		{"a field with its default", "sale", `{"cost":1}`, "", 401},
		{"an empty field", "sale", `{"subject":""}`, "", 401},
		{"a long body", "sale", `{"subject":"` + strings.Repeat("x", 5000) + `"}`, "", 401},
		{"broken JSON", "sale", `{`, "", 400},
		{"unknown room", "nowhere", "", "", 404},
	} {
		var headers []string
		if c.authorization != "" {
			headers = []string{"Authorization", c.authorization}
		}
		got := anonymous(s, c.room, c.body, headers...)
		if got.status != c.status || (c.status == 401) != (got.header.Get("WWW-Authenticate") != "") {
			t.Errorf("%s: got %d %s, want %d", c.name, got.status, got.body, c.status)
		}
	}
}

func TestBadBodiesNameTheField(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, withJobs(echo(t)))
	for _, c := range []struct{ body, field, detail string }{
		{`{"subject":`, "subject", "not valid JSON"},
		{`{} junk`, "", "not valid JSON"},
		{`{}{}`, "", "not valid JSON"},
		{`subject=42`, "", "not valid JSON"},
		{"{\"subject\":\"\xff\"}", "subject", "UTF-8"},
		{`[]`, "", "a JSON object"},
		{`{"subjcet":"a"}`, "subjcet", "there are subject, lane"},
		{`{"request":{"url":"/"}}`, "request.url", "there are method, path"},
		{`{"cost":1,"cost":9}`, "cost", "twice"},
		{`{"subject":42}`, "subject", "a string"},
		{`{"subject":"` + strings.Repeat("x", 257) + `"}`, "subject", "longer"},
		{`{"lane":"gold"}`, "lane", "lanes"},
		{`{"cost":0}`, "cost", "from 1 to"},
		{`{"cost":-3}`, "cost", "from 1 to"},
		{`{"cost":1000001}`, "cost", "from 1 to"},
		{`{"cost":1.5}`, "cost", "whole number"},
		{`{"cost":"2"}`, "cost", "whole number"},
		{`{"cost":99999999999999999999}`, "cost", "whole number"},
		{`{"spend_cost":0}`, "spend_cost", "from 1 to"},
		{`{"spend_cost":1000000001}`, "spend_cost", "from 1 to"},
		{`{"not_before":"2027-03-05T09:00:00"}`, "not_before", "with its zone"},
		{`{"not_before":"tomorrow"}`, "not_before", "RFC 3339"},
		{`{"deadline":1804208400}`, "deadline", "RFC 3339"},
		{`{"deadline":{}}`, "deadline", "RFC 3339"},
		{`{"not_before":" 2027-03-05 09:00:00z","deadline":null,"lane":"gold"}`, "lane", "lanes"},
		{`{"callback_url":"shop.example/hook"}`, "callback_url", "http or https"},
		{`{"callback_url":"ftp://shop.example/"}`, "callback_url", "http or https"},
		{`{"callback_url":"http://:80/"}`, "callback_url", "http or https"},
		{`{"callback_url":"http://shop.example/\n"}`, "callback_url", "http or https"},
		{`{"callback_url":"http://shop.example:99999/"}`, "callback_url", "port"},
		{`{"callback_url":"http://shop.example/?a b"}`, "callback_url", "space"},
		{`{"callback_url":"http://shop.example/` + strings.Repeat("x", 2048) + `"}`, "callback_url", "longer"},
		{`{"request":{"body":"a","body_base64":"YQ=="}}`, "request.body_base64", "together"},
		{`{"request":{"body":"a","body_base64":""}}`, "request.body_base64", "together"},
		{`{"request":{"body_base64":"%%"}}`, "request.body_base64", "base64"},
		{`{"request":{"body":"` + strings.Repeat("x", 1<<20+1) + `"}}`, "request.body", "longer"},
		{`{"request":{"headers":{"A":1}}}`, "request.headers.A", "a string"},
		{`{"request":{"headers":{"a":"1","A":"2"}}}`, "request.headers", "twice"},
		{`{"request":{"headers":{"A":"1\r\nB: 2"}}}`, "request.headers.A", "line break"},
		{`{"request":{"path":"/a/../../b"}}`, "request.path", ".."},
		{`{"request":{"body":` + strings.Repeat("[", 500_000) + `}}`, "request.body.0", "depth"},
	} {
		got := join(s, "orders", c.body)
		if got.status != 400 || !strings.HasPrefix(got.problem.Field, c.field) || !strings.Contains(got.problem.Detail, c.detail) || len(got.body) > 500 {
			t.Errorf("%.60s: got %d %.600s", c.body, got.status, got.body)
		}
	}
	if got := join(s, "staff", `{"request":{}}`).want(t, 400); got.problem.Field != "request" {
		t.Errorf("a job in a visitors' room got %s", got.body)
	}
	room, _ := s.Queue.Room("orders")
	if stats, err := room.Stats(t.Context()); err != nil || stats.Totals.Joined != 0 {
		t.Errorf("bad joins left %+v, %v", stats, err)
	}
}

func TestOversizedBody(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, rooms)
	huge := strings.Repeat(" ", 20<<20)
	for name, rest := range map[string]string{
		"announced and never sent": "Content-Length: 9999999999\r\n\r\n",
		"sent whole":               fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(huge), huge),
		"chunked":                  fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", len(huge), huge),
	} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		// Like many clients, this one reads nothing until it has sent everything.
		_, sendErr := io.WriteString(conn, "POST /v1/rooms/staff/tickets HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer "+apitest.Key+"\r\n"+rest)
		reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if sendErr != nil || err != nil || reply.StatusCode != http.StatusRequestEntityTooLarge || reply.ContentLength <= 0 {
			t.Errorf("%s: got %+v, %v, %v", name, reply, sendErr, err)
		}
		conn.Close()
	}
}

func TestBodyFormsReachTheUpstream(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, withJobs(echo(t)))
	for body, want := range map[string]string{
		``:                 `POST / [] ""`,
		"\uFEFF{\r\n}\r\n": `POST / [] ""`,
		`{"request":{"method":"put","path":"/a?b=1","body":"x=\u00e9\n"}}`:  `PUT /a?b=1 [] "x=é\n"`,
		`{"request":{"body":{"n": 12345678901234567890.10, "a":"<"}}}`:      `POST / [application/json] "{\"n\": 12345678901234567890.10, \"a\":\"<\"}"`,
		`{"request":{"body":false,"headers":{"content-type":"text/flag"}}}`: `POST / [text/flag] "false"`,
		`{"request":{"body":null,"body_base64":"AP8="}}`:                    `POST / [] "\x00\xff"`,
		`{"subject":null,"cost":null,"request":{"headers":null}}`:           `POST / [] ""`,
	} {
		got := join(s, "orders", body, "Prefer", "respond-async, wait=60").want(t, 200)
		if got.ticket.Result == nil || string(got.ticket.Result.Bytes()) != want || got.header.Get("Preference-Applied") != "wait=60" {
			t.Errorf("%s: got %s, want the body %s", body, got.body, want)
		}
	}
}

func TestIdempotencyKey(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, rooms)
	const body = `{"subject":"ann","lane":"vip"}`
	ids := make([]string, 20)
	var group sync.WaitGroup
	for i := range ids {
		group.Go(func() { ids[i] = join(s, "sale", body, "Idempotency-Key", "1").ticket.ID })
	}
	group.Wait()
	if ids = slices.Compact(ids); len(ids) != 1 {
		t.Fatalf("concurrent repeats got %v", ids)
	}
	if got := join(s, "sale", `{ "lane":"vip", "cost":1, "subject":"ann" }`, "Idempotency-Key", `"1"`); got.ticket.ID != ids[0] || got.header.Get("Idempotent-Replayed") != "true" {
		t.Errorf("the same join, spelt another way, got %s", got.body)
	}
	join(s, "sale", `{"subject":"ann"}`, "Idempotency-Key", "1").want(t, 422)
	join(s, "sale", body, "Idempotency-Key", strings.Repeat("k", 256)).want(t, 400)

	for _, other := range []answer{
		join(s, "sale", body, "Idempotency-Key", "2"),
		join(s, "sale", `{"subject":"bob","lane":"vip"}`, "Idempotency-Key", "1"),
		join(s, "staff", `{"subject":"ann"}`, "Idempotency-Key", "1"),
		join(s, "sale", "", "Idempotency-Key", "1"),
		anonymous(s, "sale", "", "Idempotency-Key", "1"),
		anonymous(s, "sale", "", "Idempotency-Key", "1"),
	} {
		if other.ticket.ID == "" || slices.Contains(ids, other.ticket.ID) {
			t.Errorf("another caller or key got %s", other.body)
		}
		ids = append(ids, other.ticket.ID)
	}
}

func TestRefusalsShareOneShape(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, `
rooms:
  full: {rate: 1/h, max_waiting: 1}
  slow: {rate: 1/h, max_wait: 1m}
  shut: {rate: 1/h, closed: true}
  gone: {rate: 1/h, stock: 0}
  door: {rate: 1/h, guard: flood}
limits:
  flood: {rules: [{name: by-ip, key: ip, rate: 2/h}]}
`)
	for room, policy := range map[string]string{"full": "max_waiting", "slow": "max_wait", "shut": "closed", "gone": "sold_out", "door": "by-ip"} {
		join(s, room, "")
		join(s, room, "")
		got := join(s, room, "").want(t, 429)
		if !slices.Equal(got.problem.ViolatedPolicies, []string{policy}) || got.problem.Title != "Quota exceeded" ||
			got.header.Get("Retry-After") == "" || got.problem.RetryAfterSeconds == 0 {
			t.Errorf("%s: got %s with %v", room, got.body, got.header)
		}
	}
}

func TestGuard(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, `
rooms:
  sale: {rate: 1/h, guard: flood}
limits:
  flood: {rules: [{key: subject, rate: 3/h}]}
`)
	const ann = `{"subject":"ann"}`
	for range 5 {
		join(s, "sale", ann, "Idempotency-Key", "a").want(t, 200)
		join(s, "sale", `{"subject":"ann","lane":"unknown"}`).want(t, 400)
	}
	join(s, "sale", `{"subject":"ann","cost":2.0}`).want(t, 202)
	if got := join(s, "sale", ann).want(t, 429); got.header.Get("X-RateLimit-Remaining") != "0" {
		t.Errorf("a refusal's headers are %v", got.header)
	}
	join(s, "sale", ann, "Idempotency-Key", "a").want(t, 200)
	join(s, "sale", `{"subject":"bob"}`).want(t, 202)
	if got := join(s, "sale", "").want(t, 400); got.problem.Field != "subject" {
		t.Errorf("a join without the guard's key got %s", got.body)
	}
}

func TestRedisDownIsA503(t *testing.T) {
	t.Parallel()
	s := apitest.Start(t, withJobs(echo(t)))
	ticket := s.Join("sale", client.Join{})
	s.Redis.Kill()
	for _, got := range []answer{join(s, "sale", ""), join(s, "orders", ""), call(s, "GET", ticket.URL, ""), call(s, "DELETE", ticket.URL, "")} {
		if got.status != 503 || strings.Contains(got.body, s.Redis.Addr) {
			t.Errorf("got %d %s", got.status, got.body)
		}
	}
}
