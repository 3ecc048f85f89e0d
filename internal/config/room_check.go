package config

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	// DefaultLane holds the tickets that name no lane.
	DefaultLane = "default"
	// FairBySubject is the value of Room.Fair that makes subjects take turns.
	FairBySubject = "subject"

	maxLanes   = 32
	maxMessage = 1000
	// A ticket keeps each of its networks, and every script reads the blocked ranges.
	maxNetworks, maxBlocked = 100, 10_000
)

func (r *Room) check(c checker, limits map[string]*Limit) {
	c.at("rate").require("say how fast the line drains, such as rate: 20/s")
	positive(c.at("burst"), &r.Burst, 1)
	positive(c.at("max_active"), &r.MaxActive, 0)
	positive(c.at("max_waiting"), &r.MaxWaiting, 1_000_000)
	positive(c.at("max_wait"), &r.MaxWait, Duration(day))
	positive(c.at("expire_after"), &r.ExpireAfter, Duration(7*day))
	positive(c.at("keep"), &r.Keep, Duration(time.Hour))
	oneOf(c.at("fair"), &r.Fair, "", FairBySubject)
	checkCharge(c.at("guard"), r.Guard, limits, IPKey, "subject", "room")
	if utf8.RuneCountInString(r.Message) > maxMessage {
		c.at("message").fail("is over %d characters; shorten it", maxMessage)
	}
	if len(r.Lanes) > 0 {
		c.forbid("cannot be combined with lanes; keep one of the two", "fair")
		r.checkLanes(c.at("lanes"))
	}
	switch {
	case r.HoldsJobs():
		r.checkJobs(c, limits)
	case c.at("upstream").ok(): // if it is misspelt, nobody knows what the room holds
		r.checkVisitors(c)
	}
	if r.Adaptive != nil {
		r.Adaptive.check(c.at("adaptive"), r)
	}
}

// checkCharge checks the name of a limit that the room calls with the given keys, and no others.
func checkCharge(c checker, name string, limits map[string]*Limit, keys ...string) {
	if limit := refers(c, name, "limit", limits); limit != nil {
		for _, key := range limit.RequiredKeys() {
			if !slices.Contains(keys, key) {
				c.fail("counts by %s, a key that the room cannot give; count by one of %s", key, strings.Join(keys, ", "))
			}
		}
	}
}

func (r *Room) checkLanes(c checker) {
	for name, weight := range r.Lanes {
		lane := c.at(name)
		lane.name(name)
		if name != DefaultLane && strings.EqualFold(name, DefaultLane) {
			lane.say("would not be the default lane; write default, in lower case")
		}
		// Wider ratios would wear out the precision of the score that orders the line.
		if weight < 0.001 || weight > 1000 {
			lane.fail("is not a usable weight; write a number from 0.001 to 1000")
		}
	}
	if !c.at(DefaultLane).given() {
		r.Lanes[DefaultLane] = 1
	}
	if len(r.Lanes) > maxLanes {
		c.fail("has %d lanes, counting default; keep at most %d, or use fair: subject", len(r.Lanes), maxLanes)
	}
}

func (r *Room) checkJobs(c checker, limits map[string]*Limit) {
	c.forbid("is for visitors, and a room with an upstream holds jobs; remove it",
		"session", "max_visit", "absent_after", "claim_within", "hold",
		"opens_at", "presale", "prequeue", "closes_at", "stock", "observe", "require_token",
		"places_per_address", "networks_per_visit", "visits_per_account", "challenge", "blocked")
	checkCharge(c.at("spend"), r.Spend, limits, "subject", "room")
	positive(c.at("max_bytes"), &r.MaxBytes, 1<<30)
	if !c.at("keep_failed").given() {
		r.KeepFailed = defaultKeepFailed
	}
	if r.PerSubject != nil {
		r.PerSubject.check(c.at("per_subject"))
	}
	r.Upstream.check(c.at("upstream"))
	if r.Spend == "" && c.at("spend").ok() {
		c.at("upstream").forbid("settles what spend was charged, and the room has no spend; add one, or remove it", "usage")
	}
}

func (r *Room) checkPresale(c checker) {
	for lane, at := range r.Presale {
		switch _, known := r.Lanes[lane]; {
		case len(r.Lanes) == 0:
			c.at(lane).say("is no lane of the room; add it under lanes")
		case !known:
			c.at(lane).say("is no lane of the room; " + suggest(lane, slices.Sorted(maps.Keys(r.Lanes))))
		case !at.Before(r.OpensAt):
			c.at(lane).fail("is not before opens_at; move one of the two")
		}
	}
}

func (r *Room) checkFairness(c checker) {
	positive(c.at("places_per_address"), &r.PlacesPerAddress, 10)
	positive(c.at("networks_per_visit"), &r.NetworksPerVisit, 3)
	positive(c.at("visits_per_account"), &r.VisitsPerAccount, 0)
	if r.NetworksPerVisit > maxNetworks {
		c.at("networks_per_visit").fail("is over %d; lower it", maxNetworks)
	}
	if len(r.Blocked) > maxBlocked {
		c.at("blocked").fail("has over %d entries; join them into ranges", maxBlocked)
	}
	if r.Challenge != nil {
		r.Challenge = r.Challenge.check(c.at("challenge"))
	}
}

func (r *Room) checkVisitors(c checker) {
	c.forbid("is for jobs, and a room with no upstream holds visitors; remove it, or add an upstream",
		"spend", "max_bytes", "per_subject", "keep_failed")
	positive(c.at("session"), &r.Session, Duration(5*time.Minute))
	positive(c.at("max_visit"), &r.MaxVisit, max(Duration(2*time.Hour), r.Session))
	positive(c.at("absent_after"), &r.AbsentAfter, Duration(time.Minute))
	positive(c.at("claim_within"), &r.ClaimWithin, Duration(30*time.Second))
	positive(c.at("hold"), &r.Hold, Duration(15*time.Minute))
	positive(c.at("prequeue"), &r.Prequeue, 0)
	if !c.at("session").given() {
		r.Session = min(r.Session, r.MaxVisit)
	}
	if r.MaxVisit < r.Session {
		c.at("max_visit").fail("is shorter than the session of %v; raise it, or shorten the session", r.Session)
	}
	if opens := c.at("opens_at"); !opens.given() && opens.ok() {
		c.forbid("counts back from opens_at, and there is none; add opens_at, or remove it", "prequeue")
		c.forbid("opens lanes before opens_at, and there is none; add opens_at, or remove it", "presale")
	}
	r.checkPresale(c.at("presale"))
	r.checkFairness(c)
	if !r.ClosesAt.IsZero() && !r.ClosesAt.After(r.OpensAt) {
		c.at("closes_at").fail("is not after opens_at; move one of the two")
	}
	if r.Stock != nil && *r.Stock < 0 {
		c.at("stock").fail("is negative; write 0 for sold out, or leave the key out to count nothing")
	}
}
