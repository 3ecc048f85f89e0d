package gate

import (
	"strings"
	"time"

	"github.com/google/uuid"
)

// passHeader carries an app's pass, and a renewed one on the way back.
const passHeader = "Admit-Pass"

// papers are what a request shows to one room: a visit, or else a place, or neither.
type papers struct {
	visit *visit
	place place
	// cookie is the name that they came under. It is empty for a pass in a header.
	cookie string
	// lapsed is a visit that is over.
	lapsed *visit
	// spare names the offers that are of no more use.
	spare []string
}

func (p *papers) ticket() uuid.UUID {
	if p.visit != nil {
		return p.visit.ticket
	}
	return p.place.ticket
}

// papers reads the room's own cookie, then offers, then an app's headers. The first that is good counts.
func (room *room) papers(r *request, now time.Time) (p papers) {
	offers := false
	for name, value := range cookies(r.Header) {
		if name == room.cookie && p.ticket() == uuid.Nil {
			room.examine(r, &p, name, value, now)
		}
		offers = offers || isOffer(name)
	}
	if offers {
		room.examineOffers(r, &p, now)
	}
	if p.visit == nil {
		token := header(r.Header, passHeader)
		if scheme, bearer, _ := strings.Cut(header(r.Header, "Authorization"), " "); token == "" && strings.EqualFold(scheme, "bearer") {
			token = bearer
		}
		if token = strings.TrimSpace(token); token != "" && !isPlace(token) {
			room.examine(r, &p, "", token, now)
		}
	}
	return p
}

func (room *room) examine(r *request, p *papers, cookie, value string, now time.Time) {
	if isPlace(value) {
		if p.place = room.readPlace(value); p.place.ticket != uuid.Nil {
			p.cookie = cookie
		}
		return
	}
	switch visit := room.visitOf(value, now); {
	case visit == nil:
	case room.isOn(r.Context(), visit, now):
		p.visit, p.cookie = visit, cookie
	case p.lapsed == nil || visit.Expires.After(p.lapsed.Expires):
		p.lapsed = visit
	}
}

// examineOffers takes the first good offer if there is nothing better, and gives up the tickets of the rest.
func (room *room) examineOffers(r *request, p *papers, now time.Time) {
	looked := 0
	for name, value := range cookies(r.Header) {
		if !isOffer(name) {
			continue
		}
		if looked++; looked > offerNames {
			return
		}
		if p.ticket() == uuid.Nil {
			room.examine(r, p, name, value, now)
			continue
		}
		ticket, current := room.readPlace(value).ticket, true
		if visit := room.visitOf(value, now); visit != nil {
			ticket, current = visit.ticket, now.Before(visit.Expires) && visit.ended.Load() == 0
		}
		if ticket == uuid.Nil {
			continue // it may be another room's
		}
		p.spare = append(p.spare, name)
		if current && ticket != p.ticket() { // an old pass has no say over its ticket
			room.endSoon(ticket)
		}
	}
}

// keep stores a place or a pass as the room's cookie.
func (p *papers) keep(r *request, v *verdict, room *room, value string, life time.Duration) {
	v.setCookie(r, room.cookie, value, life)
	if isOffer(p.cookie) {
		p.spare = append(p.spare, p.cookie)
	}
}

func (p *papers) dropSpare(r *request, v *verdict) {
	for _, name := range p.spare {
		v.setCookie(r, name, "", 0)
	}
}
