package bucket

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"admit/internal/store/storetest"
)

func TestCallsInOneMicrosecondCountApart(t *testing.T) {
	forEachKind(t, func(t *testing.T, rule string) {
		n, _ := start(t, api(strings.Replace(rule, "5/", "10/", 1)))
		if got := together(t, []*node{n}, 50, func(int) Call { return user("a") }); got != 10 {
			t.Fatalf("%d passed, want 10", got)
		}
	})
}

func TestRefusalChargesNothing(t *testing.T) {
	t.Parallel()
	n, _ := start(t, api("{rate: 100/h}", "{rate: 10/m, algorithm: sliding_log}", "{quota: 1000/day}"))
	if d := n.expect(t, one, 50, 10); d.Rule != "global-1m" || d.RetryAfter != time.Minute || d.Key != "" {
		t.Fatalf("got %+v", d)
	}
	if got := n.used(t, "", ""); !slices.Equal(got, []int64{10, 10, 10}) {
		t.Fatalf("charged %v, want 10 to each", got)
	}
}

func TestDecisionIsOfTheTightestRule(t *testing.T) {
	t.Parallel()
	n, _ := start(t, api("{name: second, key: user, rate: 2/s}", "{name: hour, rate: 4/h}"))
	for i, step := range []struct {
		user, rule string
		allowed    bool
	}{{"a", "second", true}, {"a", "second", true}, {"a", "second", false}, {"b", "hour", true}, {"c", "hour", true}, {"b", "hour", false}} {
		if d := n.check(t, user(step.user)); d.Rule != step.rule || d.Allowed != step.allowed {
			t.Fatalf("step %d: got %+v, want %+v", i, d, step)
		}
	}
	if d := n.check(t, user("a").costing(2)); d.Rule != "hour" || d.RetryAfter != 30*time.Minute {
		t.Fatalf("got %+v, want the longer of two waits", d)
	}
	if d := n.check(t, user("a").costing(0)); !d.Allowed || d.Remaining != 0 {
		t.Fatalf("a look got %+v", d)
	}
}

func TestNodeWithAWrongClockFollowsRedis(t *testing.T) {
	t.Parallel()
	s := storetest.New(t)
	limit := api("{rate: 5/h}", "{quota: 100/month}")
	for i, skew := range []time.Duration{0, 5 * time.Second, -5 * time.Second, -time.Hour, 100 * 24 * time.Hour} {
		n := newNode(t, s, limit)
		now := time.Now()
		n.partitions[0].shardClock.Observe(now.Add(skew), now, now)
		if d := n.check(t, one); !d.Allowed || d.Degraded || d.Remaining != int64(4-i) {
			t.Fatalf("skew %v: got %+v", skew, d)
		}
	}
}

func TestSlowBucketStaysEmptyWhileIdle(t *testing.T) {
	t.Parallel()
	n, clock := start(t, api("{rate: 2/h, burst: 10}"))
	n.expect(t, one, 10, 10)
	clock.advance(10 * time.Minute)
	if d := n.expect(t, one, 1, 0); d.RetryAfter != 20*time.Minute || d.Reset != 290*time.Minute {
		t.Fatalf("got %+v", d)
	}
}

func TestFractionalRateStretchesTheWindow(t *testing.T) {
	t.Parallel()
	n, _ := start(t, api("{rate: 0.5/s, algorithm: fixed_window}"))
	if d := n.expect(t, one, 3, 1); d.RetryAfter != 2*time.Second {
		t.Fatalf("got %+v", d)
	}
}

func TestQuotaFollowsTheCalendar(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ per, zone, now, resets string }{
		{"day", "America/New_York", "2100-03-14T00:30:00-05:00", "2100-03-15T00:00:00-04:00"},
		{"day", "America/New_York", "2100-11-07T00:30:00-04:00", "2100-11-08T00:00:00-05:00"},
		{"day", "America/Havana", "2100-03-13T12:00:00-05:00", "2100-03-14T01:00:00-04:00"}, // no midnight that day
		{"hour", "America/New_York", "2100-11-07T01:30:00-04:00", "2100-11-07T01:00:00-05:00"},
		{"hour", "Asia/Kathmandu", "2100-01-04T10:50:00+05:45", "2100-01-04T11:00:00+05:45"},
		{"week", "Asia/Shanghai", "2100-01-10T23:00:00+08:00", "2100-01-11T00:00:00+08:00"},
		{"month", "Asia/Shanghai", "2100-02-01T00:00:00+08:00", "2100-03-01T00:00:00+08:00"},
		{"month", "UTC", "2104-02-28T23:00:00Z", "2104-03-01T00:00:00Z"},
	} {
		t.Run(c.per+" "+c.now, func(t *testing.T) {
			t.Parallel()
			n, clock := start(t, api(fmt.Sprintf("{quota: 2/%s, timezone: %s}", c.per, c.zone)))
			now, _ := time.Parse(time.RFC3339, c.now)
			resets, _ := time.Parse(time.RFC3339, c.resets)
			clock.set(now)
			if d := n.expect(t, one, 3, 2); d.RetryAfter != resets.Sub(now) || d.Reset != d.RetryAfter || d.Window < d.Reset {
				t.Fatalf("got %+v, want a wait of %v", d, resets.Sub(now))
			}
			clock.set(resets.Add(-time.Millisecond))
			n.expect(t, one, 1, 0)
			clock.set(resets)
			n.expect(t, one, 3, 2)
		})
	}
}

func TestBadCalls(t *testing.T) {
	t.Parallel()
	n, _ := start(t, api("{key: user, rate: 5/h}", "{key: device, rate: 1/h, optional: true}"))
	for field, calls := range map[string][]Call{
		"keys.user": {one, user(" "), user(strings.Repeat("x", maxValueBytes+1))},
		"cost":      {user("a").costing(-1), user("a").costing(1 << 62)},
	} {
		for _, call := range calls {
			_, err := n.Check(t.Context(), "api", call)
			if fault, ok := errors.AsType[*CallError](err); !ok || fault.Field != field {
				t.Errorf("got %v, want a fault in %s", err, field)
			}
		}
	}
	if _, err := n.Check(t.Context(), "other", one); !errors.Is(err, ErrUnknownLimit) {
		t.Errorf("got %v", err)
	}
	n.expect(t, Call{Keys: map[string]string{"user": "a", "device": "d"}, Cost: 1}, 2, 1)
	n.expect(t, user("a"), 5, 4)
}

func TestAddressesOfOneSubscriberShareAKey(t *testing.T) {
	t.Parallel()
	n, _ := start(t, api("{key: ip, rate: 1/h}"))
	for _, pair := range [][2]string{
		{"2001:db8:0:1::1", "2001:DB8:0:1:ffff::2"},
		{"2001:db8:0:2::1", "[2001:db8:0:2::9]:443"},
		{"::ffff:192.0.2.1", "192.0.2.1"},
		{"192.0.2.2:5000", " 192.0.2.2 "},
	} {
		n.expect(t, ip(pair[0]), 1, 1)
		n.expect(t, ip(pair[1]), 1, 0)
	}
}

func TestValuesStayShortApartAndUnderTheirTag(t *testing.T) {
	t.Parallel()
	n, _ := start(t, api("{key: user, rate: 1/h}", "{key: api_key, rate: 1/h, optional: true}"))
	long := strings.Repeat("x", 4000)
	digest := n.rule(t, 0).key.ID(long)
	for _, value := range []string{long, long + "y", digest, "{a}", "a}{b", "a\r\nb", "\xff", "\xfe", "api_key:a", "*"} {
		n.expect(t, user(value), 2, 1)
	}
	n.expect(t, Call{Keys: map[string]string{"user": "sk-1", "api_key": "sk-2"}, Cost: 1}, 1, 1)
	keys := n.store.Client.Keys(t.Context(), "*:api:b:*").Val()
	for _, key := range keys {
		if len(key) > 80 || !strings.HasPrefix(key, partitionPrefix(0)) || strings.ContainsAny(key, "\r\n") || strings.Contains(key, "sk-2") {
			t.Errorf("key %q", key)
		}
	}
	if len(keys) != 12 || !slices.Equal(n.used(t, "user", digest), []int64{1}) {
		t.Errorf("%d keys, and the digest shows %v", len(keys), n.used(t, "user", digest))
	}
}

func (n *node) rule(t *testing.T, i int) *rule {
	t.Helper()
	p, err := n.plan("api")
	if err != nil {
		t.Fatal(err)
	}
	return p.rules[i]
}

func TestTiersAndOverrides(t *testing.T) {
	t.Parallel()
	n, _ := start(t, `api: {
		rules: [{key: user, rate: 2/h, tiers: {vip: {burst: 4}}}, {rate: 30/h}],
		overrides: {user: {big: {rate: 6/h}, gold: {tier: vip}, named: {rules: {user: {burst: 3}}}, own: {exempt: true}, bad: {block: true}}}}`)
	n.expect(t, user("a"), 9, 2)
	n.expect(t, user("b").as("vip"), 9, 4)
	n.expect(t, user("c").as("other"), 9, 2)
	n.expect(t, user("big").as("vip"), 9, 6)
	n.expect(t, user("gold"), 9, 4)
	n.expect(t, user("named"), 9, 3)
	if d := n.expect(t, user("bad"), 9, 0); !d.Blocked || d.Rule != "user" || d.RetryAfter != 0 {
		t.Fatalf("got %+v", d)
	}
	if d := n.expect(t, user("own"), 20, 9); d.Rule != "global" {
		t.Fatalf("got %+v, want the rule without a key to hold an exempt user", d)
	}
}

func TestNarrowestRangeWins(t *testing.T) {
	t.Parallel()
	n, _ := start(t, `api: {rules: [{key: ip, rate: 1/h}],
		overrides: {ip: {10.0.0.0/8: {exempt: true}, 10.1.1.1: {block: true}, "2001:db8::1": {block: true}}}}`)
	if d := n.expect(t, ip("::ffff:10.2.3.4"), 3, 3); d.Rule != "" {
		t.Fatalf("got %+v", d)
	}
	n.expect(t, ip("10.1.1.1"), 3, 0)
	n.expect(t, ip("2001:db8::2"), 3, 0)
	n.expect(t, ip("192.0.2.1"), 3, 1)
	n.expect(t, ip("not an address"), 3, 1)
}

func TestUsageSurvivesANewRate(t *testing.T) {
	forEachKind(t, func(t *testing.T, rule string) {
		n, _ := start(t, api(rule))
		n.expect(t, user("a"), 9, 5)
		n.publish(t, api(strings.Replace(rule, "5/", "8/", 1)))
		n.expect(t, user("a"), 9, 3)
		n.publish(t, api(strings.Replace(rule, "key", "name: renamed, key", 1)))
		n.expect(t, user("a"), 9, 0)
	})
}

func TestUsageSurvivesALongerPeriod(t *testing.T) {
	t.Parallel()
	n, clock := start(t, api("{rate: 1/s}"))
	for i, algorithm := range algorithms {
		n.publish(t, api("{key: user, rate: 5/m, algorithm: "+algorithm+"}"))
		n.expect(t, nthUser(i), 9, 5)
		n.publish(t, api("{key: user, rate: 5/h, algorithm: "+algorithm+"}"))
		n.expect(t, nthUser(i), 9, 0)
		clock.advance(5 * time.Minute)
		n.expect(t, nthUser(i), 9, 0)
	}
}

func TestUsageSurvivesRearrangedRules(t *testing.T) {
	t.Parallel()
	second, hour, day := "{rate: 5/s}", "{rate: 100/h}", "{quota: 50/day}"
	n, clock := start(t, api(second, hour, day))
	n.expect(t, one, 5, 5)
	clock.advance(time.Second)
	n.expect(t, one, 2, 2)
	n.publish(t, api("{quota: 900/month}", "{name: trial, quota: 9/day, shadow: true}", "{quota: 60/day, timezone: Asia/Tokyo}", hour, second))
	if got := n.used(t, "", ""); !slices.Equal(got, []int64{0, 0, 7, 7, 2}) {
		t.Fatalf("got %v", got)
	}
}

func TestBigBatchIsSplitAndStillExact(t *testing.T) {
	t.Parallel()
	rules := []string{"{rate: 300/h}"}
	for i := range 15 {
		rules = append(rules, fmt.Sprintf("{key: user, rate: 9/%dm, algorithm: %s}", i+1, algorithms[i%5]))
	}
	n, _ := start(t, api(rules...))
	if got := together(t, []*node{n}, 600, nthUser); got != 300 {
		t.Fatalf("%d allowed", got)
	}
}

func TestLongLogIsSearchedNotRead(t *testing.T) {
	t.Parallel()
	n, clock := start(t, api("{rate: 2000000000/h, algorithm: sliding_log}"))
	for range 2000 {
		clock.advance(time.Second)
		n.expect(t, one.costing(1e6), 1, 1)
	}
	before := commandCalls(t, n.store, "lindex")
	if d := n.expect(t, one.costing(15e8), 1, 0); d.RetryAfter != 3100*time.Second {
		t.Fatalf("got %+v", d)
	}
	clock.advance(3100 * time.Second)
	n.expect(t, one.costing(15e8), 2, 1)
	if reads := commandCalls(t, n.store, "lindex") - before; reads > 100 {
		t.Fatalf("%d entries were read", reads)
	}
}

func TestClearForgetsOneKey(t *testing.T) {
	forEachKind(t, func(t *testing.T, rule string) {
		n, _ := start(t, api(rule))
		n.expect(t, user("a"), 6, 5)
		n.expect(t, user("b"), 6, 5)
		if err := n.Clear(t.Context(), "api", "user", "a"); err != nil {
			t.Fatal(err)
		}
		n.expect(t, user("a"), 6, 5)
		n.expect(t, user("b"), 6, 0)
	})
}
