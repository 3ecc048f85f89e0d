package adapt

import (
	"math"
	"math/rand/v2"
)

// plant is a model of a backend. It is offered a rate for one second, and can do capacity calls in it.
type plant func(rate, capacity float64) sample

const ticks = 100

// queueing answers in order, and lets all that it cannot do yet wait. Each call takes cost of the rate.
func queueing(random *rand.Rand, service, cost float64) plant {
	var line []float64
	var now, due, spare float64
	return func(rate, capacity float64) sample {
		s := sample{seconds: 1}
		for range ticks {
			now += 1.0 / ticks
			for due += rate / cost / ticks; due >= 1; due-- {
				line, s.turns, s.work = append(line, now), s.turns+1, s.work+cost
			}
			spare = math.Min(spare, 1) + capacity/cost/ticks*(0.5+random.Float64())
			for ; spare >= 1 && len(line) > 0 && now-line[0] >= service; spare-- {
				line, s.calls, s.latency = line[1:], s.calls+1, s.latency+now-line[0]
			}
		}
		s.inFlight = float64(len(line))
		return s
	}
}

// shedding fails at once what it cannot do, and a share of the rest for no reason. With a
// breaker, five failures in a row stop the calls for two seconds, as they do in a job room.
func shedding(random *rand.Rand, flakiness float64, breaker bool) plant {
	var due, spare, stoppedFor, streak float64
	return func(rate, capacity float64) sample {
		s := sample{seconds: 1}
		for range ticks {
			spare = math.Min(spare+capacity/ticks, 2+capacity/20)
			if stoppedFor -= 1.0 / ticks; stoppedFor > 0 {
				continue
			}
			for due += rate / ticks * 2 * random.Float64(); due >= 1; due-- {
				s.turns, s.work, s.calls, s.latency = s.turns+1, s.work+1, s.calls+1, s.latency+0.02
				if spare >= 1 && random.Float64() >= flakiness {
					spare, streak = spare-1, 0
					continue
				}
				if s.errors, streak = s.errors+1, streak+1; breaker && streak >= 5 {
					stoppedFor, streak, s.interrupted = 2, 0, true
				}
			}
		}
		s.down = stoppedFor > 0
		return s
	}
}

// contended gets slower as it nears its capacity, as a pool of servers under random arrivals does.
func contended(random *rand.Rand, service float64) plant {
	return func(rate, capacity float64) sample {
		calls, latency := math.Min(rate, capacity), service/math.Max(0.02, 1-rate/capacity)*(0.9+0.2*random.Float64())
		return sample{seconds: 1, turns: rate, work: rate, calls: calls, latency: calls * latency, inFlight: calls * latency}
	}
}

// scraped shows its load only as Prometheus would: a mean over 15 s, taken every 15 s. At capacity the load is 0.8.
func scraped() plant {
	var second int
	var sum, shown float64
	return func(rate, capacity float64) sample {
		sum += 0.8 * rate / capacity
		if second++; second%15 == 0 {
			shown, sum = sum/15, 0
		}
		return sample{seconds: 1, value: shown, answered: true}
	}
}

// fromOutside is a plant as a limit that follows its room sees it: by its answers alone.
func fromOutside(p plant) plant {
	return func(rate, capacity float64) sample {
		s := p(rate, capacity)
		s.turns, s.work, s.inFlight = 0, 0, 0
		return s
	}
}
