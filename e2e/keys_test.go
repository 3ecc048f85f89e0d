package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"admit/client"
	"admit/e2e/harness"
	"admit/internal/store/storetest"
)

const (
	providerKey                     = "the-key-of-the-provider"
	billingOld, billingNew, teamKey = "billing-old-0123456789", "billing-new-0123456789", "search-key-0123456789"
)

func teamsConfig(upstream, billingSecret string) string {
	return fmt.Sprintf(`
rooms:
  sms:
    rate: 1000/s
    burst: 10
    spend: tokens
    upstream: {url: %[1]q, headers: {X-Provider-Key: "Key ${SMS_KEY}"}, usage: "json:tokens"}
  open: {rate: 1000/s, public: true, upstream: {url: %[1]q, headers: {X-Provider-Key: "Key ${SMS_KEY}"}}}
  own: {rate: 1000/s, upstream: {url: %[1]q}}
limits:
  tokens: {rules: [{key: subject, quota: 1000000/month}]}
api_keys:
  billing: {secret: %[2]q, rooms: [sms, own], limits: [tokens], subject: accounts}
  search: {secret: "${SEARCH_KEY}", rooms: [sms]}
gate:
  routes:
    - {path: /sms, room: sms, spend_cost: "header:X-Tokens", subject: "header:X-Tenant"}
    - {path: /open, room: open}
    - {path: /own, room: own}
`, upstream, billingSecret)
}

func TestTeamsShareAProvider(t *testing.T) {
	t.Parallel()
	provider := harness.Record(t, nil)
	stack := harness.New(t, teamsConfig(provider.URL, billingOld), "--rdbcompression", "no")
	stack.Env = append(stack.Env, "SEARCH_KEY="+teamKey)
	expectFailure(t, stack, "rooms.open.upstream.headers.X-Provider-Key needs the environment variable SMS_KEY", "admit", "serve")
	expectFailure(t, stack, "needs the environment variable SMS_KEY", "admit", "check")
	stack.Env = append(stack.Env, "SMS_KEY="+providerKey)
	admit := stack.Serve()

	// sent makes a call, and returns the headers with which it reached the provider.
	sent := func(t *testing.T, url, body string, headers ...string) http.Header {
		t.Helper()
		before := len(provider.Seen())
		if reply := admit.Call(http.MethodPost, url, body, headers...); reply.Status/100 != 2 {
			t.Fatalf("%d %s", reply.Status, reply.Body)
		}
		return provider.Await(before + 1)[before].Header
	}
	sms, tickets := admit.Gate+"/sms", admit.API+"/v1/rooms/sms/tickets"

	t.Run("the gate asks for a key to the room", func(t *testing.T) {
		for _, c := range []struct {
			path    string
			headers []string
			status  int
		}{
			{"/sms", nil, 401},
			{"/sms", []string{"Authorization", "Bearer wrong"}, 401},
			{"/open", []string{"X-Api-Key", teamKey}, 403},
			{"/sms", []string{"X-Api-Key", billingOld, "X-Tenant", "another"}, 403},
			{"/sms", []string{"X-Api-Key", billingOld, "X-Tokens", "many"}, 400},
		} {
			if reply := admit.Call(http.MethodPost, admit.Gate+c.path, "", c.headers...); reply.Status != c.status {
				t.Errorf("%s with %q: got %d %s, want %d", c.path, c.headers, reply.Status, reply.Body, c.status)
			}
		}
		if reply := admit.Call(http.MethodTrace, admit.Gate+"/open", ""); reply.Status != 400 || len(provider.Seen()) > 0 {
			t.Errorf("TRACE got %d, and the provider %d requests", reply.Status, len(provider.Seen()))
		}
		sent(t, admit.Gate+"/open", "")
	})

	t.Run("the provider learns nothing of the caller", func(t *testing.T) {
		for _, h := range []http.Header{
			sent(t, sms, "", "Authorization", "Bearer "+teamKey, "X-Provider-Key", "mine", "Cookie", "a=b", "X-Forwarded-For", "192.0.2.1", "X-Note", teamKey),
			sent(t, tickets, `{"request": {"headers": {"x-provider-key": "mine", "forwarded": "for=192.0.2.1", "accept-encoding": "gzip",
				"authorization": "Bearer `+teamKey+`"}}}`, "Authorization", "Bearer "+teamKey),
		} {
			if !slices.Equal(h["X-Provider-Key"], []string{"Key " + providerKey}) {
				t.Errorf("the room's header is %q", h["X-Provider-Key"])
			}
			for name := range h {
				if !slices.Contains([]string{"X-Provider-Key", "Idempotency-Key", "User-Agent", "Content-Length"}, name) {
					t.Errorf("the provider got %s: %s", name, h[name])
				}
			}
		}
		if h := sent(t, admit.Gate+"/own", "", "Authorization", "Bearer "+billingOld, "Cookie", "a=b"); h["Authorization"] != nil || h["Cookie"] == nil {
			t.Errorf("an upstream of one's own got %v", h)
		}
	})

	t.Run("an estimate is charged to the key's subject", func(t *testing.T) {
		sent(t, sms, "", "X-Api-Key", billingOld, "X-Tokens", "4000")
		reply := admit.Call(http.MethodPost, admit.API+"/v1/limits/tokens/check", `{"cost": 0}`, "Authorization", "Bearer "+billingOld)
		if !strings.Contains(reply.Body, `"remaining":996000`) {
			t.Errorf("got %s", reply.Body)
		}
	})

	t.Run("a caller's idempotency key outlasts a rotation", func(t *testing.T) {
		const key = "Idempotency-Key"
		first := sent(t, sms, "", "X-Api-Key", billingOld, key, "order-1").Get(key)
		other := sent(t, sms, "", "X-Api-Key", teamKey, "X-Tenant", "accounts", key, "order-1").Get(key)
		stack.WriteConfig(teamsConfig(provider.URL, billingNew))
		admit.Signal(syscall.SIGHUP)
		storetest.Await(t, "the reload", func() bool { return strings.Contains(admit.Log(), `"reloaded"`) })
		if reply := admit.Call(http.MethodPost, sms, "", "X-Api-Key", billingOld); reply.Status != 401 {
			t.Errorf("the old value got %d", reply.Status)
		}
		viaAPI := sent(t, tickets, "", "Authorization", "Bearer "+billingNew, key, "order-1").Get(key)

		admit.CallAdmin(http.MethodPatch, "/v1/rooms/sms", `{"paused": true}`)
		before := len(provider.Seen())
		if reply := admit.Call(http.MethodPost, sms, "stored-body", "X-Api-Key", billingNew, key, "order-1", "Prefer", "respond-async"); reply.Status != 202 {
			t.Fatalf("got %d %s", reply.Status, reply.Body)
		}
		dump := dumpRedis(t, stack)
		admit.CallAdmin(http.MethodPatch, "/v1/rooms/sms", `{"paused": false}`)
		stored := provider.Await(before + 1)[before].Header.Get(key)
		if first == "order-1" || other == first || viaAPI != first || stored != first {
			t.Errorf("proxied %s, another team's %s, by the API %s, stored %s", first, other, viaAPI, stored)
		}

		if !strings.Contains(dump, "stored-body") {
			t.Error("the dump lacks the stored job")
		}
		shown := dump + admit.Log() + admit.CallAdmin(http.MethodGet, "/v1/rooms/sms", "").Body
		for _, secret := range []string{providerKey, billingOld, billingNew, teamKey} {
			if strings.Contains(shown, secret) {
				t.Errorf("%s is in Redis, the log or a reply", secret)
			}
		}
	})

	t.Run("no team's key is an admin's", func(t *testing.T) {
		stack.WriteConfig(teamsConfig(provider.URL, billingNew+","+harness.AdminToken))
		expectFailure(t, stack, "api_keys.billing.secret shares a value with ADMIT_ADMIN_TOKEN", "admit", "serve")
	})
}

// dumpRedis returns all that a Redis holds, as plain text if it was started without compression.
func dumpRedis(t *testing.T, stack *harness.Stack) string {
	redis := stack.Redis.Open(t).Client
	dir, err := redis.ConfigGet(t.Context(), "dir").Result()
	if err == nil {
		err = redis.Save(t.Context()).Err()
	}
	if err != nil {
		t.Fatal(err)
	}
	dump, err := os.ReadFile(filepath.Join(dir["dir"], "dump.rdb"))
	if err != nil {
		t.Fatal(err)
	}
	return string(dump)
}

func TestAWorkerWithoutTheVariableLeavesTheJobToAnother(t *testing.T) {
	t.Parallel()
	provider := harness.Record(t, nil)
	stack := harness.New(t, `rooms: {sms: {rate: 100/s, upstream: {url: "`+provider.URL+`", attempts: 1, headers: {Authorization: "Bearer ${SMS_KEY}"}}}}`)
	admit, lacking := stack.Serve("--no-worker"), stack.Worker()
	if !strings.Contains(lacking.Log(), "needs the environment variable SMS_KEY") {
		t.Errorf("the worker started with:\n%s", lacking.Log())
	}
	job := admit.Join("sms", "")
	storetest.Await(t, "the worker to try the job", func() bool { return strings.Count(lacking.Log(), "SMS_KEY") > 1 })
	lacking.Stop()
	stack.Env = append(stack.Env, "SMS_KEY="+providerKey)
	stack.Worker()
	admit.Await(job, client.Done)
	if seen := provider.Seen(); len(seen) != 1 || seen[0].Header.Get("Authorization") != "Bearer "+providerKey {
		t.Errorf("the provider saw %+v", seen)
	}
}
