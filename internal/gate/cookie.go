package gate

import (
	"crypto/subtle"
	"iter"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

// A visitor has one cookie for a room, admit_<room>, which holds a place or a pass.
//
// A newcomer's first cookie is an offer, under one of several other names. Tabs that open
// at once each get their own, and so overwrite none. A browser sends the cookie that it
// stored first before the others, so all the tabs agree on which offer to take.
const (
	cookiePrefix = "admit_"
	offerPrefix  = "admit-"
	offerNames   = 8
)

// cookies yields a request's cookies in order. Unlike Request.Cookies, it allocates nothing.
func cookies(h http.Header) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for _, line := range h["Cookie"] {
			for more := true; more; {
				var pair string
				pair, line, more = strings.Cut(line, ";")
				if name, value, _ := strings.Cut(strings.TrimSpace(pair), "="); !yield(name, value) {
					return
				}
			}
		}
	}
}

func isOffer(name string) bool {
	return len(name) == len(offerPrefix)+1 && strings.HasPrefix(name, offerPrefix) && name[len(offerPrefix)]-'0' < offerNames
}

func (g *Gate) nextOffer() string {
	return offerPrefix + strconv.Itoa(int(g.offers.Add(1)%offerNames))
}

// setCookie adds a cookie to the answer. One with no life is deleted.
func (v *verdict) setCookie(r *request, name, value string, life time.Duration) {
	cookie := http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: int(math.Ceil(life.Seconds())),
		HttpOnly: true, Secure: r.secure(), SameSite: http.SameSiteLaxMode,
	}
	// A browser refuses a cookie for a domain that its host is not under.
	if domain := r.site.CookieDomain; domain != "" && strings.HasSuffix("."+strings.TrimSuffix(r.hostname(), "."), "."+domain) {
		cookie.Domain = domain
	}
	if life <= 0 {
		cookie.MaxAge = -1
	}
	v.cookies = append(v.cookies, cookie.String())
}

// place is a visitor's right to a ticket id. The gate signs it, so nobody picks their own, and a reset voids it.
type place struct {
	ticket uuid.UUID
	stage  stage
	// start is the first position that the visitor was shown.
	start int
}

type stage string

const (
	offered stage = "o" // it has not been in the line yet
	queued  stage = "w"
	invited stage = "i" // it is in the line with an invitation
)

func (room *room) writePlace(p place) string {
	return room.sign(string(p.stage)+"~"+p.ticket.String()+"~"+strconv.Itoa(p.start), "place")
}

func isPlace(value string) bool { return len(value) > 1 && value[1] == '~' }

// readPlace returns the zero place for a value that the gate did not write for this room.
func (room *room) readPlace(value string) place {
	fields := strings.SplitN(value, "~", 4)
	if len(fields) < 4 {
		return place{}
	}
	p := place{stage: stage(fields[0])}
	p.ticket, _ = uuid.Parse(fields[1]) // a fault fails the comparison below
	p.start, _ = strconv.Atoi(fields[2])
	if subtle.ConstantTimeCompare([]byte(room.writePlace(p)), []byte(value)) == 0 {
		return place{}
	}
	return p
}
