package main

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	arrivalRate metric = "arrivals/s"
	busiest     metric = "most in 100 ms"
	shareOfRate metric = "% of the set rate"

	// outOfReach is a rate that no drain here attains, so that the pace is kept but never waited for.
	outOfReach = 50_000
	// backlog is how many jobs a drain is given for each second of a run.
	backlog = 10_000
)

func drainRows() []row {
	fastest := func(t *trial) { t.recordDrain(t.drainRoom(outOfReach, backlog*t.seconds, 0)) }
	keepsUp := map[metric]goal{arrivalRate: atLeastTimes(1)}
	return []row{
		{name: "drain/plain", against: "one asynq server", subject: fastest, baseline: unpaced("worker"), goals: keepsUp, alsoFar: true},
		{name: "drain/tuned", against: "16 asynq servers", subject: fastest, baseline: unpaced("workers"), goals: keepsUp, alsoFar: true},
		{name: "even/200", subject: even(200), goals: map[metric]goal{busiest: atMost(23), shareOfRate: atLeast(99)}, alsoFar: true},
		{name: "even/2000", subject: even(2000), goals: map[metric]goal{shareOfRate: atLeast(99)}},
		{name: "callbacks/burst", subject: callbacks(outOfReach, backlog)},
		{name: "callbacks/1000", subject: callbacks(1000, 2000)},
	}
}

// drainRoom fills a paused room and resumes it. With no worker processes, admit serve drains it.
func (t *trial) drainRoom(perSecond, jobs, workers int) arrivals {
	upstream := t.startUpstream()
	var flags []string
	if workers > 0 {
		flags = append(flags, "--no-worker")
	}
	s := admit(roomWith(fmt.Sprintf("rate: %d/s, paused: true, upstream: {url: %s}", perSecond, upstream.url)), flags...)(t)
	for range workers {
		t.startWorker(s.redis)
	}
	t.fill(s, jobs, jobJoin(100))
	return t.watch(upstream, s.redis, jobs, func() { t.changeRoom(s, `{"paused": false}`) })
}

func unpaced(role string) side {
	return func(t *trial) {
		upstream, s, jobs := t.startUpstream(), plain("api")(t), backlog*t.seconds
		t.fill(s, jobs, jobJoin(100))
		s.stop()
		t.recordDrain(t.watch(upstream, s.redis, jobs, func() { t.startSelf(role, s.redis.url, upstream.url) }))
	}
}

func even(perSecond int) side {
	return func(t *trial) {
		a := t.drainRoom(perSecond, perSecond*(t.seconds+1), 2)
		t.record(busiest, float64(a.mostWithin(100*time.Millisecond)))
		t.record(shareOfRate, 100*a.perSecond()/float64(perSecond))
	}
}

// callbacks admits a backlog of visitors, each of whose turns is one signed callback, and waits for them all.
func callbacks(perSecond, count int) side {
	return func(t *trial) {
		receiver := t.startUpstream()
		s := admit(roomWith(fmt.Sprintf("rate: %d/s, paused: true", perSecond)) + "callbacks: {allow: [127.0.0.1/32]}")(t)
		t.fill(s, count, joinWith(fmt.Sprintf(`{"callback_url": %q}`, receiver.url)))
		cpu, began := t.redisCPU(s.redis), time.Now()
		t.changeRoom(s, `{"paused": false}`)
		t.await("all the callbacks", func() bool { return len(receiver.seen()) >= count })
		times := receiver.seen()
		w := work{count, times[count-1].Sub(began), t.redisCPU(s.redis) - cpu}
		t.record(arrivalRate, w.perSecond())
		t.record(redisCPU, w.redisEach())
		t.record("ms until a tenth have arrived", milliseconds(times[count/10].Sub(began)))
	}
}

func (t *trial) recordDrain(a arrivals) {
	t.record(arrivalRate, a.perSecond())
	t.record(redisCPU, work{count: len(a.times), redisCPU: a.redisCPU}.redisEach())
	t.record("busiest 100 ms ÷ mean", float64(a.mostWithin(100*time.Millisecond))*10/a.perSecond())
}

// upstream answers 200 to anything, and notes when.
type upstream struct {
	url   string
	mu    sync.Mutex
	times []time.Time
}

func (t *trial) startUpstream() *upstream {
	u := new(upstream)
	u.url = t.serve(func(http.ResponseWriter, *http.Request) {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.times = append(u.times, time.Now())
	})
	return u
}

func (u *upstream) seen() []time.Time {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clip(u.times)
}

// arrivals are the times of an upstream's requests, in order, and what they cost.
type arrivals struct {
	times    []time.Time
	redisCPU time.Duration
}

// watch starts a drain, and follows it for the length of a run or until all have arrived.
func (t *trial) watch(u *upstream, redis *redisServer, all int, start func()) arrivals {
	before := t.redisCPU(redis)
	start()
	t.await("the drain to start", func() bool { return len(u.seen()) > 0 })
	for end := time.Now().Add(t.length()); time.Now().Before(end) && len(u.seen()) < all; {
		t.sleep(20 * time.Millisecond)
	}
	a := arrivals{u.seen(), t.redisCPU(redis) - before}
	if len(a.times) < 20 || len(a.times) > all {
		t.failf("%d of %d arrived", len(a.times), all)
	}
	return a
}

// perSecond leaves out the first tenth, in which connections are still being opened.
func (a arrivals) perSecond() float64 {
	times := a.times[len(a.times)/10:]
	return float64(len(times)-1) / times[len(times)-1].Sub(times[0]).Seconds()
}

// between returns how many arrived at from or later, and before to.
func (a arrivals) between(from, to time.Time) int {
	first, _ := slices.BinarySearchFunc(a.times, from, time.Time.Compare)
	end, _ := slices.BinarySearchFunc(a.times, to, time.Time.Compare)
	return end - first
}

// mostWithin returns the most arrivals in any span of the given length, wherever it starts.
func (a arrivals) mostWithin(span time.Duration) (most int) {
	first := 0
	for last, at := range a.times {
		for at.Sub(a.times[first]) >= span {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}
