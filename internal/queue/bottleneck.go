package queue

import (
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"admit/client"
	"admit/internal/config"
)

// Limit is one word for what holds a line back.
type Limit string

// The limits.
const (
	LimitNothing    Limit = "nothing"
	LimitRate       Limit = "rate"
	LimitAdaptive   Limit = "adaptive" // a rate that admit has lowered
	LimitCap        Limit = "cap"
	LimitStock      Limit = "stock"
	LimitQuota      Limit = "quota"
	LimitUpstream   Limit = "upstream"
	LimitPerSubject Limit = "per_subject"
	LimitStorage    Limit = "storage"
	LimitSchedule   Limit = "schedule" // the jobs' own not_before
	LimitOpening    Limit = "opening"
	LimitPaused     Limit = "paused"
	LimitClosed     Limit = "closed"
	LimitNoWorker   Limit = "no_worker"
)

// Bottleneck is what holds a room back now.
type Bottleneck struct {
	Limit Limit `json:"limit"`
	// Text is one sentence that names the limit, and says when the line will clear.
	Text string `json:"text"`
	// ClearSeconds is how long those who wait now will take to go in. It is nil where that cannot be told.
	ClearSeconds *float64 `json:"clear_seconds"`
}

// Bottlenecks finds rooms' bottlenecks. The zero value is ready, and it is safe for concurrent use.
// Keep one, since its memory is what keeps an answer from alternating between the rate and the cap.
type Bottlenecks struct {
	capped sync.Map // by room name, the max_active that was last found to be the limit
}

// A cap that has become the limit stays so until the rate would fill less than this share of it.
const capRelief = 0.75

// stops are the reasons for which a line stands still, each with what will move it.
var stops = map[client.Reason]struct {
	limit        Limit
	cause, until string
}{
	client.ReasonEarly:        {LimitOpening, "The room has not opened", "it opens"},
	client.ReasonPaused:       {LimitPaused, "The room is paused", "it is resumed"},
	client.ReasonClosed:       {LimitClosed, "The room is closed", "it is reopened"},
	client.ReasonSoldOut:      {LimitStock, "The stock has run out", "there is more"},
	client.ReasonNoWorker:     {LimitNoWorker, "No worker is running", "one starts"},
	client.ReasonUpstreamDown: {LimitUpstream, "The upstream is failing", "it recovers"},
	client.ReasonStorage:      {LimitStorage, "Results fill max_bytes", "old ones are forgotten"},
}

// Find returns the bottleneck of a room, given the stats that it has just returned.
// The set rate is the operator's, which an adaptive rate may be below.
func (b *Bottlenecks) Find(r *Room, stats *Stats, set config.Rate) Bottleneck {
	present, scheduled := stats.Waiting-stats.Away, stats.Uncounted.Scheduled
	switch stop, stopped := stops[stats.Reason]; {
	case stopped && stats.Waiting == 0:
		return Bottleneck{Limit: stop.limit, Text: stop.cause + ", and nobody is waiting."}
	case stopped:
		return Bottleneck{Limit: stop.limit, Text: fmt.Sprintf("%s, so the line of %s will not move until %s.", stop.cause, comma(stats.Waiting), stop.until)}
	case stats.Waiting == 0 && scheduled > 0:
		return Bottleneck{Limit: LimitSchedule, Text: fmt.Sprintf("Nothing is due: %s scheduled for later.", comma(scheduled))}
	case stats.Waiting == 0:
		return Bottleneck{LimitNothing, "Nothing is limiting the room: nobody is waiting.", new(0.0)}
	case present == 0 && r.Settings().HoldsJobs():
		return Bottleneck{Limit: LimitUpstream, Text: fmt.Sprintf("The upstream's answers are the limit: %s waiting to be tried again.", comma(stats.Waiting))}
	case present == 0:
		return Bottleneck{LimitNothing, "Nothing is limiting the room: all who have a place are absent.", new(0.0)}
	}
	limit, cause := b.pace(r, stats, set)
	found, outlook := Bottleneck{Limit: limit}, fmt.Sprintf("it is too soon to tell when the line of %s will clear", comma(present))
	latest := r.latest.Load()
	switch {
	case latest == nil:
	case len(latest.Depths) > 0 && stats.waitIsKnown:
		found.ClearSeconds = new(math.Round(stats.WaitMillis) / 1000)
		outlook = fmt.Sprintf("%s waiting, and the longest line of a subject will clear in about %s", comma(present), Roughly(millis(stats.WaitMillis).duration()))
	case waitsForSubjects(stats) || len(latest.Depths) > 0:
		outlook = comma(present) + " waiting, and each subject's line clears in its own time"
	case latest.Stock != nil && latest.Stock.runsOut(float64(present+stats.Active)):
		outlook = fmt.Sprintf("the stock of %s will probably run out before the line of %s clears", comma(int(latest.Stock.Left)), comma(present))
	default:
		if stats.waitIsKnown {
			found.ClearSeconds = new(math.Round(stats.WaitMillis) / 1000)
			outlook = fmt.Sprintf("the line of %s will clear in about %s", comma(present-stats.Backlogged), Roughly(millis(stats.WaitMillis).duration()))
		}
		if stats.Backlogged > 0 {
			outlook += fmt.Sprintf(", apart from %s held for their subjects", comma(stats.Backlogged))
		}
	}
	found.Text = cause + "; " + outlook + "."
	return found
}

// waitsForSubjects reports whether the room could take more than its subjects may give it.
func waitsForSubjects(stats *Stats) bool {
	if stats.paced {
		return stats.subjectsBind
	}
	return stats.Backlogged > 0 && stats.Waiting-stats.Away <= stats.Backlogged
}

// pace says what sets the speed of a line that is moving, or will move by itself.
func (b *Bottlenecks) pace(r *Room, stats *Stats, set config.Rate) (Limit, string) {
	settings := r.Settings()
	switch {
	case stats.Reason == client.ReasonQuota:
		return LimitQuota, "The quota is the limit"
	case stats.Reason == client.ReasonUpstreamBusy:
		return LimitUpstream, "The upstream has asked for a pause"
	case waitsForSubjects(stats):
		return LimitPerSubject, "Each subject's own pace is the limit"
	case b.isCapped(r, stats, settings):
		return LimitCap, fmt.Sprintf("The cap of %s at once is the limit", comma(settings.MaxActive))
	case settings.Adaptive != nil && settings.Rate.PerSecond() < set.PerSecond():
		return LimitAdaptive, fmt.Sprintf("The adaptive rate is the limit, at %.0f%% of %v", 100*settings.Rate.PerSecond()/set.PerSecond(), set)
	}
	return LimitRate, fmt.Sprintf("The rate of %v is the limit", settings.Rate)
}

// isCapped goes by the mean length of a visit, since a cap that sets the pace has a free slot after every exit,
// and one that does not is sometimes full by chance.
func (b *Bottlenecks) isCapped(r *Room, stats *Stats, settings *config.Room) bool {
	var load float64
	if latest := r.latest.Load(); latest != nil {
		load = latest.room.CapLoad(latest.last())
	}
	if load >= 1 && stats.Active >= settings.MaxActive {
		b.capped.Store(r.Name, settings.MaxActive)
	} else if load < capRelief {
		b.capped.Delete(r.Name)
	}
	capped, _ := b.capped.Load(r.Name)
	return capped == settings.MaxActive
}

func comma(n int) string { return humanize.Comma(int64(n)) }

// Roughly writes a span as a person would say it: "40 seconds", "3 minutes". It is never less than "1 second".
func Roughly(d time.Duration) string {
	unit, name := time.Second, "second"
	switch {
	case d >= 72*time.Hour:
		unit, name = 24*time.Hour, "day"
	case d >= 3*time.Hour:
		unit, name = time.Hour, "hour"
	case d >= 2*time.Minute:
		unit, name = time.Minute, "minute"
	}
	return english.Plural(max(1, int(d.Round(unit)/unit)), name, "")
}
