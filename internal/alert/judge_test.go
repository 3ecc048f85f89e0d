package alert

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"admit/client"
	"admit/internal/bucket"
	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/metrics"
	"admit/internal/queue"
)

var ten = time.Date(2027, 3, 5, 10, 0, 0, 0, time.UTC)

type counts = metrics.Counts

func settings(t *testing.T, text string) *config.Alerts {
	t.Helper()
	return &must(config.Parse("admit.yaml", []byte("alerts: {"+text+"}"))).Alerts
}

func room(stats queue.Stats, minute counts) *metrics.Status {
	if stats.Breaker == "" {
		stats.Breaker = "closed"
	}
	return &metrics.Status{
		Subject: metrics.Subject{Kind: catalog.Room, Name: "sale"}, Room: stats, Rate: 10, SetRate: 10, Norm: -1,
		Since: metrics.Span{Seconds: 1, Counts: counts{metrics.Admitted: minute[metrics.Admitted]}}, Minute: metrics.Span{Seconds: 60, Counts: minute},
	}
}

func limitedBy(limit queue.Limit, stats queue.Stats) *metrics.Status {
	return with(room(stats, counts{}), func(s *metrics.Status) { s.Bottleneck = limit })
}

// denials is a room whose line moves, and which has had so many successes within the minute.
func denials(rate float64, successes int64, d metrics.Denials) *metrics.Status {
	totals := queue.Totals{Answers2xx: successes, Answers4xx: int64(d.Recent), Denied: int64(d.Recent)}
	s := room(queue.Stats{Waiting: 29, Totals: totals}, counts{metrics.Admitted: 1, metrics.Calls: float64(successes) + d.Recent})
	s.Rate, s.SetRate, s.Denials = rate, rate, d
	return s
}

func limit(stats bucket.Stats, minute counts) *metrics.Status {
	return &metrics.Status{Subject: metrics.Subject{Kind: catalog.Limit, Name: "sms"}, Limit: stats, Norm: -1, Minute: metrics.Span{Seconds: 60, Counts: minute}}
}

func hotLimit(key string, calls int64) *metrics.Status {
	return limit(bucket.Stats{Recent: bucket.Counts{Allowed: 1000}, Heaviest: []bucket.HeavyKey{{Key: "user", Value: key, Calls: calls}}}, counts{})
}

func quota(left int64) *metrics.Status {
	return limit(bucket.Stats{Quotas: []bucket.Usage{{Rule: "daily", Limit: 100, Used: 100 - left, Remaining: left}}}, counts{})
}

func with(s *metrics.Status, change func(*metrics.Status)) *metrics.Status {
	change(s)
	return s
}

func roundOf(second int, statuses ...*metrics.Status) *metrics.Round {
	round := &metrics.Round{At: ten.Add(time.Duration(second) * time.Second), Snapshot: new(catalog.Snapshot), Statuses: map[metrics.Subject]*metrics.Status{}}
	for _, s := range statuses {
		round.Statuses[s.Subject] = s
	}
	return round
}

// story judges ten minutes, and tells when each alert fired (+) and was resolved (-). A new leader takes over at the given seconds.
func story(cfg *config.Alerts, at func(second int) *metrics.Status, takeovers ...int) string {
	var j judge
	var told []string
	active := map[string]Alert{}
	for second := range 600 {
		round := roundOf(second, at(second))
		round.First = slices.Contains(takeovers, second)
		for _, e := range j.rule(cfg, round, active) {
			if e.Type == reworded {
				continue
			}
			sign := "+"
			if active[e.Data.key()] = e.Data; e.Type == resolved {
				delete(active, e.Data.key())
				sign = "-"
			}
			told = append(told, fmt.Sprintf("%s%s@%d", sign, e.Data.Name, second))
		}
	}
	return strings.Join(told, " ")
}

func TestConditions(t *testing.T) {
	t.Parallel()
	moving := counts{metrics.Admitted: 600}
	for _, c := range []struct {
		name, config string
		status       *metrics.Status
		want         string
	}{
		{"a fifth of a quota", "", quota(20), ""},
		{"under a fifth", "", quota(19), "+quota_low@0"},
		{"a set threshold", "quota_low: 50%", quota(49), "+quota_low@0"},
		{"none", "", quota(0), "+quota_low@0 +quota_spent@0"},
		{"a disabled alert", "disable: quota_low", quota(0), "+quota_spent@0"},
		{"a shadow quota", "", with(quota(0), func(s *metrics.Status) { s.Limit.Quotas[0].Shadow = true }), ""},
		{"many refusals", "", limit(bucket.Stats{}, counts{metrics.Allowed: 70, metrics.Refused: 30}), "+refusals@0"},
		{"a few calls, all refused", "", limit(bucket.Stats{}, counts{metrics.Refused: 99}), ""},
		{"a full room", "", room(queue.Stats{}, counts{metrics.Refused: 500}), "+refusals@0"},
		{"a sale that is over", "", room(queue.Stats{Reason: client.ReasonSoldOut, Waiting: 9}, counts{metrics.Refused: 500}), ""},
		{"a closed job room", "", with(room(queue.Stats{}, counts{metrics.Refused: 500}), func(s *metrics.Status) { s.Closed = true }), ""},
		{"a key at 70%", "", hotLimit("a", 700), ""},
		{"a key over 70%", "", hotLimit("a", 701), "+hot_key@0"},
		{"a spike", "", with(room(queue.Stats{}, counts{metrics.Joined: 501}), func(s *metrics.Status) { s.Norm = 100 }), "+traffic_spike@0"},
		{"a busy minute", "", with(room(queue.Stats{}, counts{metrics.Joined: 499}), func(s *metrics.Status) { s.Norm = 100 }), ""},
		{"no norm yet", "", room(queue.Stats{}, counts{metrics.Joined: 5000}), ""},
		{"failing calls", "", room(queue.Stats{}, counts{metrics.Calls: 100, metrics.Errors: 11}), "+upstream_errors@0"},
		{"one failure in two calls", "", room(queue.Stats{}, counts{metrics.Calls: 2, metrics.Errors: 1}), ""},
		{"a half-open breaker", "", room(queue.Stats{Breaker: "half_open"}, counts{}), "+breaker_open@0"},
		{"a trip between two looks", "", with(room(queue.Stats{}, counts{}), func(s *metrics.Status) { s.Since.Counts[metrics.Trips] = 1 }), "+breaker_open@0"},
		{"no worker", "", room(queue.Stats{Waiting: 3, Reason: client.ReasonNoWorker}, counts{}), "+stalled@60"},
		{"a pause", "", room(queue.Stats{Waiting: 3, Reason: client.ReasonPaused, WaitMillis: 1e6}, counts{}), ""},
		{"tomorrow's quota", "", limitedBy(queue.LimitQuota, queue.Stats{Waiting: 3, Active: 1, Reason: client.ReasonQuota, HeldMillis: 1e7, WaitMillis: 1e7}), ""},
		{"subjects' quotas", "", limitedBy(queue.LimitQuota, queue.Stats{Waiting: 3, Backlogged: 3, Reason: client.ReasonQuota, WaitMillis: 1e7}), ""},
		{"a subject's rate", "", limitedBy(queue.LimitPerSubject, queue.Stats{Waiting: 3, Backlogged: 3, Reason: client.ReasonPerSubject, WaitMillis: 1e7}), ""},
		{"a subject's long job", "", limitedBy(queue.LimitPerSubject, queue.Stats{Waiting: 3, Backlogged: 3, Active: 1, WaitMillis: 1e7}), ""},
		{"scheduled jobs", "", with(room(queue.Stats{}, counts{}), func(s *metrics.Status) { s.Room.Uncounted.Scheduled = 3 }), ""},
		{"those with no worker", "", with(room(queue.Stats{Reason: client.ReasonNoWorker}, counts{}), func(s *metrics.Status) { s.Room.Uncounted.Scheduled = 3 }), "+stalled@60"},
		{"hung jobs, short of a quota", "", limitedBy(queue.LimitQuota, queue.Stats{Waiting: 3, Active: 2, Reason: client.ReasonQuota}), "+stalled@60"},
		{"hung jobs, with subjects", "", room(queue.Stats{Waiting: 9, Backlogged: 7, Active: 2}, counts{}), "+stalled@60"},
		{"subjects whose upstream is down", "", room(queue.Stats{Waiting: 3, Backlogged: 3, Reason: client.ReasonUpstreamDown}, counts{}), "+stalled@60"},
		{"an odd 403", "", denials(10, 900, metrics.Denials{Run: 1, Recent: 1, Answers: 50}), ""},
		{"two in a busy room", "", denials(10, 900, metrics.Denials{Run: 2, Recent: 2, Answers: 50}), ""},
		{"three in a row", "", denials(10, 900, metrics.Denials{Run: 3, Recent: 3, Answers: 50}), "+upstream_denied@0"},
		{"many among successes", "", denials(10, 900, metrics.Denials{Recent: 30, Answers: 100}), "+upstream_denied@0"},
		{"an odd 403 in a slow room", "", denials(0.1, 5, metrics.Denials{Run: 1, Recent: 1, Answers: 6}), ""},
		{"two in a slow room", "", denials(0.1, 5, metrics.Denials{Run: 2, Recent: 2, Answers: 7}), "+upstream_denied@0"},
		{"a slow room's first answer", "", denials(0.1, 0, metrics.Denials{Run: 1, Recent: 1, Answers: 1}), "+upstream_denied@0"},
		{"only the absent", "", room(queue.Stats{Waiting: 3, Away: 3}, counts{}), ""},
		{"one a minute", "", with(room(queue.Stats{Waiting: 3}, counts{}), func(s *metrics.Status) { s.Rate, s.SetRate = 1.0/60, 1.0/60 }), "+stalled@180"},
		{"two trips", "", room(queue.Stats{}, counts{metrics.Trips: 2}), ""},
		{"three trips", "", room(queue.Stats{}, counts{metrics.Trips: 3}), "+scale_out@0"},
		{"a short line", "", room(queue.Stats{Waiting: 300, WaitMillis: 30e3}, moving), ""},
		{"a long line", "", room(queue.Stats{Waiting: 900, WaitMillis: 90e3}, moving), "+scale_out@120"},
		{"a lowered rate", "", with(room(queue.Stats{Waiting: 9}, moving), func(s *metrics.Status) { s.Rate = 3 }), "+scale_out@120"},
		{"a lowered limit that refuses", "", with(limit(bucket.Stats{}, counts{metrics.Refused: 1}), func(s *metrics.Status) { s.SetRate = 3 }), "+scale_out@120"},
	} {
		if got := story(settings(t, c.config), func(int) *metrics.Status { return c.status }, 300); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestHotKeyQuotesNoCredential(t *testing.T) {
	t.Parallel()
	text := hotKey(settings(t, ""), hotLimit("sk-0123456789abcdefghij", 900)).Text
	if want := `user "sk-01234..." made 90% of the last minute's 1000 calls`; text != want {
		t.Errorf("got %q, want %q", text, want)
	}
}

func TestNoFlapping(t *testing.T) {
	t.Parallel()
	pick := func(first bool, a, b *metrics.Status) *metrics.Status {
		return map[bool]*metrics.Status{true: a, false: b}[first]
	}
	open, calm := room(queue.Stats{Breaker: "open"}, counts{}), room(queue.Stats{}, counts{})
	stuck, moving := room(queue.Stats{Waiting: 5}, counts{}), room(queue.Stats{Waiting: 5}, counts{metrics.Admitted: 1})
	for _, c := range []struct {
		name, want string
		at         func(int) *metrics.Status
	}{
		{"a breaker that comes and goes", "+breaker_open@0 -breaker_open@211", func(s int) *metrics.Status { return pick(s%20 == 0 && s < 200, open, calm) }},
		{"a share around its threshold", "+hot_key@0", func(s int) *metrics.Status { return pick(s%100 == 0, hotLimit("a", 710), hotLimit("a", 650)) }},
		{"a trickle of entries", "+stalled@61", func(s int) *metrics.Status { return pick(s%70 == 0, moving, stuck) }},
		{"a slow but steady line", "+stalled@60 -stalled@130", func(s int) *metrics.Status { return pick(s >= 100 && s%5 == 0, moving, stuck) }},
		{"a new leader, while it calms down", "+breaker_open@0 -breaker_open@330", func(s int) *metrics.Status { return pick(s < 290, open, calm) }},
		{"denials, until a new leader has seen a success", "+upstream_denied@0 -upstream_denied@430", func(s int) *metrics.Status {
			unseen := with(denials(10, 9, metrics.Denials{Recent: 30}), func(s *metrics.Status) { s.Denials = metrics.Denials{} })
			return pick(s < 300, denials(10, 9, metrics.Denials{Run: 30, Recent: 30, Answers: 39}), pick(s < 400, unseen, denials(10, 90, metrics.Denials{Recent: 1, Answers: 50})))
		}},
		{"a quota that renews", "+quota_low@0 +quota_spent@0 -quota_low@130 -quota_spent@130", func(s int) *metrics.Status { return pick(s < 100, quota(0), quota(100)) }},
		{"a limit that is removed", "+quota_low@0 -quota_low@100", func(s int) *metrics.Status { return pick(s < 100, quota(1), calm) }},
	} {
		if got := story(settings(t, ""), c.at, 300); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestWhoTellsOfAnOutage(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		rank, downFor int
		want          string
	}{
		{0, 4, ""},
		{0, 60, "alert.firing@15 alert.resolved@100"},
		{1, 60, ""},
		{1, 200, "alert.firing@135 alert.resolved@240"},
		{2, 500, ""},
	} {
		var o outage
		var told []string
		cfg := settings(t, "")
		for second := range 600 {
			if e := o.observe(cfg, ten.Add(time.Duration(second)*time.Second), c.rank, second < 10 || second >= 10+c.downFor); e != nil {
				told = append(told, fmt.Sprintf("%s@%d", e.Type, second))
			}
		}
		if got := strings.Join(told, " "); got != c.want || o.alert.Load() != nil {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
