package rehearse

import (
	"flag"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"admit/internal/browsertest"
	"admit/internal/config"
)

var picture = flag.String("picture", "", "the absolute path of a report, to save pictures beside it and its main parts as docs/images/rehearsal.png")

func planFor(t *testing.T, settings, flags string) (*plan, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "admit.yaml")
	if err := os.WriteFile(file, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	var options Options
	if _, err := kong.Must(&options).Parse(append(strings.Fields(flags), "--config", file)); err != nil {
		t.Fatal(err)
	}
	return newPlan(options)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const (
	visitorRoom = "rooms: {r: {rate: 20/s, burst: 2, max_active: 6, absent_after: 500ms, claim_within: 2s"
	// The burst is room for a noisy machine's delays on the way to the upstream.
	jobRoom   = "rooms: {r: {rate: 20/s, burst: 20, max_active: 2, upstream: {url: 'http://upstream.invalid'}"
	shopGate  = "}}\ngate: {origin: 'http://shop.invalid', routes: [{host: '*.shop.example', path: /shop, room: r}, {path: /thanks, room: r, finish: true}]}"
	orderGate = "}}\ngate: {origin: 'http://shop.invalid', routes: [{path: /orders, methods: [PUT], room: r, subject: 'header:X-User'}]}"
)

func TestAResellersShareIsReported(t *testing.T) {
	t.Parallel()
	p := must(planFor(t, "rooms: {r: {rate: 200/s, places_per_address: 2, opens_at: 2001-01-01T00:00:00Z"+shopGate,
		"--visitors 30 --resellers 2 --jars 30 --shared-passes 4 --over 2s --visit 100ms --for 2m --leavers 0 --sleepers 0 --no-cookies 0"))
	seen := must(p.perform(t.Context(), p.newPeople(), io.Discard))
	outcome, evidence := seen.judgeFairness()
	if outcome != kept || !strings.Contains(evidence, "60 of 90 tickets") || !strings.Contains(evidence, "Of 240 copies of their passes, 120 got in") {
		t.Errorf("%s: %s", outcome, evidence)
	}
	seen.room.PlacesPerAddress = 0
	if outcome, _ := seen.judgeFairness(); outcome != broken {
		t.Errorf("with no place allowed, the verdict is %s", outcome)
	}
}

// These runs end when the crowd is through, however long that takes.
func TestACrowdGetsThrough(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ settings, flags string }{
		"visitors at the gate": {visitorRoom + ", lanes: {vip: 3}" + shopGate, "--no-cookies 10"},
		"a draw by the API":    {visitorRoom + ", opens_at: 2001-01-01T00:00:00Z}}", "--over 2s"},
		"jobs by the API":      {jobRoom + ", fair: subject}}", "--shape ramp"},
		"jobs at the gate":     {jobRoom + orderGate, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := must(planFor(t, c.settings, "--visitors 40 --over 500ms --visit 100ms --for 2m --leavers 20 --sleepers 10 --reloaders 20 "+c.flags))
			people := p.newPeople()
			for i := range people {
				people[i].comes = min(people[i].comes, p.Over) // no stragglers
			}
			seen := must(p.perform(t.Context(), people, io.Discard))
			fates := map[fate]int{}
			for _, one := range seen.people {
				fates[one.fate]++
			}
			if fates[served] < 20 || fates[stillWaiting]+fates[notYetCome]+fates[refused] > 0 {
				t.Errorf("the crowd ended as %v; %+v", fates, seen.tally)
			}
			if a := seen.answer(); a.in != fates[served] || a.left > 0 || a.tooShort != "" {
				t.Errorf("the answer is %+v", a)
			}
			if seen.tally.SocketsLost > 0 || (seen.tally.Sockets == 0) != p.room.HoldsJobs() {
				t.Errorf("of %d sockets, %d were lost", seen.tally.Sockets, seen.tally.SocketsLost)
			}
			for _, v := range seen.verdicts() {
				// Whether the rate was reached depends on the machine.
				if v.Outcome == broken && v.Promise != "Never idle" || v.Promise == "Nothing is lost" && v.Outcome != kept {
					t.Errorf("got %+v", v)
				}
			}
		})
	}
}

func TestTheSeedDecidesTheCrowd(t *testing.T) {
	t.Parallel()
	newPeople := func(seed string) []person { return must(planFor(t, visitorRoom+shopGate, "--seed "+seed)).newPeople() }
	if first := newPeople("1"); !reflect.DeepEqual(first, newPeople("1")) || reflect.DeepEqual(first, newPeople("2")) {
		t.Error("want the same crowd from the same seed, and another from another")
	}
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	const two = "rooms: {a: {rate: 1/s}, b: {rate: 1/s}}"
	for flags, want := range map[string]string{
		"":                                    "--room: a, b",
		"--room c":                            "--room: a, b",
		"--room a --via gate":                 "no route of the gate leads to a",
		"--room a --visitors=-1":              "--visitors is -1",
		"--room a --for 1ms":                  "--for is 1ms",
		"--room a --slowdown 0.5":             "--slowdown is 0.5",
		"--room a --leavers 60 --sleepers 60": "together at most 100",
	} {
		if _, err := planFor(t, two, flags); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", flags, err, want)
		}
	}
}

func TestTheStandInKeepsTheRoomAndMovesItsTimes(t *testing.T) {
	t.Parallel()
	p := must(planFor(t, visitorRoom+`, lanes: {vip: 3}, stock: 5, guard: l, paused: true, adaptive: {min: 1/s, latency: 1s},
  opens_at: 2001-01-01T10:00:00Z, closes_at: 2001-01-01T12:00:00Z`+shopGate+`
limits: {l: {rules: [{key: ip, rate: 5/m, algorithm: sliding_log}, {quota: 9/day, timezone: Asia/Shanghai}]}}`, "--for 100s --over 20s"))
	start := time.Date(2040, 1, 1, 0, 0, 0, 0, time.UTC)
	got := must(config.Parse("stand-in", must(p.standIn("http://127.0.0.1:1", strings.Repeat("s", 32), start))))
	want := *p.room
	want.Paused, want.OpensAt, want.ClosesAt = false, start.Add(10*time.Second), start.Add(95*time.Second)
	if !reflect.DeepEqual(got.Rooms["r"], &want) {
		t.Errorf("the room is %+v, want %+v", got.Rooms["r"], want)
	}
	if !reflect.DeepEqual(got.Limits, p.cfg.Limits) || !reflect.DeepEqual(got.Gate.Routes, p.cfg.Gate.Routes) {
		t.Errorf("the limits or the routes differ: %+v", got)
	}
}

func TestTheStandInHoldsNoSecretAndNoAddress(t *testing.T) {
	t.Setenv("REAL_KEY", "real-0123456789abcdef0123456789abcdef")
	p := must(planFor(t, `
rooms:
  r:
    rate: 5/s
    spend: tokens
    keep_failed: off
    per_subject: {rate: 2/s, max_active: 1}
    upstream: {url: "https://real.invalid", headers: {Authorization: "Bearer ${REAL_KEY}", X-Org: real}, fail_on: [403], usage: "json:real"}
limits: {tokens: {rules: [{quota: 9/day}]}}
gate: {routes: [{path: /, room: r, async: true}, {path: /staff, room: r, header: {X-Staff: "${REAL_KEY}"}}]}
api_keys: {real: {secret: "${REAL_KEY}", rooms: [r]}}
operators: {real: {token: "${NOT_SET_ON_A_PLANNERS_MACHINE}", role: viewer}}
alerts: {channels: {real: {type: slack, url: "${NOR_IS_THIS}"}}}`, ""))
	text := must(p.standIn("http://127.0.0.1:1", strings.Repeat("s", 32), time.Now()))
	if lower := strings.ToLower(string(text)); strings.Contains(lower, "real") || strings.Contains(lower, "invalid") {
		t.Errorf("the stand-in is %s", text)
	}
	got := must(config.Parse("stand-in", text))
	if room := got.Rooms["r"]; !reflect.DeepEqual(room.PerSubject, p.room.PerSubject) || room.KeepFailed != config.RetentionOff || !got.Gate.Routes[0].Async {
		t.Errorf("the room is %+v", room)
	}
}

func TestItSaysWhichConfigItRuns(t *testing.T) {
	t.Chdir(t.TempDir())
	expect := func(options Options, want string) {
		t.Helper()
		options.Slowdown = 1
		if got := must(newPlan(options)).describe(); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect(Options{}, "demonstration, since there is no admit.yaml")
	if err := os.WriteFile("admit.yaml", []byte(jobRoom+"}, mine: {rate: 7/s}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	expect(Options{}, "a rehearsal of admit.yaml")
	expect(Options{}, "the room mine (7/s)")
	expect(Options{Demo: true}, "demonstration, not your config")
}

func TestASettingThatIsNotListedStaysBehind(t *testing.T) {
	t.Parallel()
	type tree = map[string]any
	got := copied.pick(tree{
		"later": 1,
		"rooms": tree{"r": tree{"rate": "1/s", "later": 1, "upstream": tree{"url": "u", "later": 1}}},
		"gate":  tree{"later": 1, "routes": []any{tree{"path": "/", "later": 1}}},
	})
	want := tree{"rooms": tree{"r": tree{"rate": "1/s", "upstream": tree{}}}, "gate": tree{"routes": []any{tree{"path": "/"}}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheReportDrawsItselfFromOneFile(t *testing.T) {
	t.Parallel()
	o, path := flawless(), filepath.Join(t.TempDir(), "report.html")
	o.tally.Refusals = map[string]int{"<img src=x>": 1}
	if err := o.report().save(path); err != nil {
		t.Fatal(err)
	}
	tab := browsertest.Start(t)
	tab.Open("file://" + path)
	tab.Wait(`[...document.querySelectorAll("figure canvas")].filter((c) => c.getContext("2d").getImageData(0, 0, c.width, c.height).data.some(Boolean)).length == 4`)
	tab.WaitText("600 of 600 visitors got in")
	if outside := browsertest.Eval[int](tab, `document.querySelectorAll("[src], [href]").length`); outside > 0 {
		t.Errorf("%d elements refer to something outside the file", outside)
	}

	if *picture != "" {
		tab.Emulate(1000, 400, "light")
		tab.Open("file://" + *picture)
		tab.Wait(`document.querySelectorAll("canvas").length == 4`)
		tab.Screenshot(*picture + ".png")
		tab.Emulate(390, 400, "light")
		tab.Wait(`document.querySelector("canvas").clientWidth < 390`)
		tab.Screenshot(*picture + ".phone.png")
		tab.Emulate(1000, 400, "light")
		tab.Wait(`document.querySelector("canvas").clientWidth > 390`)
		tab.Wait(`document.body.replaceChildren(...document.querySelectorAll("h1, .figures, .advice, .plots")) ?? true`)
		tab.Screenshot("../../docs/images/rehearsal.png")
	}
}
