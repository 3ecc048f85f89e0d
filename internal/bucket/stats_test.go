package bucket

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"admit/internal/store/storetest"
)

func (n *node) stats(t *testing.T) Stats {
	t.Helper()
	n.flushTallies(t.Context())
	stats, err := n.Stats(t.Context(), "api")
	if err != nil {
		t.Fatal(err)
	}
	return stats
}

func TestStatsCoverAllNodes(t *testing.T) {
	t.Parallel()
	s, clock := storetest.New(t), newClock()
	limit := api("{key: user, rate: 5/h}", "{key: user, rate: 50/d}", "{quota: 100/day}")
	a, b := newNode(t, s, limit, WithClock(clock.now)), newNode(t, s, limit, WithClock(clock.now))
	a.expect(t, user("heavy=1"), 4, 4)
	b.expect(t, user("heavy=1"), 4, 1)
	b.expect(t, user("light"), 2, 2)
	b.expect(t, user("light").costing(0), 2, 2)
	a.stats(t)
	counts := Counts{Allowed: 7, Refused: 3}
	want := Stats{
		Total: counts, Recent: counts,
		Quotas:   []Usage{{Rule: "global", Limit: 100, Used: 7, Remaining: 93, ResetSeconds: 12 * 3600}},
		Heaviest: []HeavyKey{{"user", "heavy=1", 8}, {"user", "light", 2}},
	}
	if diff := cmp.Diff(want, b.stats(t)); diff != "" {
		t.Fatal(diff)
	}
	clock.advance(time.Minute)
	if got := b.stats(t); got.Total != counts || got.Recent != (Counts{}) || len(got.Heaviest) != 0 {
		t.Fatalf("a minute later: %+v", got)
	}
}

func TestCountsSentToAHungRedisAreAddedOnce(t *testing.T) {
	t.Parallel()
	server, clock := storetest.Start(t), newClock()
	n := newNode(t, server.Open(t), api("{key: user, rate: 50/h}"), WithClock(clock.now))
	other := newNode(t, server.Open(t), api("{key: user, rate: 50/h}"), WithClock(clock.now))
	n.expect(t, user("a"), 1, 1)
	n.stats(t)
	n.expect(t, user("a"), 3, 3)
	server.Freeze()
	n.flushTallies(t.Context())
	server.Thaw()
	storetest.Await(t, "Redis runs what it was sent", func() bool { return other.stats(t).Total.Allowed == 4 })
	n.expect(t, user("a"), 1, 1)
	if got := n.stats(t); got.Total.Allowed != 5 || got.Heaviest[0].Calls != 5 {
		t.Fatalf("got %+v, want 5 calls", got)
	}
}

func TestHeavyKeyStandsOutFromACrowd(t *testing.T) {
	t.Parallel()
	n := newNode(t, storetest.New(t), api("{key: user, rate: 5/h}"), WithClock(newClock().now))
	n.partitions[0].down.Store(true) // spares the trips to Redis
	for i := range 100_000 {
		n.check(t, []Call{nthUser(i), user("heavy"), user("heavy"), user("heavy")}[i%4])
	}
	// The margin is nine standard deviations of the sample.
	if got := n.stats(t).Heaviest; len(got) != maxHeaviest || got[0].Value != "heavy" || got[0].Calls < 65_000 || got[0].Calls > 85_000 {
		t.Fatalf("got %+v", got)
	}
}

func TestShadowRuleCountsAndLogsButRefusesNothing(t *testing.T) {
	t.Parallel()
	n := newNode(t, storetest.New(t), api("{name: trial, key: user, rate: 2/h, shadow: true}", "{rate: 8/h}"), WithClock(newClock().now))
	n.expect(t, one, 1, 1)
	if d := n.expect(t, user("a"), 6, 6); d.Rule != "global" || d.Remaining != 1 {
		t.Fatalf("got %+v", d)
	}
	n.expect(t, user("a"), 4, 1)
	if got := n.stats(t).Total; got != (Counts{Allowed: 8, Refused: 3, Shadowed: 5}) {
		t.Fatalf("got %+v", got)
	}
	logs := n.logs.String()
	if strings.Count(logs, "limit decision") != 3 || !strings.Contains(logs, "outcome=shadowed cost=1 rule=trial key=a remaining=0") {
		t.Fatalf("want one line for each outcome, got\n%s", logs)
	}
	n.publish(t, api("{name: trial, key: user, rate: 2/h}"))
	n.expect(t, user("a"), 1, 0)
}

func TestLogHoldsNoCredential(t *testing.T) {
	t.Parallel()
	const secret = "sk-0123456789abcdefghij"
	for _, c := range []struct{ key, value, want string }{
		{"user", secret, "sk-01234..."},
		{"ip", secret, "sk-01234..."},
		{"ip", "2001:db8:1234:5678::1", "2001:db8:1234:5678::/64"},
	} {
		n := newNode(t, storetest.New(t), api("{key: "+c.key+", rate: 1/h}"))
		n.expect(t, Call{Keys: map[string]string{c.key: c.value}, Cost: 1}, 2, 1)
		if logs := n.logs.String(); strings.Contains(logs, secret) || !strings.Contains(logs, "key="+c.want) {
			t.Error(logs)
		}
	}
}
