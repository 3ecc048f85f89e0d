package estimate

import "testing"

// A rehearsal's crowd has this shape: a stampede into a new room, and then a ninth of that rate.
func TestAStampedeThatHasEndedIsNotForecast(t *testing.T) {
	stampede := burst(level(0.6), 0, 50, 4.8)
	for _, c := range tuningCrowds {
		goal, judged := map[string]float64{"slow lane": 0.15, "subjects": 0.2, "many subjects": 0.4}[c.name]
		if !judged {
			continue
		}
		for _, sh := range []shape{
			{name: "of 50 s", load: stampede, size: 1, stretch: 1},
			{name: "of 10 s", load: stampede, size: 2, stretch: 0.2},
			{name: "in a warm room", load: burst(level(0.6), 25, 55, 6), size: 1, stretch: 1},
		} {
			t.Run(c.name+" "+sh.name, func(t *testing.T) {
				t.Parallel()
				got := measure(t, c, sh)
				if t.Log(got); got.Error > goal {
					t.Errorf("want an error of at most %v", goal)
				}
			})
		}
	}
}

func TestAFlowThatComesBackIsForecastAsBefore(t *testing.T) {
	var a arrivals
	after := func(seconds int, each float64) float64 {
		for range seconds {
			a.observe(second, Flow{a.Seen.Count + each, a.Seen.Work + each})
		}
		return a.forecast(60*second, 0).likely * second
	}
	after(120, 20)
	if got := after(2, 0); got < 18 {
		t.Errorf("after a gap of 2 s in 20 a second, it forecasts %.1f", got)
	}
	if got := after(2, 0); got > 1 {
		t.Errorf("after 4 s of silence, it forecasts %.1f a second", got)
	}
	if got := after(1, 20); got < 16 {
		t.Errorf("a second after 20 a second came back, it forecasts %.1f", got)
	}
}
