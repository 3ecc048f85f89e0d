package bucket

import (
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/store"
	"admit/internal/store/storetest"
)

// testClock starts far enough ahead that Redis expires nothing by itself.
type testClock struct{ micros atomic.Int64 }

func newClock() *testClock {
	c := new(testClock)
	c.set(time.Date(2100, 1, 4, 12, 0, 0, 0, time.UTC))
	return c
}

func (c *testClock) now() time.Time          { return time.UnixMicro(c.micros.Load()) }
func (c *testClock) set(t time.Time)         { c.micros.Store(t.UnixMicro()) }
func (c *testClock) advance(d time.Duration) { c.micros.Add(d.Microseconds()) }

// node is a Limiter with its own catalog, as in one process.
type node struct {
	*Limiter
	logs *logBuffer
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// newNode returns a node that is not running, and that a busy machine cannot push into an outage.
func newNode(t testing.TB, s *store.Store, limits string, options ...Option) *node {
	t.Helper()
	c, err := catalog.Open(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	n := &node{logs: new(logBuffer)}
	n.Limiter = New(s, c, slog.New(slog.NewTextHandler(n.logs, nil)), append([]Option{WithTimeout(time.Minute)}, options...)...)
	n.publish(t, limits)
	return n
}

func startNode(t testing.TB, s *store.Store, limits string, options ...Option) *node {
	t.Helper()
	n := newNode(t, s, limits, options...)
	var running sync.WaitGroup
	running.Go(func() { _ = n.Run(t.Context()) })
	running.Go(func() { _ = n.catalog.Run(t.Context()) })
	t.Cleanup(running.Wait)
	storetest.Await(t, "the node listens for notices", func() bool { return n.refusals.table.Load() != nil })
	return n
}

// start returns a running node on a fresh Redis and a test clock.
func start(t *testing.T, limits string) (*node, *testClock) {
	t.Helper()
	clock := newClock()
	return startNode(t, storetest.New(t), limits, WithClock(clock.now)), clock
}

// api is a limit of that name.
func api(rules ...string) string { return "api: {rules: [" + strings.Join(rules, ", ") + "]}" }

func (n *node) publish(t testing.TB, limits string) {
	t.Helper()
	cfg, err := config.Parse("test.yaml", []byte("limits: {"+strings.Join(strings.Fields(limits), " ")+"}"))
	if err == nil {
		err = n.catalog.Publish(t.Context(), cfg)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func (n *node) check(t testing.TB, call Call) Decision {
	t.Helper()
	d, err := n.Check(t.Context(), "api", call)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// expect makes a call many times, and wants so many allowed.
func (n *node) expect(t testing.TB, call Call, tries, want int) (last Decision) {
	t.Helper()
	got := 0
	for range tries {
		if last = n.check(t, call); last.Allowed {
			got++
		}
	}
	if got != want {
		t.Fatalf("%+v: %d of %d allowed, want %d; the last was %+v", call, got, tries, want, last)
	}
	return last
}

// together makes calls all at once, and returns how many were allowed.
func together(t *testing.T, nodes []*node, count int, call func(i int) Call) int {
	t.Helper()
	var got atomic.Int64
	var callers sync.WaitGroup
	for i := range count {
		callers.Go(func() {
			d, err := nodes[i%len(nodes)].Check(t.Context(), "api", call(i))
			if err != nil || d.Degraded {
				t.Errorf("call %d: %+v, %v", i, d, err)
			}
			if d.Allowed {
				got.Add(1)
			}
		})
	}
	callers.Wait()
	return int(got.Load())
}

func (n *node) used(t testing.TB, key, value string) (used []int64) {
	t.Helper()
	usage, err := n.Usage(t.Context(), "api", key, value)
	if err != nil {
		t.Fatal(err)
	}
	for _, u := range usage {
		used = append(used, u.Used)
	}
	return used
}

var one = Call{Cost: 1}

func user(name string) Call { return Call{Keys: map[string]string{"user": name}, Cost: 1} }
func nthUser(i int) Call    { return user("u" + strconv.Itoa(i)) }
func ip(addr string) Call   { return Call{Keys: map[string]string{"ip": addr}, Cost: 1} }

func (c Call) costing(cost int) Call { c.Cost = cost; return c }
func (c Call) as(tier string) Call   { c.Tier = tier; return c }
func (c Call) refundable() Call      { c.Refundable = true; return c }

var algorithms = []string{"token_bucket", "leaky_bucket", "fixed_window", "sliding_window", "sliding_log"}

// forEachKind runs a test for a rule on the key user that allows 5 an hour, by each algorithm and as a quota.
func forEachKind(t *testing.T, test func(t *testing.T, rule string)) {
	t.Helper()
	t.Parallel()
	rules := map[string]string{"quota": "{key: user, quota: 5/hour}"}
	for _, algorithm := range algorithms {
		rules[algorithm] = "{key: user, rate: 5/h, algorithm: " + algorithm + "}"
	}
	for name, rule := range rules {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, rule)
		})
	}
}

// commandCalls returns how often Redis has run a command, in scripts too.
func commandCalls(t testing.TB, s *store.Store, command string) int {
	t.Helper()
	stats, err := s.Client.Info(t.Context(), "commandstats").Result()
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(stats, "cmdstat_"+command+":calls=")
	number, _, _ := strings.Cut(rest, ",")
	calls, _ := strconv.Atoi(number)
	return calls
}
