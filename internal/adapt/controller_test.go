package adapt

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func jobs(latency float64) *settings {
	return &settings{min: 5, max: 100, latency: latency, errors: 0.05, settle: jobSettle, jobs: true}
}

func follower(latency float64) *settings {
	return &settings{min: 5, max: 100, latency: latency, errors: 0.05, settle: ownSettle}
}

// simulate returns the rate after each second. Every change must have a reason and stay within the bounds.
func simulate(t *testing.T, set *settings, rate float64, seconds int, next func(second int, rate float64) sample) (rates []float64) {
	t.Helper()
	var c controller
	for second := range seconds {
		changed, reason := c.step(set, rate, next(second, rate))
		if (changed != rate) != (reason != "") || !(changed >= set.min && changed <= set.max) {
			t.Fatalf("at %d s the rate went from %v to %v, because %q", second, rate, changed, reason)
		}
		rate, rates = changed, append(rates, changed)
	}
	return rates
}

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value / float64(len(values))
	}
	return sum
}

func TestCapacityDropsToAQuarterAndReturns(t *testing.T) {
	t.Parallel()
	const full, quarter, drop, mend, end = 120.0, 30.0, 30, 330, 600
	type random = *rand.Rand
	for _, c := range []struct {
		name  string
		set   *settings
		plant func(random) plant
		// From matchedIn seconds after the drop, the rate stays from low to high times the capacity.
		matchedIn, backIn int
		low, high         float64
	}{
		{"jobs, queueing", jobs(0.3), func(r random) plant { return queueing(r, 0.05, 1) }, 15, 70, 0.65, 1.25},
		{"jobs, queueing, a loose target", jobs(1), func(r random) plant { return queueing(r, 0.05, 1) }, 15, 70, 0.65, 1.25},
		{"jobs that cost 3", jobs(0.5), func(r random) plant { return queueing(r, 0.05, 3) }, 15, 70, 0.65, 1.25},
		{"jobs, contention", jobs(0.3), func(r random) plant { return contended(r, 0.03) }, 15, 70, 0.65, 1.25},
		{"jobs, shedding", jobs(0), func(r random) plant { return shedding(r, 0.01, false) }, 15, 70, 0.65, 1.25},
		{"jobs, shedding, with a breaker", jobs(0.3), func(r random) plant { return shedding(r, 0.01, true) }, 15, 70, 0.65, 1.25},
		{"a limit, shedding", follower(0), func(r random) plant { return fromOutside(shedding(r, 0.01, false)) }, 15, 110, 0.65, 1.25},
		{"a limit, contention", follower(0.3), func(r random) plant { return fromOutside(contended(r, 0.03)) }, 15, 110, 0.65, 1.25},
		{"a limit, queueing", follower(0.3), func(r random) plant { return fromOutside(queueing(r, 0.05, 1)) }, 15, 140, 0.35, 1.3},
		{"a query", &settings{min: 5, max: 100, target: 0.8, settle: querySettle}, func(random) plant { return scraped() }, 45, 220, 0.85, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(20) {
				backend := c.plant(rand.New(rand.NewPCG(seed, 0)))
				rates := simulate(t, c.set, 100, end, func(second int, rate float64) sample {
					if second >= drop && second < mend {
						return backend(rate, quarter)
					}
					return backend(rate, full)
				})
				held := rates[drop+c.matchedIn : mend]
				if low, high := slices.Min(held)/quarter, slices.Max(held)/quarter; low < c.low || high > c.high || mean(held) < 0.7*quarter {
					t.Errorf("seed %d: the rate ranged from %.2f to %.2f times the capacity, with a mean of %.2f", seed, low, high, mean(held)/quarter)
				}
				if slices.Min(rates[:drop]) < 100 || !slices.Contains(rates[mend:mend+c.backIn], 100) {
					t.Errorf("seed %d: the rate was not the set one before and after: %.0f", seed, rates)
				}
				for i := drop + c.matchedIn; i < end; i++ {
					if rates[i] > rates[i-1]*1.3 {
						t.Errorf("seed %d: at %d s the rate jumped from %.1f to %.1f", seed, i, rates[i-1], rates[i])
					}
				}
			}
		})
	}
}

func TestSteadySignals(t *testing.T) {
	t.Parallel()
	query := &settings{min: 5, max: 100, target: 0.8, settle: querySettle}
	both := jobs(0.3)
	both.target = 0.8
	for _, c := range []struct {
		name       string
		set        *settings
		from, want float64
		sample     sample
	}{
		{"a missing query holds the rate", query, 40, 40, sample{}},
		{"and is no reason to cut it", query, 100, 100, sample{}},
		{"and holds it though calls go well", both, 40, 40, sample{calls: 40, latency: 1}},
		{"but calls that fail still cut it", both, 40, 5, sample{calls: 40, errors: 40}},
		{"a high query cuts it though calls go well", both, 40, 5, sample{calls: 40, latency: 1, value: 2, answered: true}},
		{"a query just under its target leaves it", query, 40, 40, sample{value: 0.78, answered: true}},
		{"a query of zero lets it return", query, 40, 100, sample{answered: true}},
		{"failures just over their share cut it", jobs(0), 40, 5, sample{calls: 30, errors: 2}},
		{"an upstream that hangs", jobs(0.3), 100, 5, sample{inFlight: 50}},
		{"an open breaker holds it", jobs(0.3), 40, 40, sample{down: true, calls: 1, errors: 1}},
		{"an idle room recovers", jobs(0.3), 5, 100, sample{}},
		{"a trickle of good calls recovers", jobs(0.3), 5, 100, sample{calls: 1, latency: 0.1}},
		{"a latency close to the target recovers", jobs(0.3), 5, 100, sample{calls: 50, latency: 50 * 0.29}},
		{"a rate under the minimum is raised to it", query, 1, 5, sample{}},
	} {
		c.sample.seconds = 1
		rates := simulate(t, c.set, c.from, 600, func(int, float64) sample { return c.sample })
		if got := rates[len(rates)-1]; got != c.want || slices.Max(rates) > max(c.from, c.want) {
			t.Errorf("%s: the rate went from %v to %v, by way of %v; want %v", c.name, c.from, got, slices.Max(rates), c.want)
		}
	}
}

func TestStrayFailuresCostLittle(t *testing.T) {
	t.Parallel()
	for _, top := range []float64{3, 10, 100} {
		set, backend := jobs(0), shedding(rand.New(rand.NewPCG(1, 0)), 0.02, true)
		set.min, set.max = top/20, top
		rates := simulate(t, set, top, 3600, func(_ int, rate float64) sample { return backend(rate, 1e4) })
		if mean(rates) < 0.95*top {
			t.Errorf("with 2%% of calls failing, a rate of %v had a mean of %.1f", top, mean(rates))
		}
	}
}

func TestAnySamplesKeepTheBounds(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	some := func(most float64) float64 { return float64(random.IntN(2)) * float64(random.IntN(int(most)+1)) }
	for range 200 {
		set := &settings{min: 0.01, max: 50, latency: some(2), errors: 0.05 * some(1), target: some(2), settle: 1 + some(30), jobs: some(1) > 0}
		simulate(t, set, 50, 300, func(int, float64) sample {
			calls := some(100)
			return sample{
				seconds: some(3), calls: calls, errors: some(calls), latency: calls * some(5), turns: some(100), work: some(300),
				interrupted: some(1) > 0, inFlight: some(100), down: some(1) > 0, value: some(4) - 1, answered: random.IntN(4) > 0,
			}
		})
	}
}
