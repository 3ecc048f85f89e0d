package gate

import (
	"strings"
	"time"

	"github.com/google/uuid"

	"admit/internal/httpx"
	"admit/internal/queue"
	"admit/internal/visits"
)

// passHeader carries an app's pass, and a renewed one on the way back.
const passHeader = "Admit-Pass"

// credentials are what a request shows to one room: a visit, or else a place, or neither.
type credentials struct {
	visit *visits.Visit
	place place
	// cookie is the name that they came under. It is empty for a pass in a header.
	cookie string
	// lapsed is a visit that is over.
	lapsed *visits.Visit
	// elsewhere says that a pass is good, but in use from too many other networks.
	elsewhere bool
	// unusedOffers names the offers that are of no more use.
	unusedOffers []string
}

func (c *credentials) ticket() uuid.UUID {
	if c.visit != nil {
		return c.visit.Ticket
	}
	return c.place.ticket
}

// credentials reads the room's own cookie, then offers, then an app's headers. The first that is good counts.
func (room *room) credentials(r *request, now time.Time) (c credentials) {
	offers, looked := false, 0
	for name, value := range cookies(r.Header) {
		// A change of cookie_domain leaves an older cookie of the same name, which a browser sends first.
		if name == room.cookie && c.visit == nil && looked < 3 {
			looked++
			room.examine(r, &c, name, value, now)
		}
		offers = offers || isOffer(name)
	}
	if offers {
		room.examineOffers(r, &c, now)
	}
	if c.visit == nil {
		token := header(r.Header, passHeader)
		if token == "" {
			token = httpx.Bearer(r.Header)
		}
		if token = strings.TrimSpace(token); token != "" && !isPlace(token) {
			room.examine(r, &c, "", token, now)
		}
	}
	return c
}

func (room *room) examine(r *request, c *credentials, cookie, value string, now time.Time) {
	if isPlace(value) {
		if found := room.readPlace(value); found.ticket != uuid.Nil {
			c.place, c.cookie = found, cookie
		}
		return
	}
	visit := room.visits.Lookup(value, now)
	if visit == nil {
		return
	}
	switch access := room.visits.Allow(r.Context(), visit, r.from(), now); {
	case access == visits.Allowed:
		c.visit, c.cookie = visit, cookie
	case access == visits.Elsewhere:
		c.elsewhere = true
	case c.lapsed == nil || visit.Expires.After(c.lapsed.Expires):
		c.lapsed = visit
	}
}

// examineOffers takes the first good offer if there is nothing better, and gives up the tickets of the rest.
func (room *room) examineOffers(r *request, c *credentials, now time.Time) {
	looked := 0
	for name, value := range cookies(r.Header) {
		if !isOffer(name) {
			continue
		}
		if looked++; looked > offerNames {
			return
		}
		if c.ticket() == uuid.Nil {
			room.examine(r, c, name, value, now)
			continue
		}
		ticket, current := room.readPlace(value).ticket, true
		if visit := room.visits.Lookup(value, now); visit != nil {
			ticket, current = visit.Ticket, room.visits.Current(visit, now)
		}
		if ticket == uuid.Nil {
			continue // it may be another room's
		}
		c.unusedOffers = append(c.unusedOffers, name)
		if current && ticket != c.ticket() { // an old pass must not end its ticket
			room.visits.EndLater(queue.Use{Ticket: ticket, From: r.from()})
		}
	}
}

// keep stores a place or a pass as the room's cookie.
func (c *credentials) keep(r *request, v *verdict, room *room, value string, life time.Duration) {
	v.setCookie(r, room.cookie, value, life)
	if isOffer(c.cookie) {
		c.unusedOffers = append(c.unusedOffers, c.cookie)
	}
}

func (c *credentials) dropUnusedOffers(r *request, v *verdict) {
	for _, name := range c.unusedOffers {
		v.setCookie(r, name, "", 0)
	}
}
