package rehearse

import (
	"cmp"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"admit/client"
	"admit/internal/promise"
)

// kind is how a person behaves in the line.
type kind int

const (
	patient kind = iota
	cancelling
	vanishing
	sleeping
	reloading
	cookieless
)

// fate is how a person's run ended.
type fate string

const (
	stillWaiting fate = "still waiting"
	asleep       fate = "away at the end"
	notYetCome   fate = "not yet come"
	served       fate = "got in"
	cancelled    fate = "cancelled"
	vanished     fate = "went silent"
	refused      fate = "turned away"
	expired      fate = "expired"
	failed       fate = "failed"
	placeless    fate = "kept no cookies"
	lost         fate = "lost"
)

type cookie struct{ name, value string }

// person is one of the crowd. Only one goroutine at a time acts for them.
type person struct {
	// What the seed decides.
	number       int
	kind         kind
	lane, tenant string
	// socket says that their page has yet to open its WebSocket.
	socket bool
	// reseller numbers the one whose cookie jar this is, and copy a further holder of its pass. Both count from 1.
	reseller, copy int
	comes          time.Duration
	// quitShare is the share of their wait after which they leave or fall asleep.
	quitShare float64
	// A visit is divided into pages, each part long, which are counted down. A job is one part.
	visit time.Duration
	pages int
	part  time.Duration

	// What they hold.
	cookies       []cookie
	url           string
	id            uuid.UUID
	ticketed      bool
	entryRequests int
	// quits is when they leave or fall asleep, or zero if they never will.
	quits time.Time
	// asked is when they last sent a request that was answered, and scheduled when they were to send the next.
	asked, scheduled time.Time

	// What came of it.
	fate fate
	// joining runs from their first request to the reply that gave them a ticket.
	joining period
	drawn   bool
	// maybeAbsent says that they may have been absent, and so have let others by.
	maybeAbsent bool
	// wait is the estimate that they are judged by, and toldAt when they heard it.
	wait   promise.Wait
	toldAt time.Time
	turn   time.Time
	// inside is a period in which they certainly held a slot.
	inside period
	// copiesIn counts the copies of a reseller's pass that got in.
	copiesIn int
}

// newPeople generates the crowd from the seed.
func (p *plan) newPeople() []person {
	random, lanes := rand.New(rand.NewPCG(p.Seed, 0)), p.lanes()
	people := make([]person, p.Visitors)
	for i := range people {
		one := person{number: i, kind: p.randomKind(random), comes: p.randomArrival(random), quitShare: random.Float64(), fate: notYetCome}
		if len(lanes) > 0 && random.IntN(5) == 0 {
			one.lane = lanes[random.IntN(len(lanes))]
		}
		one.socket = 100*random.Float64() < p.Sockets && one.kind != reloading && one.kind != cookieless && !p.room.HoldsJobs()
		// A few tenants send half of all tickets.
		if p.bySubject() && random.IntN(2) == 0 {
			one.tenant = "tenant-" + strconv.Itoa(random.IntN(3))
		}
		p.randomVisit(random, &one)
		people[i] = one
	}
	people = append(people, p.jars(random)...)
	slices.SortStableFunc(people, func(a, b person) int { return cmp.Compare(a.comes, b.comes) })
	return people
}

func (p *plan) randomVisit(random *rand.Rand, one *person) {
	const sigma = 0.5
	one.pages, one.part = 1, time.Duration(float64(p.Visit)*math.Exp(sigma*random.NormFloat64()-sigma*sigma/2))
	if one.visit = one.part; !p.room.HoldsJobs() {
		// Pages come often enough to keep the session, even from a slow shop.
		one.pages = max(3, int(math.Ceil(2*p.Slowdown*one.part.Seconds()/p.room.Session.Std().Seconds())))
		one.part /= time.Duration(one.pages)
	}
}

func (p *plan) randomKind(random *rand.Rand) kind {
	lot := 100 * random.Float64()
	for drawn, share := range []float64{
		cancelling: p.Leavers / 2, vanishing: p.Leavers / 2, sleeping: p.Sleepers, reloading: p.Reloaders, cookieless: p.NoCookies,
	} {
		if lot -= share; lot < 0 {
			return kind(drawn)
		}
	}
	return patient
}

// randomArrival has a ramp grow evenly. Of a stampede, two thirds come at once and the rest trickle in.
func (p *plan) randomArrival(random *rand.Rand) time.Duration {
	when, within := random.Float64(), p.Over
	if p.Shape == "ramp" {
		when = math.Sqrt(when)
	} else if random.IntN(3) == 0 && p.Resellers == 0 {
		within = max(within, p.For*2/3)
	}
	return time.Duration(when * float64(within))
}

// stays says that they wait for as long as it takes.
func (p *person) stays() bool {
	return p.kind != cancelling && p.kind != vanishing && p.kind != cookieless
}

func (p *person) subject() string { return cmp.Or(p.tenant, "person-"+strconv.Itoa(p.number)) }

// query tells the shop who asks. The first page of a visit takes no time.
func (p *person) query() string {
	part := p.part
	if p.inside.from.IsZero() && p.pages > 1 {
		part = 0
	}
	return "?person=" + strconv.Itoa(p.number) + "&part=" + strconv.FormatInt(part.Microseconds(), 10) + "us"
}

// keep stores cookies in the order in which a browser would send them.
func (p *person) keep(cookies []*http.Cookie) {
	if p.kind == cookieless {
		return
	}
	for _, c := range cookies {
		at := slices.IndexFunc(p.cookies, func(old cookie) bool { return old.name == c.Name })
		switch {
		case at >= 0 && c.MaxAge < 0:
			p.cookies = slices.Delete(p.cookies, at, at+1)
		case at >= 0:
			p.cookies[at].value = c.Value
		case c.MaxAge >= 0:
			p.cookies = append(p.cookies, cookie{c.Name, c.Value})
		}
	}
}

// noteEstimate notes an estimate: the first, and then the first of a room that is warm.
func (p *person) noteEstimate(t *client.Ticket, now, warm time.Time, rate float64) {
	if t.WaitSeconds == nil || !p.toldAt.IsZero() && (p.toldAt.After(warm) || now.Before(warm)) {
		return
	}
	if p.toldAt.IsZero() && p.kind != patient && p.kind != reloading {
		p.quits = now.Add(seconds(p.quitShare * *t.WaitSeconds))
	}
	p.toldAt = now
	p.wait = promise.Wait{Told: *t.WaitSeconds, Low: t.WaitRangeSeconds[0], High: t.WaitRangeSeconds[1], Plain: float64(t.Position) / rate}
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
