package api

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"admit/client"
	"admit/internal/budget"
	"admit/internal/httpx"
	"admit/internal/queue"
)

const (
	// maxAnonymousBody is more than any spelling of an empty object needs.
	maxAnonymousBody  = 1 << 10
	maxCallbackLength = 2048
)

var errNoKey = httpx.NewProblem(http.StatusUnauthorized, "", "this needs the API key, as Authorization: Bearer")

func (s *Server) join(w http.ResponseWriter, r *http.Request) error {
	if !budget.Claim(r.Context(), budget.Newcomer) {
		return httpx.ErrCrowded
	}
	keyed := r.Header["Authorization"] != nil
	if keyed && !s.hasKey(r) {
		return errNoKey
	}
	room, err := s.queue.Room(r.PathValue("room"))
	if err != nil {
		return err
	}
	t, err := s.readAndJoin(w, r, room, keyed)
	if err != nil {
		return err
	}
	return s.tickets.Joined(w, r, room, t)
}

func (s *Server) readAndJoin(w http.ResponseWriter, r *http.Request, room *queue.Room, keyed bool) (t *queue.Ticket, err error) {
	defer httpx.MeterBody(r)()
	join := queue.Join{Claim: true}
	if keyed {
		err = readJoin(w, r, room, &join)
	} else {
		err = checkAnonymous(w, r, room)
	}
	if err != nil {
		return nil, err
	}
	var ip netip.Addr
	if !keyed || room.Settings().Guard != "" {
		ip = s.clientIP(r)
	}
	if !keyed {
		join.From = queue.AddressOf(ip)
	}
	if err := s.guard.Charge(r.Context(), w.Header(), room, ip, join); err != nil {
		return nil, err
	}
	return room.Join(r.Context(), join)
}

// checkAnonymous lets a caller without the key into a public room, if they ask for nothing more.
// Their Idempotency-Key is ignored, since it would be every stranger's.
func checkAnonymous(w http.ResponseWriter, r *http.Request, room *queue.Room) error {
	if !room.Settings().Public {
		return errNoKey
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

func readJoin(w http.ResponseWriter, r *http.Request, room *queue.Room, join *queue.Join) error {
	if r.ContentLength != 0 {
		var body client.Join
		if err := httpx.ReadJSONUpTo(w, r, &body, httpx.MaxJoinBody); err != nil {
			return err
		}
		if err := fillJoin(join, &body); err != nil {
			return err
		}
	}
	key, err := httpx.IdempotencyKey(r.Header)
	if key != "" {
		join.ID, join.Exact = room.DeriveID("api", join.Subject, key), true
	}
	return err
}

func fillJoin(join *queue.Join, body *client.Join) (err error) {
	join.Subject, join.Lane, join.CallbackURL = body.Subject, body.Lane, body.CallbackURL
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
