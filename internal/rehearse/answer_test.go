package rehearse

import (
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"admit/internal/queue"
)

func printed(o *observations) string {
	var out strings.Builder
	o.report().print(&out)
	return out.String()
}

func expectText(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("there is no %q in:\n%s", pattern, text)
		}
	}
}

// cutOff ends a flawless run after so many have got in.
func cutOff(in int, limit queue.Limit) *observations {
	o := flawless()
	o.samples = o.samples[:in+1]
	for i := range o.samples {
		o.samples[i].Limit = limit
	}
	for i := in; i < len(o.people); i++ {
		o.people[i].fate, o.people[i].turn, o.people[i].inside = stillWaiting, time.Time{}, period{}
	}
	return o
}

func TestTheWaitsOfThoseLeftAreProjected(t *testing.T) {
	t.Parallel()
	expectText(t, printed(cutOff(200, queue.LimitRate)), `^\n200 of 600 visitors got in within 20 seconds, with 400 still waiting`,
		`Typical wait +about 30 seconds \(projected; 10 seconds among`, `Longest wait +about 60 seconds`, `Line clears in +about 60 seconds`,
		`Held back by +rate: 10/s`, `Set rate: 2\d/s`)

	soldOut := cutOff(200, queue.LimitStock)
	soldOut.room.Stock = new(200)
	expectText(t, printed(soldOut), `Longest wait +20 seconds \(of those who got in`, `Line clears in +unknown`, `Held back by +stock: 200`, `need stock: 6\d0`)
}

func TestAShortRunKeepsNoPromise(t *testing.T) {
	t.Parallel()
	o := cutOff(40, queue.LimitRate)
	if text := printed(o); !strings.HasPrefix(text, "\nToo short to judge") || strings.Contains(text, ": kept") {
		t.Errorf("got %s", text)
	}
	o.samples[9].Active = 21
	expectText(t, printed(o), "Never over the cap: broken")
}

func TestABusyMachineIsNamedFirst(t *testing.T) {
	t.Parallel()
	o := flawless()
	o.stalls = []period{{o.start, o.start.Add(40 * time.Second)}}
	expectText(t, printed(o), `^\n600 of 600 .*\nThis machine could not keep up`)
}

func TestAdvice(t *testing.T) {
	t.Parallel()
	const noFinish, jobs = "}}\ngate: {origin: 'http://shop.invalid', routes: [{path: /, room: r}]}", ", upstream: {url: 'http://upstream.invalid'}}}"
	for _, c := range []struct{ settings, flags, want string }{
		{"rate: 300/m, max_active: 20" + noFinish, "", `(?s)finish: true.*Set max_active: \d\d0, `},
		{"rate: 300/m, max_active: 20" + shopGate, "", `^Set max_active: \d\d, `},
		{"rate: 60/m, max_active: 40" + shopGate, "--goal 30s", `^Set rate: \d\d\d/m and max_active: \d\d\d, `},
		{"rate: 100/s" + shopGate, "", `^Nothing`},
		{"rate: 100/s, per_subject: {rate: 1/s}" + jobs, "", `^Set per_subject.rate: 2/s, `},
		{"rate: 100/s, spend: l" + jobs + "\nlimits: {l: {rules: [{name: daily, quota: 90/day}]}}", "", `^Set quota: 500/day in the rule daily of the limit l, `},
	} {
		p := must(planFor(t, "rooms: {r: {"+c.settings, "--visitors 500 --over 10s "+c.flags))
		o := &observations{plan: p, people: p.newPeople(), samples: []sample{{}}}
		expectText(t, strings.Join(o.advice(&answer{}), "\n"), c.want)
	}
}

// A real run can only be slower than the model, by as much as the machine is busy.
func TestTheModelIsNoSlowerThanARealRoom(t *testing.T) {
	t.Parallel()
	p := must(planFor(t, "rooms: {r: {rate: 50/s, max_active: 2"+shopGate, "--visitors 16 --over 100ms --visit 300ms --for 2m --leavers 0 --sleepers 0 --reloaders 0 --no-cookies 0"))
	people := p.newPeople()
	for i := range people {
		people[i].comes = 0
	}
	o := must(p.perform(t.Context(), people, io.Discard))
	a, model := o.answer(), o.stages()[0].longestWait()
	if a.in != 16 || a.limit != queue.LimitCap || model < time.Second || a.clears < model*3/4 {
		t.Errorf("the model's longest wait is %v, and the run gave %+v", model, a)
	}
}
