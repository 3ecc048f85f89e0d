package alert

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"admit/client"
	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/metrics"
	"admit/internal/queue"
)

const (
	// A figure that has crossed its threshold must fall to this share of it to be good again.
	hysteresis = 0.8
	// Fewer failures than this in a minute are ignored, whatever their share.
	minErrors = 5
	// This many trips of a breaker in a minute call for scaling out.
	tripsToScale = 3
	// Among other answers, 401 and 403 have to be this share of the latest, and so many.
	deniedShare, minDenied = 0.25, 8
	// A room with no more calls than this in a minute is slow.
	slowCalls = 30
)

type level int

const (
	good   level = iota
	unsure       // neither starts an alert nor ends one
	bad
)

// finding is how one condition stands in one round.
type finding struct {
	Alert
	level level
	// lasting is how long it must stay bad to fire.
	lasting time.Duration
}

func find(name config.AlertName, severity config.Severity, l level, format string, args ...any) finding {
	f := finding{Alert: Alert{Name: name, Severity: severity}, level: l}
	if l == bad {
		f.Text = fmt.Sprintf(format, args...)
	}
	return f
}

func (f finding) after(d time.Duration) finding {
	f.lasting = d
	return f
}

func when(is bool) level {
	if is {
		return bad
	}
	return good
}

// over judges a figure against its threshold, given how many calls it rests on and how many it needs.
func over(figure, threshold, calls, least float64) level {
	switch {
	case figure > threshold && calls >= least:
		return bad
	case figure > threshold*hysteresis && calls >= least*hysteresis:
		return unsure
	}
	return good
}

// examine returns a finding for each condition that applies to the subject.
func examine(cfg *config.Alerts, s *metrics.Status) []finding {
	findings := traffic(cfg, s)
	if s.Kind == catalog.Room {
		findings = append(findings, upstream(cfg, s)...)
		findings = append(findings, denied(s), stalled(cfg, s), crowdedAddress(cfg, s))
	} else {
		findings = append(findings, quotas(cfg, s)...)
		findings = append(findings, hotKey(cfg, s))
	}
	findings = append(findings, scaleOut(cfg, s))
	for i := range findings {
		findings[i].Kind, findings[i].Subject = s.Kind, s.Name
	}
	return findings
}

func traffic(cfg *config.Alerts, s *metrics.Status) []finding {
	arrivals, refused, least := s.Minute.Arrivals(), s.Minute.Counts[metrics.Refused], float64(cfg.MinCalls)
	share := refused / max(arrivals, 1)
	refusals := over(share, float64(cfg.Refusals), arrivals, least)
	if s.Closed || s.Room.Reason == client.ReasonClosed || s.Room.Reason == client.ReasonSoldOut {
		refusals = good
	}
	spike := good
	if s.Norm >= 0 {
		spike = over(arrivals, cfg.TrafficSpike*s.Norm, arrivals, least)
	}
	return []finding{
		find(config.AlertRefusals, config.Warning, refusals, "%.0f of %.0f were refused in the last minute (%.0f%%)", refused, arrivals, 100*share),
		find(config.AlertTrafficSpike, config.Warning, spike, "%.0f came in the last minute, against a norm of %.0f", arrivals, s.Norm),
	}
}

func quotas(cfg *config.Alerts, s *metrics.Status) (findings []finding) {
	for _, q := range s.Limit.Quotas {
		if q.Shadow {
			continue
		}
		renews := config.Duration(time.Duration(q.ResetSeconds) * time.Second)
		left, threshold := float64(q.Remaining), float64(cfg.QuotaLow)*float64(q.Limit)
		low := when(left < threshold)
		if low == good && left < threshold/hysteresis && q.Used > 0 {
			low = unsure
		}
		for _, f := range []finding{
			find(config.AlertQuotaLow, config.Warning, low, "%d of %d left in the quota %s, which renews in %v", q.Remaining, q.Limit, q.Rule, renews),
			find(config.AlertQuotaSpent, config.Critical, when(q.Remaining <= 0), "the quota %s of %d is used up, and renews in %v", q.Rule, q.Limit, renews),
		} {
			f.Rule = q.Rule
			findings = append(findings, f)
		}
	}
	return findings
}

func hotKey(cfg *config.Alerts, s *metrics.Status) finding {
	if len(s.Limit.Heaviest) == 0 {
		return find(config.AlertHotKey, config.Warning, good, "")
	}
	key, calls := s.Limit.Heaviest[0], s.Limit.Recent.Allowed+s.Limit.Recent.Refused
	return find(config.AlertHotKey, config.Warning, over(s.HeaviestShare(), float64(cfg.HotKey), float64(calls), float64(cfg.MinCalls)),
		"%s %q made %.0f%% of the last minute's %d calls", key.Key, key.Brief(), 100*s.HeaviestShare(), calls)
}

// crowdedAddress leaves alone an address with only a few places too many, as an office has.
func crowdedAddress(cfg *config.Alerts, s *metrics.Status) finding {
	top := s.Room.TopAddress()
	return find(config.AlertCrowdedAddress, config.Warning, over(s.Room.Share(top), float64(cfg.CrowdedAddress), float64(top.Places), float64(2*s.PlacesPerAddress)),
		"%v holds %d places (%.0f%%); block it if it is a script, or add it to trusted_proxies if it is your proxy", top.Address, top.Places, 100*s.Room.Share(top))
}

func upstream(cfg *config.Alerts, s *metrics.Status) []finding {
	calls, failed := s.Minute.Counts[metrics.Calls], s.Minute.Counts[metrics.Errors]
	share := failed / max(calls, 1)
	// A breaker can open and close again between two rounds.
	open := s.Room.Breaker != "closed" || s.Since.Counts[metrics.Trips] > 0
	return []finding{
		find(config.AlertUpstreamErrors, config.Warning, over(share, float64(cfg.UpstreamErrors), failed, minErrors),
			"%.0f of %.0f calls to the backend failed in the last minute (%.0f%%)", failed, calls, 100*share),
		find(config.AlertBreakerOpen, config.Critical, when(open), "the circuit breaker has opened, with %d jobs waiting", s.Room.Waiting),
	}
}

// denied looks for an upstream that no longer takes the room's credentials, and not for one caller's mistake.
func denied(s *metrics.Status) finding {
	d, totals := s.Denials, s.Room.Totals
	// A slow room alerts after fewer denials in a row, or it would take too long.
	enough := int64(3)
	if onlyEver := totals.Answers4xx == totals.Denied && totals.Answers2xx+totals.Answers3xx == 0; onlyEver && s.Rate < 1 && s.Room.Waiting > 0 {
		enough = 1
	} else if s.Minute.Counts[metrics.Calls] <= slowCalls {
		enough = 2
	}
	l, seen := over(d.Recent/max(d.Answers, 1), deniedShare, d.Recent, minDenied), fmt.Sprintf("%.0f%% of its latest answers were", 100*d.Recent/max(d.Answers, 1))
	switch {
	case d.Run >= enough:
		l, seen = bad, "its last "+english.PluralWord(int(d.Run), "answer was", fmt.Sprint(d.Run, " answers were"))
	case l == good && totals.Denied > 0 && (d.Run > 0 || d.Answers == 0): // only another answer shows that it is over
		l = unsure
	}
	return find(config.AlertUpstreamDenied, config.Critical, l, "the upstream denies jobs: %s 401 or 403, with %d more waiting; check its key, and pause the room meanwhile", seen, s.Room.Waiting)
}

// stopped says that the room gives no turns because it is not meant to.
func stopped(s *metrics.Status) bool {
	return slices.Contains([]client.Reason{client.ReasonPaused, client.ReasonEarly, client.ReasonClosed, client.ReasonSoldOut}, s.Room.Reason)
}

// overdue counts those who wait, less the jobs that wait as meant: for a quota, their subject's pace or their time.
func overdue(s *metrics.Status) int {
	switch room := &s.Room; {
	case stopped(s), room.Reason == client.ReasonPerSubject:
		return 0
	case room.Reason == client.ReasonQuota && (room.HeldMillis > 0 || room.Active == 0):
		return 0
	case room.Reason == "", room.Reason == client.ReasonQuota: // a quota that has yet to run out explains no stall
		return present(s) - room.Backlogged
	case room.Reason == client.ReasonNoWorker: // it takes a worker to move a scheduled job to the line
		return present(s) + room.Uncounted.Scheduled
	}
	return present(s)
}

func present(s *metrics.Status) int { return s.Room.Waiting - s.Room.Away }

var stallCauses = map[client.Reason]string{
	client.ReasonNoWorker:     "no worker is running",
	client.ReasonUpstreamDown: "the upstream is down",
	client.ReasonUpstreamBusy: "the upstream has asked for a pause",
	client.ReasonStorage:      "results fill max_bytes, or Redis's memory",
}

func stalled(cfg *config.Alerts, s *metrics.Status) finding {
	l := when(overdue(s) > 0 && s.Since.Counts[metrics.Admitted] == 0)
	if s.Since.Seconds == 0 {
		l = unsure
	}
	// A slow room is not a stalled one.
	stalledAfter := max(cfg.StalledAfter.Std(), time.Duration(min(3/s.Rate, 1e9)*float64(time.Second)).Round(time.Second))
	return find(config.AlertStalled, config.Critical, l, "%d are waiting and nobody has entered for %v: %s",
		overdue(s), config.Duration(stalledAfter), cmp.Or(stallCauses[s.Room.Reason], fmt.Sprintf("%d are inside", s.Room.Active))).after(stalledAfter)
}

// scaleOut looks for demand that the backend cannot meet. Refusals alone are no sign of that: a limit is there to refuse.
func scaleOut(cfg *config.Alerts, s *metrics.Status) finding {
	scale := func(l level, format string, args ...any) finding {
		return find(config.AlertScaleOut, config.Warning, l, format, args...)
	}
	wait, sustained := time.Duration(s.Room.WaitMillis/1000)*time.Second, cfg.OverloadAfter
	switch trips := s.Minute.Counts[metrics.Trips]; {
	case trips >= tripsToScale:
		return scale(bad, "the circuit breaker has tripped %.0f times in a minute", trips)
	case s.Kind == catalog.Room && (present(s) == 0 || stopped(s) || s.Bottleneck == queue.LimitQuota || s.Bottleneck == queue.LimitPerSubject):
		return scale(good, "")
	case s.Rate < s.SetRate && (s.Kind == catalog.Room || s.Minute.Counts[metrics.Refused] > 0):
		return scale(bad, "overloaded for %v: the rate is held at %.0f%% of the set one", sustained, 100*s.Rate/s.SetRate).after(sustained.Std())
	}
	return scale(over(wait.Seconds(), cfg.OverloadWait.Std().Seconds(), 1, 1),
		"overloaded for %v: %d are waiting, the last of them for about %v", sustained, present(s), config.Duration(wait)).after(sustained.Std())
}
