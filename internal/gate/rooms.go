package gate

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"admit/internal/config"
	"admit/internal/gate/route"
	"admit/internal/page"
)

// admitToAny lets a request in through one of a route's rooms: the one in which the visitor has come
// furthest, or else the first that is still selling.
func admitToAny(rooms []*room, r *request, v *verdict, matches []route.Match) {
	if len(rooms) > 1 {
		progress := map[*room]int64{}
		for _, room := range rooms {
			finish, _ := room.ending(matches)
			progress[room] = room.progress(r, finish)
		}
		slices.SortStableFunc(rooms, func(a, b *room) int { return cmp.Compare(progress[b], progress[a]) })
	}
	for _, room := range rooms {
		finish, sells := room.ending(matches)
		v.refusal = nil
		if room.admit(r, v, finish, sells); v.refusal == nil {
			return
		}
		if state := v.refusal.Page.State; state != page.SoldOut && state != page.Closed {
			return
		}
	}
}

// ending returns whether a request ends its visit to the room, and how much it buys.
// A path that only resembles such a route, as /thanks.css does, does neither.
func (room *room) ending(matches []route.Match) (finish bool, sells int) {
	for _, m := range matches {
		if m.Exact && slices.Contains(m.Rooms, room.Name) {
			return m.Finish, m.Sells
		}
	}
	return false, 0
}

// progress ranks how far a visitor has come in a room. Of two visits, the later ranks higher, or else the one that goes on.
func (room *room) progress(r *request, finish bool) int64 {
	now := room.Now()
	if text, _ := cutParameter(r.target, config.CodeParameter); text != "" {
		if _, genuine := room.ReadAccessCode(text); genuine {
			return math.MaxInt64
		}
	}
	switch c := room.credentials(r, now); {
	case c.visit != nil:
		return 2*c.visit.Admitted.Unix() + 1
	case room.inGrace(r, &c, finish, now):
		return 2 * c.lapsed.Admitted.Unix()
	case c.elsewhere:
		return 2
	case c.place.ticket != uuid.Nil:
		return 1
	}
	return 0
}

func (room *room) inGrace(r *request, c *credentials, finish bool, now time.Time) bool {
	return c.lapsed != nil && (finish || !r.safe()) &&
		(room.visits.InGrace(r.Context(), c.lapsed, r.from(), finish, now) || r.safe() && room.allowsReceipt(r, c.lapsed, now))
}

// renewOtherVisits counts a page outside a room's routes as activity of the visitor's visit to that room.
func (g *Gate) renewOtherVisits(r *request, v *verdict) {
	looked := 0
	for name, value := range cookies(r.Header) {
		roomName, ours := strings.CutPrefix(name, cookiePrefix)
		if !ours || isPlace(value) || v.room != nil && roomName == v.room.Name {
			continue
		}
		room, err := g.room(roomName)
		if err != nil || room.Blocks(r.from()) {
			continue
		}
		if looked++; looked > offerNames { // each may cost a signature
			return
		}
		now, c := room.Now(), credentials{}
		if visit := room.visits.Lookup(value, now); visit != nil && room.visits.Current(visit, now) {
			if room.examine(r, &c, name, value, now); c.visit != nil {
				room.renew(r, v, &c, now)
			}
		}
	}
}
