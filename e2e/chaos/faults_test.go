package chaos

import (
	"crypto/sha256"
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"admit/internal/store/storetest"
)

// outage is how long most faults last.
const outage = time.Second

// dice decide which faults come. The same seed gives the same faults, though never the same timing.
type dice = *rand.Rand

func newDice(name string) dice { return rand.New(rand.NewChaCha8(sha256.Sum256([]byte(seed + name)))) }

func pick[T any](d dice, from []T) T { return from[d.IntN(len(from))] }

func names[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

// step is a moment in a job's way, known by what passes on the link of the process that takes it.
type step struct {
	name           string
	front          bool
	request, reply string
}

var (
	release = step{name: "release", request: "}:tickets", reply: "\xa5turns\x91"}
	start   = step{name: "start", request: "\xa5start"}
)

var steps = []step{
	{name: "parking", front: true, request: "admit:job"},
	{name: "commit", front: true, request: "not_after"},
	{name: "a proxied start", front: true, request: "\xa6caller", reply: "booking"},
	release,
	{name: "promotion", request: "\r\nroom.", reply: "*0\r\n"},
	{name: "dequeue", request: "}:pending", reply: "admit:job"},
	start,
	{name: "finish", request: "\xa6finish"},
}

// faults each return once they are mended.
var faults = map[string]func(*world){
	"a front end is killed":           func(w *world) { w.atStep(true, w.kill) },
	"a worker is killed":              func(w *world) { w.atStep(false, w.kill) },
	"a front end freezes":             func(w *world) { w.atStep(true, w.freeze) },
	"a worker freezes":                func(w *world) { w.atStep(false, w.freeze) },
	"a worker is killed in a send":    func(w *world) { w.inSend(w.workers, w.kill) },
	"a front end is killed in a send": func(w *world) { w.inSend(w.fronts, w.kill) },
	"a worker freezes in a send":      func(w *world) { w.inSend(w.workers, w.freeze) },
	"replies are lost": func(w *world) {
		for _, s := range steps {
			w.at(s, func(*process) (bool, func()) { return true, func() {} })
		}
	},
	"a link is slow": func(w *world) {
		link := pick(w.dice, w.processes()).link
		link.delay.Store(int64(pick(w.dice, []time.Duration{30 * ms, 150 * ms, 600 * ms})))
		time.Sleep(outage)
		link.delay.Store(0)
	},
	"a link is cut": func(w *world) {
		link := pick(w.dice, w.processes()).link
		link.cut.Store(true)
		time.Sleep(w.shortOrPastLeases())
		link.cut.Store(false)
	},
	"Redis freezes": func(w *world) {
		master, length := w.master(w.anyKey()), w.shortOrPastLeases()
		w.at(pick(w.dice, steps), func(*process) (bool, func()) {
			master.Freeze()
			return false, func() {
				time.Sleep(length)
				master.Thaw()
				w.settle()
			}
		})
	},
	"Redis is out of memory": func(w *world) {
		master := w.master(w.anyKey())
		w.crowd.redisWasFull.Store(true)
		limitMemory(w.t, master, "1")
		time.Sleep(outage)
		limitMemory(w.t, master, "0")
	},
	"a rolling restart": func(w *world) {
		storetest.Await(w.t, "an open WebSocket", func() bool { return w.crowd.sockets.Load() > 0 })
		for _, p := range w.processes() {
			p.Stop()
			w.restart(p)
		}
	},
	"a reload": func(w *world) {
		for _, share := range []float64{0.5, 1} {
			w.stack.WriteConfig(w.config(share))
			for _, front := range w.fronts {
				front.Signal(syscall.SIGHUP)
			}
			time.Sleep(outage / 2)
		}
	},
	"slow clients fill a front end": slowClients,
	"an upstream misbehaves":        func(w *world) { w.upset(&w.upstreams[pick(w.dice, names(w.upstreams))].peer) },
	"the receiver misbehaves":       func(w *world) { w.upset(&w.receiver.peer) },
}

// crashRedis is a restart from the disk, or a failover.
func crashRedis(w *world) {
	key := w.anyKey()
	master := w.master(key)
	w.at(pick(w.dice, steps), func(*process) (bool, func()) {
		master.Kill()
		return true, func() {
			if len(w.nodes) == 1 {
				time.Sleep(outage)
				master.Restart()
			}
			w.master(key)
			w.settle()
		}
	})
}

// A blow strikes a process, or its Redis. It says whether the reply in hand is lost, and how to mend the harm.
type blow func(*process) (lose bool, mend func())

func (w *world) kill(p *process) (bool, func()) {
	p.Kill()
	return true, func() {
		time.Sleep(outage / 2)
		w.restart(p)
	}
}

// restart insists as a supervisor does: a process exits if Redis is slow to answer at its start.
func (w *world) restart(p *process) { storetest.Await(w.t, "a process to start", p.TryStart) }

func (w *world) freeze(p *process) (bool, func()) {
	p.Signal(syscall.SIGSTOP)
	return false, func() {
		time.Sleep(w.shortOrPastLeases())
		w.history.Thaws = append(w.history.Thaws, now())
		p.Signal(syscall.SIGCONT)
	}
}

// shortOrPastLeases is how long a silence lasts. Some outlast a job's lease, and bring a failover about.
func (w *world) shortOrPastLeases() time.Duration {
	return pick(w.dice, scaled([]time.Duration{outage}, []time.Duration{outage / 10, outage, 2 * outage, 8 * outage}))
}

func (w *world) atStep(front bool, strike blow) {
	w.at(pick(w.dice, slices.DeleteFunc(slices.Clone(steps), func(s step) bool { return s.front != front })), strike)
}

// at strikes the first process for which Redis has just run a step, before it hears of that.
func (w *world) at(s step, strike blow) {
	w.t.Logf("\tafter %s", s.name)
	targets, chosen, mended := w.workers, make(chan struct{}, 1), make(chan func(), 1)
	if s.front {
		targets = w.fronts
	}
	chosen <- struct{}{}
	for _, p := range targets {
		p.link.trap.Store(&trap{s.request, s.reply, func() bool {
			select {
			case <-chosen:
				lose, mend := strike(p)
				mended <- mend
				return lose
			default:
				return false
			}
		}})
	}
	w.mend(mended, s.name)
}

// inSend strikes one of the senders while an upstream holds a request, which half the time is that sender's.
func (w *world) inSend(senders []*process, strike blow) {
	victim, room, mended := pick(w.dice, senders), pick(w.dice, names(w.upstreams)), make(chan func(), 1)
	if slices.Contains(w.fronts, victim) {
		room = "api"
	}
	w.upstreams[room].onNext.Store(new(func() {
		_, mend := strike(victim)
		mended <- mend
	}))
	w.mend(mended, "a send")
}

func (w *world) mend(mended <-chan func(), awaited string) {
	select {
	case mend := <-mended:
		mend()
	case <-time.After(90 * time.Second):
		w.t.Fatalf("waited in vain for %s", awaited)
	}
}

// upset takes a peer through every bad mood.
func (w *world) upset(p *peer) {
	for _, m := range []mood{trickles, endless, declines, resets, hangs} {
		p.mood.Store(m)
		time.Sleep(pick(w.dice, scaled([]time.Duration{outage / 4}, []time.Duration{outage / 10, outage / 4, outage / 4, outage, 4 * outage})))
	}
	p.mood.Store(well)
}

// anyKey is in the slot of a room.
func (w *world) anyKey() string {
	return "admit:{room." + pick(w.dice, w.history.Rooms).Name + "}:state"
}

func limitMemory(t *testing.T, server *storetest.Server, bytes string) {
	if err := server.Client.ConfigSet(t.Context(), "maxmemory", bytes).Err(); err != nil {
		t.Fatal(err)
	}
}

// The short run deals the faults out among the topologies. The long one gives each all of them,
// round after round, until the three together have had 100,000 tickets and 200 faults.
func TestThePromisesHoldUnderFaults(t *testing.T) {
	share(t)
	deck, tests := names(faults), map[string]func(*testing.T){}
	shuffle(newDice(t.Name()), deck)
	topologies := map[string]func(*testing.T) topology{"single": single, "sentinel": sentinel, "cluster": cluster}
	for i, name := range names(topologies) {
		tests[name] = func(t *testing.T) {
			w := newWorld(t, topologies[name](t), scaled(20.0, 40))
			hand := map[string]func(*world){"Redis is killed": crashRedis}
			if maps.Copy(hand, w.own); long {
				hand["a process can open nothing"] = noDescriptors
			}
			for _, fault := range scaled(deck[i*len(deck)/3:(i+1)*len(deck)/3], deck) {
				hand[fault] = faults[fault]
			}
			w.open(scaled(4*time.Second, 20*time.Second))
			count := w.play(hand, func(count int) bool {
				return scaled(count == len(hand), count >= 67 && w.crowd.joins.Load() >= 33_400)
			})
			w.judge()
			t.Logf("%d tickets went through %d faults, with seed %s", w.crowd.joins.Load(), count, seed)
		}
	}
	if long {
		tests["soak"] = soak
	}
	together(t, tests)
}

func shuffle(d dice, deck []string) {
	d.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
}

// play brings the faults about, round after round, until it has had enough. It returns their number.
func (w *world) play(hand map[string]func(*world), enough func(count int) bool) (count int) {
	for order := names(hand); !enough(count); count++ {
		if count%len(order) == 0 {
			shuffle(w.dice, order)
		}
		name := order[count%len(order)]
		w.t.Logf("%v, after %d joins: %s", now().Round(time.Millisecond), w.crowd.joins.Load(), name)
		hand[name](w)
		w.watchAll()
		time.Sleep(scaled(outage/4, outage))
	}
	return count
}
