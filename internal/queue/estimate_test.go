package queue

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"testing/fstest"
	"time"

	"admit/internal/bucket"
	"admit/internal/promise"
	"admit/internal/store"
	"admit/internal/store/storetest"
)

var (
	seeds     = flag.Int("seeds", 0, "measure the estimate in every case, on so many seeds")
	firstSeed = flag.Uint64("first-seed", 1000, "the estimate was tuned on seeds below 100")
)

var shapes = map[string]shape{
	"steady": func(float64) float64 { return 1.4 },
	"ramp":   func(second float64) float64 { return 1 + min(second, 150)/120 },
	"stampede": func(second float64) float64 {
		if second >= 70 && second < 75 {
			return 15
		}
		return 1.2
	},
}

// leavers makes 30% of people leave: at any time in their wait, or within its first ten seconds.
func leavers(silent, early bool) func(*rand.Rand, *person) {
	return func(random *rand.Rand, p *person) {
		if leaves, when := random.Float64() < 0.3, random.Float64(); leaves {
			p.silent = silent
			p.patience = func(told float64) float64 {
				if early {
					told = min(told, 10)
				}
				return when * told
			}
		}
	}
}

// visits draws lengths with a mean of 10 s from a log-normal distribution.
func visits(sigma float64) func(*rand.Rand, *person) {
	return func(random *rand.Rand, p *person) {
		p.visit = 10 * math.Exp(sigma*random.NormFloat64()-sigma*sigma/2)
	}
}

// lanes sends a share of people to the fast lane, and judges the rest. Costs run from 1 to 5.
func lanes(fast float64) func(*rand.Rand, *person) {
	return func(random *rand.Rand, p *person) {
		p.Cost = 1 + random.IntN(5)
		if random.Float64() < fast {
			p.Lane, p.unjudged = "vip", true
		}
	}
}

// tenants gives a quarter of the tickets to subjects who send one each, and the rest to three heavy ones.
func tenants(random *rand.Rand, p *person) {
	p.Subject = []string{"a", "a", "a", "b", "b", "c", "", ""}[random.IntN(8)]
	if p.Subject == "" {
		p.Subject = strconv.Itoa(random.Int())
	}
}

func impatient(random *rand.Rand, p *person) {
	patience := 100 * random.ExpFloat64()
	p.patience = func(float64) float64 { return patience }
}

const (
	tenASecond = "rate: 10/s"
	capped     = "rate: 50/s, max_active: 100"
	laned      = "rate: 30/s, lanes: {vip: 3, default: 1}"
)

var slowLane = traffic{settings: laned, capacity: 10, person: lanes(0.25), overtaken: true}

var estimateCases = []struct {
	name string
	// goal is the highest error at the 90th percentile, or zero where none is promised.
	goal float64
	// quick is the shape that every test run tries, if any.
	quick string
	traffic
}{
	{"drain", 0.03, "", traffic{settings: tenASecond, capacity: 10}},
	{"new rate", 0.03, "steady", traffic{settings: "rate: 5/s", capacity: 10, change: tenASecond}},
	{"cancel", 0.15, "stampede", traffic{settings: tenASecond, capacity: 14, person: leavers(false, false)}},
	{"cancel early", 0.15, "", traffic{settings: tenASecond, capacity: 14, person: leavers(false, true)}},
	{"silent 10s", 0.15, "steady", traffic{settings: tenASecond + ", absent_after: 10s, claim_within: 5s", capacity: 14, person: leavers(true, false)}},
	{"silent 60s", 0.15, "", traffic{settings: tenASecond, capacity: 14, person: leavers(true, false)}},
	{"silent early", 0.15, "", traffic{settings: tenASecond, capacity: 14, person: leavers(true, true)}},
	{"cap even", 0.2, "", traffic{settings: capped, capacity: 10, person: visits(0.2)}},
	{"cap varied", 0.2, "steady", traffic{settings: capped, capacity: 10, person: visits(0.8)}},
	{"slow lane", 0.15, "steady", slowLane},
	{"busy lanes", 0.15, "", traffic{settings: laned, capacity: 10, person: lanes(0.7), overtaken: true}},
	{"subjects", 0, "", traffic{settings: tenASecond + ", fair: subject", capacity: 10, person: tenants, overtaken: true}},
	{"impatient", 0, "", traffic{settings: tenASecond, capacity: 10, person: impatient}},
}

func measure(t *testing.T, tr traffic, arrivals shape) promise.Accuracy {
	t.Helper()
	var waits []promise.Wait
	for i := range uint64(max(1, *seeds)) {
		waits = append(waits, simulate(benchOn(t, storetest.New(t), tr.settings), tr, arrivals, *firstSeed+i)...)
	}
	return promise.Score(waits, 0)
}

// With -seeds, this prints the first table of docs/estimate.md.
func TestEstimateMeetsItsGoals(t *testing.T) {
	t.Parallel()
	for _, c := range estimateCases {
		for _, shape := range []string{"steady", "ramp", "stampede"} {
			if *seeds == 0 && shape != c.quick {
				continue
			}
			t.Run(c.name+"/"+shape, func(t *testing.T) {
				t.Parallel()
				got := measure(t, c.traffic, shapes[shape])
				if *seeds > 0 {
					fmt.Printf("| %s | %s | %d | %.1f%% | %.0f%% | %.0f%% | ±%.1f%% |\n",
						c.name, shape, got.Count, 100*got.Error, 100*got.PlainError, 100*got.Held, 100*got.Spread)
				}
				if got.Count < 100 || c.goal > 0 && got.Error > c.goal {
					t.Errorf("got %+v, want an error of at most %v", got, c.goal)
				}
			})
		}
	}
}

// oracle stands in for arrivals.lua, and is told the shape of slowLane's arrivals in place of learning it.
// Its blanks are the shape, how many more seconds a ramp or a stampede will last, and the fast lane's work per arrival.
const oracle = `
local room = require("room")
local learnt, second = room.state.trends, (room.now - %d) / 1000
local shape, lasts, share = %q, %s, %s
local capacity = 10

local function note(lane, cost)
  learnt.count, learnt.fast = (learnt.count or 0) + 1, (learnt.fast or 0) + (lane == "vip" and cost or 0)
end

local function expect(_, span)
  local level, burst = 1.2, 0
  if shape == "ramp" then
    local growing = math.min(span / 1000, lasts)
    level = 1 + (second + growing * (1 - growing * 500 / span)) / 120
  elseif second >= 70 and second < 75 then
    burst = (15 - level) * lasts
  end
  return level * capacity * share / 1000, burst * capacity * share, 0, 0
end

return { note = note, expect = expect }
`

// With -seeds, this prints the second table of docs/estimate.md: how much of a slow lane's error is left
// when the forecast is given what no room can know. Where an oracle must guess, it has the best guess of those tried.
func TestEstimateWithAnOracle(t *testing.T) {
	t.Parallel()
	const known, counted = "0.75", "(learnt.fast or 0) / (learnt.count or 1)"
	for _, c := range []struct{ shape, name, lasts, share string }{
		{"ramp", "knows the end", "math.max(0, 150 - second)", known},
		{"ramp", "guesses the end", "20", known},
		{"ramp", "guesses the end and counts the share", "20", counted},
		{"stampede", "knows the end", "75 - second", known},
		{"stampede", "guesses the end", "3.3", known},
		{"stampede", "guesses the end and counts the share", "3.3", counted},
	} {
		knows := c.name == "knows the end"
		if *seeds == 0 && (!knows || c.shape != "stampede") {
			continue
		}
		t.Run(c.shape+"/"+c.name, func(t *testing.T) {
			start := newBench(t, laned).start.UnixMilli()
			source := fstest.MapFS{"lua/arrivals.lua": {Data: fmt.Appendf(nil, oracle, start, c.shape, c.lasts, c.share)}}
			tr := slowLane
			tr.door.Script = store.NewScript("join", source, lua, bucket.Lua)
			got := measure(t, tr, shapes[c.shape])
			if *seeds > 0 {
				fmt.Printf("| %s | %s | %.1f%% |\n", c.shape, c.name, 100*got.Error)
			}
			if got.Count < 100 || knows && got.Error > 0.15 {
				t.Errorf("got %+v; given the true arrivals, the rest of the estimate must meet the goal", got)
			}
		})
	}
}

func TestEstimateFollowsAFasterLane(t *testing.T) {
	b := newBench(t, "rate: 10/s, lanes: {vip: 9, default: 1}, absent_after: 1h")
	last := b.crowd(100, Join{Cost: 20})[99]
	// send gives the fast lane so many tickets a second.
	send := func(rate, seconds int) {
		for range seconds {
			b.crowd(rate, Join{Lane: "vip"})
			b.run(time.Second)
		}
	}
	expect := func(when string, fastRate float64) {
		t.Helper()
		got := b.poll(last)
		if want := 20 * float64(got.Position) / (10 - fastRate); math.Abs(*got.WaitSeconds/want-1) > 0.05 {
			t.Fatalf("%s: told %v s, want about %v", when, *got.WaitSeconds, want)
		}
	}
	send(2, 6)
	expect("too little has been seen", 0)
	send(2, 24)
	expect("a steady rate", 2)

	before := *b.poll(last).WaitSeconds
	b.crowd(16, Join{Lane: "vip"})
	if added := *b.poll(last).WaitSeconds - before; added < 4 {
		t.Errorf("a burst of 2 s that is still under way adds only %v s", added)
	}
	send(2, 10)
	expect("one burst is no trend", 2)
	b.advance(3 * time.Minute)
	b.tick()
	expect("the fast lane has gone quiet", 0)
}

func TestEstimateInAColdRoom(t *testing.T) {
	b := newBench(t, tenASecond)
	crowd := b.crowd(201, Join{})
	last := crowd[200]
	expect := func(when string, want float64) {
		t.Helper()
		got := b.poll(last)
		if low, high := got.WaitRangeSeconds[0], got.WaitRangeSeconds[1]; math.Abs(*got.WaitSeconds-want) > 0.01 || low > want || high < want {
			t.Fatalf("%s: told %v s (%v to %v), want %v", when, *got.WaitSeconds, low, high, want)
		}
	}
	expect("a plain backlog", 20)
	b.end(crowd[1])
	expect("one has cancelled", 19.9)
	b.run(time.Second + time.Millisecond)
	expect("the head has passed that place", 18.9)
	for _, ticket := range crowd[100:200] {
		b.end(ticket)
	}
	expect("half have cancelled", 8.9)

	b.run(10 * time.Second)
	if keys := b.keys("*:gaps"); len(keys) > 0 {
		t.Errorf("an empty line keeps %v", keys)
	}
	if wait := *b.crowd(101, Join{})[100].WaitSeconds; wait < 9 {
		t.Errorf("after one purge, a backlog of 10 s is told %v s", wait)
	}
}

func TestEstimateCountsTheCostsAhead(t *testing.T) {
	b := newBench(t, tenASecond)
	b.join(Join{})
	b.crowd(10, Join{Cost: 9})
	middle := b.join(Join{})
	b.crowd(50, Join{})
	if wait := *b.poll(middle).WaitSeconds; wait != 9.1 {
		t.Errorf("told %v s behind 91 units of work, want 9.1", wait)
	}
}

func TestEstimateFollowsWorkersThatAreAlwaysLate(t *testing.T) {
	b := newBench(t, tenASecond)
	last := b.crowd(401, Join{})[400]
	for range 100 {
		b.advance(225 * time.Millisecond)
		b.tick()
	}
	got := b.poll(last)
	if want := float64(got.Position) * 0.225; math.Abs(*got.WaitSeconds/want-1) > 0.1 {
		t.Errorf("told %v s at position %d, want about %v", *got.WaitSeconds, got.Position, want)
	}
}
