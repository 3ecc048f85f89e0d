package queue

import (
	"slices"
	"testing"
	"time"

	"admit/client"
)

// sends runs the room as a worker does, for the given time, and returns the jobs in the order sent.
func (b *bench) sends(d time.Duration, jobs []*Ticket, outcome func(*Ticket) Outcome) (sent []*Ticket) {
	b.t.Helper()
	for end := b.now().Add(d); b.now().Before(end); {
		reply := b.tick()
		for _, turn := range reply.Turns {
			job := jobs[slices.IndexFunc(jobs, func(t *Ticket) bool { return t.UUID == turn.ID.uuid() })]
			b.attempt(job, outcome(job))
			sent = append(sent, job)
		}
		if len(reply.Turns) == 0 {
			b.advance(min(reply.Sleep.duration().Truncate(time.Microsecond)+time.Microsecond, end.Sub(b.now())))
		}
	}
	return sent
}

// lineUp fills a paused room with so many jobs of each subject, and resumes it.
func (b *bench) lineUp(settings string, each int, subjects ...string) (all []*Ticket, of map[string][]*Ticket) {
	b.set(settings + ", paused: true")
	of = map[string][]*Ticket{}
	for _, subject := range subjects {
		of[subject] = b.crowd(each, Join{Subject: subject})
		all = append(all, of[subject]...)
	}
	b.set(settings)
	return all, of
}

func failing(bad []*Ticket, failure Outcome) func(*Ticket) Outcome {
	return func(job *Ticket) Outcome {
		if slices.Contains(bad, job) {
			return failure
		}
		return Outcome{}
	}
}

func TestAJobThatIsAlwaysDeclinedLetsOthersRunAndFailsInTheEnd(t *testing.T) {
	t.Parallel()
	bare429 := Outcome{Error: "429", Status: 429, Retry: true, Outage: true, Pause: time.Second}
	for name, c := range map[string]struct {
		settings string
		answer   Outcome
		bad      int
	}{
		"fast":                {"rate: 100/s", declined(time.Second), 1},
		"slow":                {"rate: 1/m", declined(time.Second), 1},
		"without Retry-After": {"rate: 1/m", bare429, 1},
		"several":             {"rate: 10/s, max_active: 1", declined(time.Minute), 4},
		"within a subject":    {"rate: 10/s, fair: subject", declined(time.Second), 1},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, "rate: 1/s"+upstream)
			jobs, _ := b.lineUp(c.settings+upstream, 8, "ann")
			sent := b.sends(time.Hour, jobs, failing(jobs[:c.bad], c.answer))
			if first := slices.Index(sent, jobs[c.bad]); first > 2*c.bad {
				t.Errorf("the first healthy job came after %d tries of others", first)
			}
			for i, job := range jobs {
				got := b.peek(job)
				if i >= c.bad && got.State != client.Done || i < c.bad && (got.State != client.Failed || got.Error.OutcomeUnknown || got.Error.Status != 429) {
					t.Errorf("job %d is %s, with %+v", i, got.State, got.Error)
				}
			}
		})
	}
}

func TestAnUpstreamThatDeclinesEverythingForHoursCostsNoJob(t *testing.T) {
	b := newBench(t, "rate: 1/s"+upstream)
	jobs, _ := b.lineUp("rate: 10/s"+upstream, 4, "ann")
	if sent := b.sends(3*time.Hour, jobs, failing(jobs, declined(time.Minute))); len(sent) > 181 {
		t.Errorf("%d requests were sent in 180 holds", len(sent))
	}
	b.sends(2*time.Minute+time.Second, jobs, failing(nil, Outcome{})) // a hold, and a rest
	if got := b.stats().Totals; got.Done != 4 {
		t.Errorf("%+v", got)
	}
}

func TestOnlyTheSubjectThatIsDeclinedWaits(t *testing.T) {
	b := newBench(t, "rate: 1/s"+upstream)
	jobs, of := b.lineUp("rate: 10/s, fair: subject"+upstream, 30, "ann", "bob")
	if sent := b.sends(4*time.Second, jobs, failing(of["ann"], declined(time.Hour))); len(sent) != 31 {
		t.Fatalf("%d were sent, where one of Ann's and all 30 of Bob's should be", len(sent))
	}
	late := b.join(Join{Subject: "ann"})
	b.tick()
	if got := b.peek(of["ann"][9]); got.Reason != client.ReasonUpstreamBusy || got.Position != 10 || *got.WaitSeconds < 3590 || late.Position != 31 {
		t.Errorf("Ann is told %+v, and %+v", got, late)
	}
	if got := b.stats(); got.Reason != client.ReasonUpstreamBusy || got.Backlogged != 31 || got.Away != 0 {
		t.Errorf("the room is %+v", got)
	}
	b.attempt(b.join(Join{Subject: "cy"}), Outcome{})

	// Afterwards she has her share, in her order, and does not catch up at Bob's cost.
	b.advance(time.Hour - 5*time.Second)
	b.set("rate: 10/s, fair: subject, paused: true" + upstream)
	bob, ann := b.crowd(30, Join{Subject: "bob"}), append(of["ann"], late)
	b.advance(5 * time.Second)
	b.set("rate: 10/s, fair: subject" + upstream)
	sent := b.sends(10*time.Second, append(bob, ann...), failing(nil, Outcome{}))
	hers := func(jobs []*Ticket) []*Ticket {
		return slices.DeleteFunc(slices.Clone(jobs), func(job *Ticket) bool { return slices.Contains(bob, job) })
	}
	if !slices.Equal(hers(sent), ann) || len(hers(sent[:20])) < 9 || len(hers(sent[:20])) > 11 {
		t.Errorf("Ann had %d of the first 20 turns, and %d in all", len(hers(sent[:20])), len(hers(sent)))
	}
	if left := slices.Concat(b.keys("*circuit*"), b.keys("*backlogs")); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestSeveralSubjectsInARowStopTheRoom(t *testing.T) {
	t.Parallel()
	for reason, answer := range map[client.Reason]Outcome{
		client.ReasonUpstreamBusy: declined(time.Hour),
		client.ReasonUpstreamDown: {Error: "502", Retry: true, Outage: true, Pause: time.Minute},
	} {
		t.Run(string(reason), func(t *testing.T) {
			b := newBench(t, "rate: 1/s"+upstream)
			jobs, _ := b.lineUp("rate: 10/s, fair: subject"+upstream, 2, "a", "b", "c", "d", "e", "f")
			if sent := b.sends(2*time.Second, jobs, failing(jobs, answer)); len(sent) > 5 || b.stats().Reason != reason {
				t.Errorf("after %d requests the room is %+v", len(sent), b.stats())
			}
		})
	}
}

func TestOneSubjectsFailuresOpenOnlyItsOwnBreaker(t *testing.T) {
	b := newBench(t, "rate: 1/s"+upstream)
	jobs, of := b.lineUp("rate: 10/s, fair: subject"+upstream, 10, "ann")
	down := failing(of["ann"], Outcome{Error: "502", Retry: true, Outage: true, Pause: time.Second})
	if sent := b.sends(30*time.Second, jobs, down); len(sent) > 5+4 {
		t.Errorf("%d requests in 30 s", len(sent))
	}
	b.expect(jobs[9], client.Waiting, client.ReasonUpstreamDown)
	b.attempt(b.join(Join{Subject: "bob"}), Outcome{})
	b.sends(12*time.Second, jobs, failing(nil, Outcome{}))
	if got := b.stats(); got.Totals.Done != 11 || got.Totals.Trips != 0 {
		t.Errorf("%+v", got)
	}
}

func TestLiftingEndsEveryHold(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{"the room's": "rate: 10/s", "a subject's": "rate: 10/s, fair: subject"} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, "rate: 1/s"+upstream)
			jobs, _ := b.lineUp(settings+upstream, 3, "ann")
			b.sends(time.Minute, jobs, failing(jobs, declined(time.Hour)))
			lifted, err := b.Lift(ctx)
			b.check(err)
			if sent := b.sends(time.Second, jobs, failing(nil, Outcome{})); !lifted || !slices.Equal(sent, jobs) {
				t.Errorf("%d were sent", len(sent))
			}
		})
	}
}

func TestABacklogEmptiesHoweverItsJobsEnd(t *testing.T) {
	b := newBench(t, "rate: 1/s"+upstream)
	jobs, _ := b.lineUp("rate: 10/s, fair: subject, expire_after: 10m, keep: 1m"+upstream, 3, "ann")
	b.sends(time.Minute, jobs, failing(jobs, declined(time.Hour)))
	b.end(jobs[0])
	b.run(541 * time.Second)
	b.expect(jobs[2], client.Expired, client.ReasonTooLong)
	if keys := b.leftovers("admit:{room.r}:*"); len(keys) > 0 {
		t.Errorf("an idle room keeps %v", keys)
	}
}

func TestAnAttemptThatWasAbandonedSaysNothingOfTheUpstream(t *testing.T) {
	b := newBench(t, "rate: 1/s"+upstream)
	jobs, _ := b.lineUp("rate: 10/s"+upstream, 5, "ann")
	abandoned := Outcome{Error: "stopped", Retry: true, Abandoned: true, Pause: time.Second}
	b.sends(900*time.Millisecond, jobs, failing(jobs, abandoned))
	if got := b.stats(); got.Breaker != "closed" || got.Totals.Errors != 0 {
		t.Fatalf("%+v", got)
	}
	b.sends(time.Second, jobs, failing(jobs, unreachable))
	if sent := b.sends(2*time.Second, jobs, failing(jobs, abandoned)); len(sent) == 0 || b.stats().Breaker != "half_open" {
		t.Fatalf("after %d probes the room is %+v", len(sent), b.stats())
	}
}

func TestALongStreamCountsAsASuccessOnlyIfItIsTheProbe(t *testing.T) {
	b := newBench(t, "rate: 10/s"+upstream)
	_, stream, err := b.proxy(Join{}, 0)
	b.check(err)
	progress := func(a *Attempt) {
		call := a.call
		call.Step, call.Healthy = "renew", true
		_, err := b.attempts.Do(ctx, call)
		b.check(err)
	}
	jobs, _ := b.lineUp("rate: 10/s"+upstream, 5, "ann")
	for range 10 {
		b.sends(100*time.Millisecond, jobs, failing(jobs, unreachable))
		progress(stream)
	}
	if got := b.stats(); got.Breaker != "open" {
		t.Fatalf("beside a stream, five failures leave the room %+v", got)
	}
	b.run(2 * time.Second)
	probe, _ := b.begin(jobs[0], false)
	if progress(probe); b.stats().Breaker != "closed" {
		t.Errorf("a probe that streams leaves the room %+v", b.stats())
	}
}

func TestALoneJobThatIsAlwaysDeclinedLetsCallersAtTheGateIn(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ hold, every time.Duration }{
		"short holds": {time.Second, 1300 * time.Millisecond}, "long holds": {time.Hour, 7 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, "rate: 1/s"+upstream)
			jobs, _ := b.lineUp("rate: 10/s"+upstream, 1, "ann")
			sent := 0
			for range 100 {
				b.sends(c.every, jobs, failing(jobs, declined(c.hold)))
				if _, attempt, _ := b.proxy(Join{}, 0); attempt != nil {
					b.check(attempt.Finish(ctx, Outcome{}))
					sent++
				}
			}
			if got := b.stats().Totals; sent < 75 || got.Failed != 1 {
				t.Errorf("%d of 100 callers got in, and the room has %+v", sent, got)
			}
		})
	}
}

// The upstream takes 10 requests in each 5 s, answers those slowly, and always says to wait for a second.
func TestAnUpstreamWithALowerRateCostsNoJob(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{"by arrival": "rate: 20/s", "one subject of two": "rate: 40/s, fair: subject"} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, "rate: 1/s"+upstream)
			jobs, _ := b.lineUp(settings+upstream, 150, "ann")
			var slow []*Attempt
			taken := map[int64]int{}
			for step := 0; step < 5000 && b.stats().Jobs > 0; step++ {
				for _, turn := range b.tick().Turns {
					attempt, reply := b.begin(jobs[slices.IndexFunc(jobs, func(t *Ticket) bool { return t.UUID == turn.ID.uuid() })], false)
					if window := b.now().Unix() / 5; reply.OK && taken[window] < 10 {
						taken[window]++
						slow = append(slow, attempt)
					} else {
						b.check(attempt.Finish(ctx, declined(time.Second)))
					}
				}
				if b.advance(50 * time.Millisecond); step%10 == 0 {
					if _, other, _ := b.proxy(Join{Subject: "bob"}, 0); other != nil && b.Settings().Fair != "" {
						slow = append(slow, other)
					} else if other != nil {
						b.check(other.Finish(ctx, Outcome{Pause: time.Millisecond}))
					}
					for _, attempt := range slow {
						b.check(attempt.Finish(ctx, Outcome{}))
					}
					slow = nil
				}
			}
			if got := b.stats(); got.Jobs > 0 || got.Totals.Failed > 0 {
				t.Errorf("%+v", got)
			}
		})
	}
}

func TestASubjectThatIsAlwaysDeclinedUsesUpItsAttemptsWhileOthersSucceed(t *testing.T) {
	b := newBench(t, "rate: 1/s"+upstream)
	jobs, _ := b.lineUp("rate: 10/s, fair: subject"+upstream, 2, "ann")
	for range 10 {
		b.sends(30*time.Second, jobs, failing(jobs, Outcome{Error: "429", Status: 429, Retry: true, Outage: true, Pause: time.Second}))
		if _, other, _ := b.proxy(Join{Subject: "bob"}, 0); other != nil {
			b.check(other.Finish(ctx, Outcome{}))
		}
	}
	if got := b.stats().Totals; got.Failed != 2 {
		t.Errorf("%+v", got)
	}
}

func TestAHeldSubjectCountsInNobodysWaitAndThenGoesAtTheRoomsRate(t *testing.T) {
	b := newBench(t, "rate: 1/s"+upstream)
	jobs, of := b.lineUp("rate: 1/s, fair: subject"+upstream, 100, "ann", "bob")
	b.sends(2500*time.Millisecond, jobs, failing(of["ann"], declined(time.Hour)))
	if got := b.peek(of["bob"][40]); got.Position != 39 {
		t.Errorf("with 38 ahead, Bob is told %+v", got)
	}
	b.sends(61*time.Minute, jobs, failing(of["ann"], declined(time.Hour)))
	b.set("rate: 1000/s, fair: subject" + upstream)
	_, err := b.Lift(ctx)
	b.check(err)
	b.sends(2*time.Millisecond, jobs, failing(nil, Outcome{}))
	b.advance(20 * time.Millisecond)
	if turns := len(b.tick().Turns); turns < 19 {
		t.Errorf("a tick after 20 ms gave %d turns", turns)
	}
}

func TestLiftingFreesASubjectsJobThatIsASuspect(t *testing.T) {
	b := newBench(t, "rate: 1/s"+upstream)
	jobs, of := b.lineUp("rate: 10/s, fair: subject"+upstream, 1, "ann", "bob")
	b.sends(61*time.Minute, jobs, failing(of["ann"], declined(time.Hour)))
	_, err := b.Lift(ctx)
	b.check(err)
	if sent := b.sends(time.Second, jobs, failing(nil, Outcome{})); len(sent) != 1 {
		t.Errorf("the job is %+v", b.peek(jobs[0]))
	}
}
