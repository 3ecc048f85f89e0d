package chaos

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"admit/e2e/harness"
	"admit/internal/store/storetest"
)

// durable makes a Redis keep what it has acknowledged.
var durable = []string{"--appendonly", "yes", "--appendfsync", "always"}

// topology is a Redis setup.
type topology struct {
	url string
	// nodes hold data, and others are only asked the way.
	nodes, others []*storetest.Server
	// master returns the node that holds a key.
	master func(key string) *storetest.Server
	// settle returns once every master has its replica, after any failover that is due.
	settle func()
	// own are the faults that only this topology can have.
	own map[string]func(*world)
}

func single(t *testing.T) topology {
	own := map[string]func(*world){}
	if long {
		own["Redis's clock steps"] = steppingClock(t)
	}
	server := storetest.Start(t, durable...)
	master := func(string) *storetest.Server { return server }
	return topology{url: server.URL, nodes: []*storetest.Server{server}, master: master, settle: func() {}, own: own}
}

func sentinel(t *testing.T) topology {
	group := storetest.StartSentinel(t)
	master := func(string) *storetest.Server { return group.Master() }
	return topology{url: group.URL, nodes: group.Nodes, others: group.Sentinels, master: master, settle: group.Heal}
}

func cluster(t *testing.T) topology {
	c := storetest.StartCluster(t)
	return topology{url: c.URL, nodes: c.Nodes, master: c.Master, settle: c.Heal, own: map[string]func(*world){
		"a slot moves": func(w *world) {
			c.MoveSlot(w.anyKey(), func(*storetest.Server) { time.Sleep(outage / 2) })
			c.Heal()
		},
	}}
}

// process is a front end or a worker, with its link to Redis.
type process struct {
	*harness.Node
	link *link
}

// world is two front ends and two workers on one topology, with all that they talk to.
type world struct {
	topology
	t       *testing.T
	history History
	stack   *harness.Stack
	meter   *meter
	dice    dice

	fronts, workers []*process
	upstreams       map[string]*upstream
	receiver        *receiver
	crowd           *crowd
	dismiss         context.CancelFunc
}

// newWorld starts six rooms, of which three have the given rate.
func newWorld(t *testing.T, redis topology, rate float64) *world {
	w := &world{topology: redis, t: t, meter: startMeter(t), dice: newDice(t.Name()), receiver: startReceiver(t), upstreams: map[string]*upstream{}}
	w.history.Alone = long
	w.history.Rooms = []*Room{
		{Name: "orders", Rate: rate, Burst: 1, MaxActive: max(16, int(rate/4)), Jobs: true, Paced: true},
		{Name: "mail", Rate: rate, Burst: 5, MaxActive: max(16, int(rate/4)), Jobs: true, Paced: true, Idempotent: true},
		{Name: "serial", Rate: rate / 4, Burst: 1, MaxActive: 1, Jobs: true},
		{Name: "api", Rate: max(20, rate/4), Burst: 1, MaxActive: 16, Jobs: true, Gate: true},
		{Name: "tenants", Rate: max(20, rate/2), Burst: 1, MaxActive: 4, Jobs: true, Idempotent: true, SubjectRate: 4},
		{Name: "sale", Rate: rate, Burst: 5, MaxActive: int(rate / 2)},
	}
	for _, room := range w.history.Rooms {
		if room.Jobs {
			room.MaxResult, w.upstreams[room.Name] = 1024, startUpstream(t)
		}
	}
	w.stack = harness.On(t, w.url, w.config(1))
	w.stack.Files, w.stack.Env = worldFiles, append(w.stack.Env, "ADMIT_MEMORY_LIMIT="+worldMemory)
	start := func(as func(...string) *harness.Node, args ...string) *process {
		link := newLink(t, slices.Concat(w.nodes, w.others))
		return &process{as(append(args, "--redis", link.addresses.Replace(w.url))...), link}
	}
	for range 2 {
		w.fronts = append(w.fronts, start(w.stack.Serve, "--no-worker"))
		w.workers = append(w.workers, start(w.stack.Worker, "--admin-listen", "127.0.0.1:"+storetest.FreePort(t)))
	}
	w.watchAll()
	return w
}

// config writes the rooms down, with a share of their rates.
func (w *world) config(share float64) string {
	text := "callbacks: {allow: [127.0.0.1/32]}\ngate: {routes: [{path: /, room: api, wait: 10s}]}\nrooms:\n"
	for _, room := range w.history.Rooms {
		// No visitor is ever absent, and a client that noise holds up still finds its final ticket.
		kind := "absent_after: 5m, claim_within: 5m"
		if room.Jobs {
			kind = fmt.Sprintf("upstream: {url: %s, timeout: 3s, idempotent: %v, max_result: 1KiB, retry_on: [503]", w.upstreams[room.Name].url, room.Idempotent)
			if room.SubjectRate > 0 { // its upstream refuses some at first
				kind += fmt.Sprintf(", attempts: 2, fail_on: [409]}, per_subject: {rate: %v/s, max_active: 1}", room.SubjectRate*share)
			} else {
				kind += "}, keep_failed: 45s"
			}
		}
		text += fmt.Sprintf("  %s: {rate: %v/s, burst: %d, max_active: %d, keep: %s, %s}\n",
			room.Name, room.Rate*share, room.Burst, room.MaxActive, scaled("10m", "45s"), kind)
	}
	return text
}

func (w *world) processes() []*process { return slices.Concat(w.fronts, w.workers) }

// watchAll has the meter follow whatever runs now.
func (w *world) watchAll() {
	for _, p := range w.processes() {
		w.meter.watch(p.PID())
	}
	for _, node := range w.nodes {
		w.meter.watchRedis(node)
	}
}

// open lets the crowd in, with up to two seconds' worth of tickets in each room, and waits out the calm.
func (w *world) open(calm time.Duration) {
	ctx, cancel := context.WithCancel(w.t.Context())
	w.history.Calm = Span{now(), now() + calm}
	w.dismiss, w.crowd = cancel, &crowd{
		ctx: ctx, fronts: []string{w.fronts[0].API, w.fronts[1].API}, gates: []string{w.fronts[0].Gate, w.fronts[1].Gate},
		admins: []string{w.fronts[0].Admin, w.fronts[1].Admin}, schedules: !long || len(w.nodes) > 1,
		callbackURL: w.receiver.url,
		calmUntil:   w.history.Calm.To, surprise: w.t.Error,
	}
	w.t.Cleanup(w.crowd.clients.Wait)
	for _, room := range w.history.Rooms {
		w.crowd.add(room, min(int(2*room.Rate), 20*room.MaxActive, cmp.Or(int(4*room.SubjectRate), 400)))
	}
	time.Sleep(calm)
}

// judge lets every ticket end, completes the history and has it checked.
func (w *world) judge() {
	const patience = 4 * time.Minute
	w.crowd.leaving.Store(true)
	defer time.AfterFunc(patience, w.dismiss).Stop()
	w.crowd.clients.Wait()
	for deadline := time.Now().Add(patience); ; time.Sleep(250 * time.Millisecond) {
		if w.history.Leftovers = w.leftovers(); len(w.history.Leftovers) == 0 && w.collectCallbacks() || time.Now().After(deadline) {
			break
		}
	}
	w.collectCallbacks()
	for _, room := range w.history.Rooms {
		if room.Jobs {
			room.Requests = w.upstreams[room.Name].seen()
		}
	}
	w.history.Noise = w.meter.read()
	verdict := Check(&w.history)
	w.t.Logf("noise was %v in all\n%s", w.history.Noise.During(Span{0, now()}).Round(time.Millisecond), strings.Join(verdict.Figures, "\n"))
	for _, violation := range verdict.Violations[:min(20, len(verdict.Violations))] {
		w.t.Errorf("promise %d: %s", violation.Promise, violation.Evidence)
	}
}

// collectCallbacks reports whether all have come.
func (w *world) collectCallbacks() (all bool) {
	all = true
	for _, room := range w.history.Rooms {
		c := checker{Room: room, verdict: &Verdict{}}
		for _, t := range room.Tickets {
			t.Callbacks = w.receiver.seen(t.ID)
			c.calledBack(t)
		}
		all = all && len(c.verdict.Violations) == 0
	}
	return all
}

var (
	// idleKey matches what Redis holds with no live ticket: settings, counts, who is running, and a day's record of visitors.
	idleKey = regexp.MustCompile(`^admit:\{meta\}|^admit:\{room\.\w+\}:(settings|state|histograms)$|^admit:\{room\.sale\}:(tickets|kept)$|^asynq:queues|^asynq:\{.*\}:(processed|failed)`)
	// liveKey matches what only an unfinished ticket has. The short run cannot wait for the rest to go.
	liveKey = regexp.MustCompile(`^admit:\{room\.\w+\}:(line|timers|outbox|backlogs|schedule)$`)
)

// leftovers returns a few of the keys that should be gone and have no expiry.
func (w *world) leftovers() (keys []string) {
	for _, node := range w.nodes {
		for _, key := range node.Client.Keys(w.t.Context(), "*").Val() {
			if scaled(liveKey.MatchString(key), !idleKey.MatchString(key)) && node.Client.TTL(w.t.Context(), key).Val() == -1 {
				if keys = append(keys, key); len(keys) == 10 {
					return keys
				}
			}
		}
	}
	return keys
}
