package api

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"admit/client"
	"admit/internal/budget"
	"admit/internal/config"
	"admit/internal/httpx"
	"admit/internal/queue"
	"admit/internal/ticketapi"
)

const (
	// maxAnonymousBody is more than any spelling of an empty object needs.
	maxAnonymousBody  = 1 << 10
	maxCallbackLength = 2048
)

func (s *Server) join(w http.ResponseWriter, r *http.Request) (err error) {
	if !budget.Claim(r.Context(), budget.Newcomer) {
		return httpx.ErrOverloaded
	}
	var key *config.APIKey
	if r.Header["Authorization"] != nil {
		if key, err = s.authorize(r, "room", (*config.APIKey).HasRoom); err != nil {
			return err
		}
	}
	room, err := s.queue.Room(r.PathValue("room"))
	if err != nil {
		return err
	}
	t, err := s.readAndJoin(w, r, room, key)
	if err != nil {
		return err
	}
	return s.tickets.Joined(w, r, room, t)
}

func (s *Server) readAndJoin(w http.ResponseWriter, r *http.Request, room *queue.Room, key *config.APIKey) (t *queue.Ticket, err error) {
	defer httpx.MeterBody(r)()
	join := queue.Join{Claim: true}
	if key != nil {
		join, err = s.readJoin(w, r, room, key)
	} else {
		err = checkAnonymous(w, r, room)
	}
	if err != nil {
		return nil, err
	}
	var ip netip.Addr
	if key == nil || room.Settings().Guard != "" {
		ip = s.clientIP(r)
	}
	if key == nil {
		join.From = queue.AddressOf(ip)
	}
	if err := s.guard.Charge(r.Context(), w.Header(), room, ip, join); err != nil {
		return nil, err
	}
	return room.Join(r.Context(), join)
}

// checkAnonymous lets a caller without a key into a public room, if they ask for nothing more.
// Their Idempotency-Key is ignored, since it would be every stranger's.
func checkAnonymous(w http.ResponseWriter, r *http.Request, room *queue.Room) error {
	if !room.Settings().Public {
		return httpx.ErrNoKey
	}
	if r.ContentLength == 0 {
		return nil
	}
	var fields map[string]jsontext.Value
	err := httpx.ReadJSONUpTo(w, r, &fields, maxAnonymousBody)
	if len(fields) > 0 || err != nil && httpx.ProblemOf(err).Status == http.StatusRequestEntityTooLarge {
		return httpx.NewProblem(http.StatusUnauthorized, "", "any field in a join's body needs the API key, even in a public room")
	}
	return err
}

func (s *Server) readJoin(w http.ResponseWriter, r *http.Request, room *queue.Room, key *config.APIKey) (queue.Join, error) {
	var body client.Join
	if err := httpx.ReadJSONUpTo(w, r, &body, httpx.MaxJoinBody); err != nil {
		return queue.Join{}, err
	}
	idempotencyKey, err := httpx.IdempotencyKey(r.Header)
	if err != nil {
		return queue.Join{}, err
	}
	return s.joinOf(room, key, &body, idempotencyKey, httpx.TraceOf(r.Header))
}

// joinOf returns the join that the holder of key asks for, alone or in a batch.
func (s *Server) joinOf(room *queue.Room, key *config.APIKey, body *client.Join, idempotencyKey string, trace httpx.Trace) (join queue.Join, err error) {
	join = queue.Join{Claim: true, Trace: trace.Parent}
	if join.Subject, err = httpx.SubjectFor(key, "subject", body.Subject); err != nil {
		return join, err
	}
	if err := fillJoin(&join, body); err != nil {
		return join, err
	}
	switch join.Exact = idempotencyKey != ""; {
	case !join.Exact:
	case key.Name == "":
		join.ID = room.DeriveID("api", join.Subject, idempotencyKey)
	default:
		join.ID = room.DeriveID("api key", key.Name, join.Subject, idempotencyKey)
	}
	settings := room.Settings()
	if !settings.HoldsJobs() {
		return join, nil
	}
	if join.Job == nil {
		join.Job = &queue.Job{Header: http.Header{}}
	}
	trace.AddTo(join.Job.Header)
	if !settings.CallsThirdParty() {
		return join, nil
	}
	h := join.Job.Header
	s.keys.Load().Strip(h)
	for name := range settings.Upstream.Headers {
		h.Del(name) // it would be replaced, and may be a credential
	}
	if own := cmp.Or(h.Get(httpx.IdempotencyHeader), idempotencyKey); own != "" {
		h.Set(httpx.IdempotencyHeader, ticketapi.Caller{Key: key.Name, Subject: join.Subject}.UpstreamKey(room, own))
	}
	return join, ticketapi.CheckForThirdParty(room, join.Job)
}

func fillJoin(join *queue.Join, body *client.Join) (err error) {
	join.Lane, join.CallbackURL = body.Lane, body.CallbackURL
	join.NotBefore, join.Deadline = body.NotBefore, body.Deadline
	if body.Cost != nil {
		if join.Cost = *body.Cost; join.Cost < 1 || join.Cost > queue.MaxCost {
			return httpx.Invalid("cost", fmt.Sprintf("must be from 1 to %d", queue.MaxCost))
		}
	}
	if body.SpendCost != nil {
		if join.SpendCost = *body.SpendCost; join.SpendCost < 1 || join.SpendCost > queue.MaxSpendCost {
			return httpx.Invalid("spend_cost", fmt.Sprintf("must be from 1 to %d", queue.MaxSpendCost))
		}
	}
	if body.CallbackURL != "" {
		if err := checkCallbackURL(body.CallbackURL); err != nil {
			return err
		}
	}
	if body.Request != nil {
		join.Job, err = jobOf(body.Request)
	}
	return err
}

// checkCallbackURL looks at the form alone. Where it leads is judged when it is dialled.
func checkCallbackURL(text string) error {
	if len(text) > maxCallbackLength {
		return httpx.Invalid("callback_url", fmt.Sprintf("is longer than %d bytes", maxCallbackLength))
	}
	target, err := url.Parse(text)
	if err != nil || target.Scheme != "http" && target.Scheme != "https" || target.Hostname() == "" {
		return httpx.Invalid("callback_url", "must be a whole http or https URL, such as https://shop.example/hook")
	}
	if port, err := strconv.ParseUint(target.Port(), 10, 16); target.Port() != "" && (err != nil || port == 0) {
		return httpx.Invalid("callback_url", "has a port that is not from 1 to 65535")
	}
	if strings.Contains(text, " ") {
		return httpx.Invalid("callback_url", "has a space; write it as %20")
	}
	return nil
}

func jobOf(request *client.Request) (*queue.Job, error) {
	job := &queue.Job{Method: request.Method, Path: request.Path, Body: request.BodyBase64, Header: http.Header{}}
	for name, value := range request.Headers {
		if len(job.Header.Values(name)) > 0 {
			return nil, httpx.Invalid("request.headers", fmt.Sprintf("has %.64q twice, in different letter case", name))
		}
		job.Header.Set(name, value)
	}
	var err error
	switch body := jsontext.Value(request.Body); {
	case len(body) == 0 || body.Kind() == 'n':
	case request.BodyBase64 != nil:
		err = httpx.Invalid("request.body_base64", "cannot be given together with request.body")
	case body.Kind() == '"':
		job.Body, err = jsontext.AppendUnquote(make([]byte, 0, len(body)), body)
	default:
		job.Body = body
		if job.Header["Content-Type"] == nil {
			job.Header.Set("Content-Type", "application/json")
		}
	}
	return job, err
}
