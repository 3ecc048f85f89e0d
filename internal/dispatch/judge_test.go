package dispatch

import (
	"strings"
	"testing"
	"time"

	"admit/internal/queue"
)

// words spells out all that the room is told of an outcome.
func words(o queue.Outcome) string {
	all := []string{"done"}
	if o.Error != "" {
		all[0] = "failed"
	}
	for _, flag := range []struct {
		is   bool
		word string
	}{
		{o.Retry, "retry"}, {o.Unknown, "unknown"}, {o.Outage, "outage"}, {o.Unreachable, "unreachable"},
		{o.Abandoned, "abandoned"}, {o.Hold != "", "hold " + o.HoldFor.String()},
	} {
		if flag.is {
			all = append(all, flag.word)
		}
	}
	return strings.Join(all, " ")
}

func TestJudge(t *testing.T) {
	answer := func(status int, end End) Exchange { return Exchange{Connected: true, Status: status, End: end} }
	pause := func(status int, d time.Duration) Exchange {
		return Exchange{Connected: true, Status: status, HasRetryAfter: true, RetryAfter: d}
	}
	for _, c := range []struct {
		name     string
		exchange Exchange
		retryOn  []int
		want     string
	}{
		{"a success", answer(200, Whole), nil, "done"},
		{"a redirect", answer(303, Whole), nil, "done"},
		{"the caller's mistake", answer(404, Whole), nil, "done"},
		{"a success with Retry-After", pause(202, time.Minute), nil, "done"},

		{"429", answer(429, Whole), nil, "failed retry outage"},
		{"429 with a pause", pause(429, time.Minute), nil, "failed retry outage hold 1m0s"},
		{"429 with a year's pause", pause(429, 8760*time.Hour), nil, "failed retry outage hold 1h0m0s"},
		{"429 whose body breaks off", answer(429, Broken), nil, "failed retry outage"},
		{"503 with a pause", pause(503, time.Second), nil, "failed retry outage hold 1s"},
		{"503 with a pause of zero", pause(503, 0), nil, "failed retry outage"},
		{"a bare 503", answer(503, Whole), nil, "failed unknown outage"},
		{"a bare 503 that is listed", answer(503, Whole), []int{503}, "failed retry outage"},
		{"a listed 409", answer(409, Whole), []int{409}, "failed retry outage"},
		{"500", answer(500, Whole), []int{503}, "failed unknown"},
		{"500 with a pause", pause(500, time.Minute), nil, "failed unknown"},
		{"502", answer(502, Whole), nil, "failed unknown outage"},
		{"504 whose caller then leaves", answer(504, Abandoned), nil, "failed unknown outage"},

		{"no connection", Exchange{End: Broken}, nil, "failed retry outage unreachable"},
		{"no connection in time", Exchange{End: TimedOut}, nil, "failed retry outage unreachable"},
		{"a reset", answer(0, Broken), nil, "failed unknown outage"},
		{"silence", answer(0, TimedOut), nil, "failed unknown outage"},
		{"an answer that breaks off", answer(200, Broken), nil, "failed unknown"},
		{"an answer that does not end", answer(200, TimedOut), nil, "failed unknown"},

		{"stopped before it connects", Exchange{End: Abandoned}, nil, "failed retry abandoned"},
		{"stopped before an answer", answer(0, Abandoned), nil, "failed unknown abandoned"},
		{"stopped in an answer", answer(200, Abandoned), nil, "failed unknown abandoned"},
	} {
		got := Judge(c.exchange, Policy{RetryOn: c.retryOn})
		if words(got) != c.want || got.Error != "" && got.Status != c.exchange.Status {
			t.Errorf("%s: got %q with status %d, want %q", c.name, words(got), got.Status, c.want)
		}
		// Being repeatable changes one thing: every failure may be retried.
		got.Retry = got.Error != ""
		if repeatable := Judge(c.exchange, Policy{Repeatable: true, RetryOn: c.retryOn}); repeatable != got {
			t.Errorf("%s, repeatable: got %q", c.name, words(repeatable))
		}
	}
}

func TestAStatusInFailOnEndsAJob(t *testing.T) {
	policy := Policy{Repeatable: true, FailOn: []int{401, 429, 500}}
	for status, want := range map[int]string{401: "failed", 429: "failed", 500: "failed unknown", 403: "done"} {
		got := Judge(Exchange{Connected: true, Status: status, HasRetryAfter: true, RetryAfter: time.Second}, policy)
		if words(got) != want || got.Status != status || got.Rejected != (want == "failed") {
			t.Errorf("%d: got %+v, want %s", status, got, want)
		}
	}
}
