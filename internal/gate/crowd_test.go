package gate_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
)

// crowd has n visitors, who share a pool of connections and no cookies.
func (s *site) crowd(n int) []*visitor {
	pool := &http.Transport{MaxIdleConnsPerHost: atOnce}
	s.t.Cleanup(pool.CloseIdleConnections)
	all := make([]*visitor, n)
	for i := range all {
		all[i] = s.visitor()
		all[i].Transport = pool
	}
	return all
}

const atOnce = 50

// count has many visitors act at once, and returns for how many the act held.
func count(all []*visitor, act func(*visitor) bool) int {
	var held atomic.Int64
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, v := range all {
		group.Go(func() error {
			if act(v) {
				held.Add(1)
			}
			return nil
		})
	}
	check(group.Wait())
	return int(held.Load())
}

// lineUp has each visitor ask until they have a place, as the page would.
func (s *site) lineUp(all []*visitor) {
	s.t.Helper()
	s.await("a place for everyone", func() bool {
		return count(all, func(v *visitor) bool {
			return v.cookie() != "" || strings.Contains(v.send("GET", "/", "").text, `"ticket"`)
		}) == len(all)
	})
}

func TestSleepersWakeAtTheRate(t *testing.T) {
	s := start(t, sale("paused: true, claim_within: 200ms"))
	sleepers := s.crowd(500)
	s.lineUp(sleepers)
	s.set(`{"paused": false}`)
	s.await("all to miss their turn", func() bool { return s.stats().Away == len(sleepers) })
	s.set(`{"rate": "1/h", "burst": 1, "claim_within": "1h"}`)
	count(sleepers, (*visitor).getsIn)
	if in := count(sleepers, (*visitor).getsIn); in > 1 {
		t.Errorf("%d got in", in)
	}
}

func TestTheCapHoldsAcrossNodes(t *testing.T) {
	s := start(t, sale("max_active: 5, claim_within: 1h"))
	all, other := s.crowd(100), s.addNode()
	for _, v := range all[:50] {
		v.base = other.url
	}
	equal(t, "inside", count(all, (*visitor).getsIn), 5)
	for _, v := range all[:50] {
		v.base = s.url
	}
	equal(t, "inside at a second try", count(all, (*visitor).getsIn), 5)
	s.awaitCounts(95, 5)
}

func TestAClientThatDropsCookiesTakesNoPlace(t *testing.T) {
	s := start(t, sale("max_active: 2, claim_within: 300ms"))
	bots := s.crowd(atOnce)
	count(bots, func(v *visitor) bool {
		v.Jar = nil
		for range 10_000 / len(bots) {
			v.unredirected().open("/page/")
		}
		return true
	})
	s.awaitCounts(0, 0)
	s.set(`{"paused": true}`)
	bots[0].open("/page/x?y").expect(429, "cookies_off").contains("Please allow cookies").contains(`href="/page/x?y"`)
	bots[0].open("/", "Cookie", "admit_sale=w~made~up~here").expect(429, "cookies_off")
	bots[0].send("GET", "/", "").expect(429, "cookies_off").contains("retry_after_seconds")
	equal(t, "waiting", s.stats().Waiting, 0)
}

func TestAnAddressIsNoIdentity(t *testing.T) {
	s := start(t, sale("max_active: 1, max_wait: 7d"))
	s.inside()
	s.lineUp(s.crowd(300))
	equal(t, "waiting", s.stats().Waiting, 300)
}

func TestALongLineIsNotAskedForAFreeTurn(t *testing.T) {
	s := start(t, sale("paused: true"))
	s.lineUp(s.crowd(100))
	// Only Redis knows that the stock has run out, so a newcomer who is not told has cost no call.
	stock := func(left int) { check(s.room().SetStock(t.Context(), &left)) }
	s.await("an offer that costs no call", func() bool {
		stock(1)
		s.visitor().open("/")
		stock(0)
		return s.visitor().unredirected().open("/").StatusCode == http.StatusFound
	})
	s.visitor().open("/").expect(429, "sold_out")
	s.await("the room to be asked again", func() bool { return s.visitor().unredirected().open("/").StatusCode != http.StatusFound })
}

func TestAPlaceTakesTwoRequests(t *testing.T) {
	s := start(t, sale("max_active: 1"))
	first := s.inside()
	var last reply
	var v *visitor
	for _, accept := range []string{"text/html", "*/*", ""} {
		v = s.visitor()
		last = v.send("GET", "/page/a?b", "", "Accept", accept).expect(429, "waiting")
		if redirect := last.Request.Response; redirect == nil || redirect.Request.Response != nil || last.Request.URL.RawQuery != "room=sale&to=%2Fpage%2Fa%3Fb" {
			t.Errorf("with Accept %q the place did not come after one redirect, but from %s", accept, last.Request.URL)
		}
	}
	s.awaitCounts(3, 1)

	s.set(`{"max_active": 4}`)
	first.open("/thanks")
	s.await("a client that polls where it landed to get in", func() bool {
		got := v.send("GET", last.Request.URL.RequestURI(), "")
		return got.StatusCode == http.StatusOK && got.Request.URL.RequestURI() == "/page/a?b"
	})
}
