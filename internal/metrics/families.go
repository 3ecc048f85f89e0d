package metrics

import (
	"cmp"
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"admit/client"
	"admit/internal/config"
)

var (
	redisUp = gauge("admit_redis_up", "Whether Redis answered this process for the whole of this scrape.")
	nodes   = gauge("admit_nodes", "Front ends that are alive.")

	callbacksStored = gauge("admit_callbacks_stored", "Callbacks that are yet to be delivered, or have been given up.", "state")

	roomWaiting    = gauge("admit_room_waiting", "Tickets in the line, with those that are away.", "room")
	roomAway       = gauge("admit_room_away", "Absent visitors, and jobs between attempts.", "room")
	roomSetAside   = gauge("admit_room_set_aside", "Places that do not count, since their address is blocked or they have a challenge to answer.", "room", "reason")
	roomTopShare   = gauge("admit_room_top_address_ratio", "The share of the places that the address with the most holds, blocked ones aside.", "room")
	roomActive     = gauge("admit_room_active", "Visitors inside, or jobs that have their turn.", "room")
	roomMaxActive  = gauge("admit_room_max_active", "The cap on active tickets, where one is set.", "room")
	roomBytes      = gauge("admit_room_stored_bytes", "The size of stored requests and results.", "room")
	roomStock      = gauge("admit_room_stock", "What is left to sell, where it is counted.", "room")
	roomEstimate   = gauge("admit_room_estimated_wait_seconds", "The wait at the back of the line, or 0 if it cannot be told.", "room")
	roomRate       = gauge("admit_room_rate", "Turns a second that are in force.", "room")
	roomSetRate    = gauge("admit_room_set_rate", "Turns a second that the operator has set.", "room")
	roomBreaker    = gauge("admit_room_breaker_open", "Whether the circuit breaker is open or half-open.", "room")
	roomState      = gauge("admit_room_state", "1 for the state that the room is in: open, closed, or why it gives no turns.", "room", "state")
	roomBottleneck = gauge("admit_room_bottleneck", "1 for what limits the room now, such as its rate, its cap or a quota.", "room", "cause")
	roomBacklogged = gauge("admit_room_backlogged", "Waiting jobs that stand behind their own subject's pace, quota, hold or breaker.", "room")
	roomScheduled  = gauge("admit_room_scheduled", "Jobs that wait for their not_before, and are not yet in the line.", "room")
	roomKept       = gauge("admit_room_kept_jobs", "Jobs that failed or expired, and can be run again.", "room")
	roomKeptBytes  = gauge("admit_room_kept_bytes", "The size of those jobs.", "room")
	roomEvicted    = counter("admit_room_kept_evicted_total", "Kept jobs that were dropped early, for lack of space.", "room")
	roomAnswers    = counter("admit_room_upstream_answers_total", "The upstream's answers to jobs, by the class of their status.", "room", "class")
	roomDenied     = counter("admit_room_upstream_denied_total", "Those that were 401 or 403.", "room")
	roomWaits      = histogram("admit_room_wait_seconds", "The time from a join, or a job's not_before, to its first turn.", "room")
	roomLatencies  = histogram("admit_room_upstream_latency_seconds", "The time that the upstream took to begin its answer to a job.", "room")
	roomEnded      = counter("admit_room_ended_total", "Tickets that have reached a final state.", "room", "state")

	roomCounters = map[Counter]family{
		Joined:          counter("admit_room_joined_total", "Tickets given out.", "room"),
		Refused:         counter("admit_room_refused_total", "Joins turned away.", "room"),
		Admitted:        counter("admit_room_admitted_total", "Turns given; a job has one for each attempt.", "room"),
		Promises:        counter("admit_room_promises_total", "Admitted tickets that were told a wait when they joined.", "room"),
		PromisedSeconds: counter("admit_room_promised_seconds_total", "The sum of the waits that those were told.", "room"),
		WaitedSeconds:   counter("admit_room_waited_seconds_total", "The sum of the waits that those had.", "room"),
		Calls:           counter("admit_room_upstream_calls_total", "Requests to the upstream or the origin.", "room"),
		Errors:          counter("admit_room_upstream_errors_total", "Those that failed or were told to slow down.", "room"),
		LatencySeconds:  counter("admit_room_upstream_seconds_total", "The sum of their latencies.", "room"),
		Trips:           counter("admit_room_breaker_trips_total", "Openings of the circuit breaker.", "room"),
	}
	finalStates = map[Counter]client.State{Done: client.Done, Failed: client.Failed, Cancelled: client.Cancelled, Expired: client.Expired}

	limitRate      = gauge("admit_limit_rate", "Calls a second that the first rate rule has in force.", "limit")
	limitSetRate   = gauge("admit_limit_set_rate", "Calls a second that the operator has set for it.", "limit")
	limitQuota     = gauge("admit_limit_quota", "The size of a quota that has no key.", "limit", "rule")
	limitQuotaLeft = gauge("admit_limit_quota_remaining", "What is left of it.", "limit", "rule")
	limitHeaviest  = gauge("admit_limit_heaviest_key_ratio", "The share of the last minute's calls that the heaviest caller made.", "limit")

	limitCounters = map[Counter]family{
		Allowed:  counter("admit_limit_allowed_total", "Calls allowed.", "limit"),
		Refused:  counter("admit_limit_refused_total", "Calls refused.", "limit"),
		Shadowed: counter("admit_limit_shadowed_total", "Allowed calls that a shadow rule would have refused.", "limit"),
		Degraded: counter("admit_limit_degraded_total", "Calls decided without Redis, counted once it is back.", "limit"),
	}
)

func putRoom(out chan<- prometheus.Metric, s *Status, settings *config.Room) {
	room := &s.Room
	roomWaiting.put(out, float64(room.Waiting), s.Name)
	roomAway.put(out, float64(room.Away), s.Name)
	if !settings.HoldsJobs() {
		roomSetAside.put(out, float64(room.Uncounted.Blocked), s.Name, string(client.ReasonBlocked))
		roomSetAside.put(out, float64(room.Uncounted.Unproven), s.Name, string(client.ReasonChallenge))
		roomTopShare.put(out, room.Share(room.TopAddress()), s.Name)
	}
	roomActive.put(out, float64(room.Active), s.Name)
	roomEstimate.put(out, room.WaitMillis/1000, s.Name)
	roomRate.put(out, s.Rate, s.Name)
	roomSetRate.put(out, s.SetRate, s.Name)
	state := "open"
	if settings.Closed {
		state = string(client.ReasonClosed)
	}
	roomState.put(out, 1, s.Name, cmp.Or(string(room.Reason), state))
	roomBottleneck.put(out, 1, s.Name, string(s.Bottleneck))
	if settings.MaxActive > 0 {
		roomMaxActive.put(out, float64(settings.MaxActive), s.Name)
	}
	if room.Stock != nil {
		roomStock.put(out, float64(*room.Stock), s.Name)
	}
	if settings.HoldsJobs() {
		putJobs(out, s)
	}
	for c, f := range roomCounters {
		f.put(out, s.reading.Totals[c], s.Name)
	}
	for c, state := range finalStates {
		roomEnded.put(out, s.reading.Totals[c], s.Name, string(state))
	}
}

func putJobs(out chan<- prometheus.Metric, s *Status) {
	room, totals := &s.Room, &s.Room.Totals
	roomBytes.put(out, float64(room.Bytes), s.Name)
	roomBreaker.put(out, truth(room.Breaker != "closed"), s.Name)
	roomBacklogged.put(out, float64(room.Backlogged), s.Name)
	roomScheduled.put(out, float64(room.Uncounted.Scheduled), s.Name)
	roomKept.put(out, float64(room.Kept), s.Name)
	roomKeptBytes.put(out, float64(room.KeptBytes), s.Name)
	roomEvicted.put(out, float64(totals.Evicted), s.Name)
	roomDenied.put(out, float64(totals.Denied), s.Name)
	for class, count := range map[string]int64{"2xx": totals.Answers2xx, "3xx": totals.Answers3xx, "4xx": totals.Answers4xx, "5xx": totals.Answers5xx} {
		roomAnswers.put(out, float64(count), s.Name, class)
	}
}

func (src Source) putHistograms(ctx context.Context, out chan<- prometheus.Metric, name string) error {
	room, err := src.Queue.Room(name)
	if err != nil {
		return err
	}
	histograms, err := room.Histograms(ctx)
	if err != nil {
		return err
	}
	if roomWaits.put(out, histograms.Wait, name); room.Settings().HoldsJobs() {
		roomLatencies.put(out, histograms.Latency, name)
	}
	return nil
}

func putLimit(out chan<- prometheus.Metric, s *Status) {
	if s.Rate > 0 {
		limitRate.put(out, s.Rate, s.Name)
		limitSetRate.put(out, s.SetRate, s.Name)
	}
	for _, quota := range s.Limit.Quotas {
		limitQuota.put(out, float64(quota.Limit), s.Name, quota.Rule)
		limitQuotaLeft.put(out, float64(quota.Remaining), s.Name, quota.Rule)
	}
	limitHeaviest.put(out, s.HeaviestShare(), s.Name)
	for c, f := range limitCounters {
		f.put(out, s.reading.Totals[c], s.Name)
	}
}

// HeaviestShare is the part of a limit's last minute that its heaviest caller has taken.
func (s *Status) HeaviestShare() float64 {
	calls := s.Limit.Recent.Allowed + s.Limit.Recent.Refused
	if calls == 0 || len(s.Limit.Heaviest) == 0 {
		return 0
	}
	return min(1, float64(s.Limit.Heaviest[0].Calls)/float64(calls))
}
