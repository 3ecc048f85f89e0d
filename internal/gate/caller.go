package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"admit/internal/config"
	"admit/internal/httpx"
	"admit/internal/queue"
	"admit/internal/ticketapi"
)

// rootSubject is that of the jobs that ADMIT_API_KEY sends to a third party.
const rootSubject = "ADMIT_API_KEY"

// credentialHeaders say who a caller is. Cookies do not: strangers share some, and others change with each request.
var credentialHeaders = []string{"Authorization", "X-Api-Key", "Api-Key", "X-Auth-Token", "X-Access-Token"}

// caller is who sends a request to a job room.
type caller struct {
	ticketapi.Caller
	// subject is the job's, which is never empty.
	subject string
	// scope and an Idempotency-Key give the id that the caller's repeats share.
	scope []string
	// known says that nobody else can pass for them, so a repeat may be shown the first one's ticket.
	known bool
}

// joinFor returns the join of a request, as yet without its body, and whether its caller is known.
func joinFor(r *request, rt *config.Route, room *queue.Room) (join queue.Join, known bool, err error) {
	who, err := identify(r, rt, room)
	if err != nil {
		return join, false, err
	}
	key, err := httpx.IdempotencyKey(r.Header)
	if err != nil {
		return join, false, err
	}
	join.Subject = who.subject
	if key != "" {
		join.ID, join.Exact = room.DeriveID(append(who.scope, key)...), true
	}
	join.Job = &queue.Job{Method: r.method, Path: r.site.withoutInvitation(r.target), Host: r.host}
	if err := ticketapi.CheckForThirdParty(room, join.Job); err != nil {
		return join, false, err
	}
	if key != "" && room.Settings().CallsThirdParty() {
		r.upstreamKey = who.UpstreamKey(room, key)
	}
	join.SpendCost, err = spendCost(r, rt.SpendCost)
	return join, who.known, err
}

// identify tells who a caller is, and refuses one who may not use the room.
func identify(r *request, rt *config.Route, room *queue.Room) (caller, error) {
	key, settings := r.apiKey(), room.Settings()
	switch {
	case key == nil && settings.CallsThirdParty() && !settings.Public:
		return caller{}, httpx.ErrNoKey
	case key != nil && !key.HasRoom(room.Name):
		return caller{}, httpx.OutOfScope(key, "room")
	case key != nil && (key.Name != "" || settings.CallsThirdParty()):
		return keyHolder(r, rt.Subject, key)
	}
	return byCredentials(r, rt.Subject), nil
}

// apiKey looks wherever an unchanged client may put the key that it is given.
func (r *request) apiKey() *config.APIKey {
	for _, name := range credentialHeaders {
		if value := header(r.Header, name); value != "" {
			if key := r.site.keys.FindIn(value); key != nil {
				return key
			}
		}
	}
	return nil
}

// keyHolder goes by the key's name, so that a rotation changes nothing.
func keyHolder(r *request, source config.Source, key *config.APIKey) (caller, error) {
	var asked string
	// An address or a cookie is no claim to be somebody, so a key's own subject just takes its place.
	if source != (config.Source{}) && (key.Subject == "" || source.Header != "") {
		if asked = r.read(source); r.site.keys.FindIn(asked) != nil {
			asked = ""
		}
	}
	subject, err := httpx.SubjectFor(key, source.Header, asked)
	who := caller{
		Caller:  ticketapi.Caller{Key: key.Name, Subject: subject},
		subject: cmp.Or(subject, key.Name, rootSubject), scope: []string{"gate key", key.Name, subject}, known: true,
	}
	if key.Subject == "" && asked != "" {
		who.subject = config.NewKey(source.String()).ID(asked)
	}
	return who, err
}

// byCredentials goes by all that a request shows of who sends it, or else by its address.
func byCredentials(r *request, source config.Source) (who caller) {
	var found []string
	for _, name := range credentialHeaders {
		if value := header(r.Header, name); value != "" {
			found = append(found, name+":"+value)
		}
	}
	slices.Sort(found)
	identity := strings.Join(found, "\n")
	if source != (config.Source{}) {
		if value := r.read(source); value != "" {
			who.subject = config.NewKey(source.String()).ID(value)
			identity += "\n" + value
		}
	} else if identity != "" {
		who.subject = secrets.ID(identity)
	}
	if who.subject == "" {
		who.subject = addresses.ID(r.ip().String())
	}
	if who.known = identity != ""; who.known {
		who.scope = []string{"gate", identity}
	} else {
		who.scope = []string{"gate stranger", r.ip().String(), r.method, r.target}
	}
	who.Stranger = strings.Join(who.scope, "\n")
	return who
}

// spendCost reads a request's estimate of what it will spend. It is zero if there is none.
func spendCost(r *request, source config.Source) (int, error) {
	text := header(r.Header, source.Header)
	if text == "" {
		return 0, nil
	}
	cost, err := strconv.Atoi(text)
	if err != nil || cost < 1 || cost > queue.MaxSpendCost || len(r.Header[source.Header]) > 1 {
		return 0, httpx.Invalid(source.Header, fmt.Sprintf("must be one whole number from 1 to %d", queue.MaxSpendCost))
	}
	return cost, nil
}
