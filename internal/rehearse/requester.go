package rehearse

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"admit/client"
	"admit/internal/config"
	"admit/internal/httpx"
)

// reply is what a person makes of an answer.
type reply struct {
	status int
	// inside says that the shop itself answered.
	inside bool
	// offered says that the gate wants its cookie back before it gives a place.
	offered bool
	// ticket is nil if the answer has none; refusal then says why.
	ticket  *client.Ticket
	refusal string
}

// requester makes a person's requests, to the gate or to the API.
type requester struct {
	*plan
	stack *stack
	http  *http.Client
}

func newRequester(p *plan, s *stack) *requester {
	return &requester{p, s, &http.Client{
		Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: farWorkers + nearWorkers},
		CheckRedirect: httpx.NoRedirects,
	}}
}

// requestEntry asks to be let in: the first time, on a reload, and at the gate when the turn has come.
func (q *requester) requestEntry(ctx context.Context, p *person) (reply, error) {
	if q.Via == "gate" {
		r, err := q.follow(ctx, p, q.entrance)
		if err == nil && r.offered && p.kind != cookieless {
			return q.follow(ctx, p, q.entrance)
		}
		return r, err
	}
	join := client.Join{Subject: p.subject(), Lane: p.lane}
	if q.room.HoldsJobs() {
		join.Request = &client.Request{Path: "/" + p.query()}
	}
	body, err := json.Marshal(join)
	if err != nil {
		return reply{}, err
	}
	return q.call(ctx, p, http.MethodPost, "/v1/rooms/"+q.Room+"/tickets", body)
}

// browse loads a page of the shop. The last one ends the visit, if anything can.
func (q *requester) browse(ctx context.Context, p *person, last bool) (reply, error) {
	switch {
	case q.Via == "gate" && last:
		return q.follow(ctx, p, cmp.Or(q.exit, q.entrance))
	case q.Via == "gate":
		return q.follow(ctx, p, q.entrance)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, q.stack.shop.url+"/"+p.query(), nil)
	if err != nil {
		return reply{}, err
	}
	if _, err := q.send(p, request); err != nil {
		return reply{}, err
	}
	method := http.MethodGet
	if last {
		method = http.MethodDelete
	}
	r, err := q.call(ctx, p, method, p.url, nil)
	r.inside = r.ticket != nil && r.ticket.State == client.Admitted
	return r, err
}

// follow makes a request that takes a route of the gate.
func (q *requester) follow(ctx context.Context, p *person, route *config.Route) (reply, error) {
	method := http.MethodGet
	if q.room.HoldsJobs() {
		method = http.MethodPost
	}
	if len(route.Methods) > 0 && !slices.Contains(route.Methods, method) {
		method = route.Methods[0]
	}
	request, err := q.request(ctx, p, method, (&url.URL{Path: route.Path}).EscapedPath()+p.query(), nil)
	if err != nil {
		return reply{}, err
	}
	request.Host = strings.Replace(route.Host, "*", "www", 1)
	switch source := route.Subject; {
	case source.Header != "":
		request.Header.Set(source.Header, p.subject())
	case source.Cookie != "":
		request.AddCookie(&http.Cookie{Name: source.Cookie, Value: p.subject()})
	case q.room.HoldsJobs():
		request.Header.Set("X-Api-Key", p.subject())
	case !p.ticketed && (p.lane != "" || q.room.RequireToken) && p.kind != cookieless:
		claims := jwt.MapClaims{"aud": q.Room, "exp": time.Now().Add(time.Hour).Unix(), "lane": p.lane}
		token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(q.stack.tokenSecret))
		if err != nil {
			return reply{}, err
		}
		request.Header.Set("Admit-Token", token)
	}
	return q.send(p, request)
}

func (q *requester) call(ctx context.Context, p *person, method, path string, body []byte) (reply, error) {
	request, err := q.request(ctx, p, method, path, body)
	if err != nil {
		return reply{}, err
	}
	return q.send(p, request)
}

func (q *requester) request(ctx context.Context, p *person, method, path string, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+q.stack.addrs[q.Via]+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	h := request.Header
	h.Set("Accept", "application/json")
	h.Set("X-Forwarded-For", p.address().String())
	h.Set("Idempotency-Key", strconv.Itoa(p.number))
	if q.Via == "api" {
		h.Set("Authorization", "Bearer "+q.stack.apiKey)
		h.Set("Content-Type", "application/json")
	}
	for _, cookie := range p.cookies {
		request.AddCookie(&http.Cookie{Name: cookie.name, Value: cookie.value})
	}
	return request, nil
}

// send returns an error for an answer that calls for another try.
func (q *requester) send(p *person, request *http.Request) (reply, error) {
	response, err := q.http.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{}, err
	}
	p.keep(response.Cookies())
	state := response.Header.Get("Admit-State")
	r := reply{status: response.StatusCode, inside: response.Header.Get(shopHeader) != "", offered: state == "new"}
	switch {
	case r.inside:
	case state == "fallback":
		r.refusal = state
	case r.status >= http.StatusInternalServerError:
		err = fmt.Errorf("%s: %s", response.Status, body)
	case r.status < http.StatusMultipleChoices:
		err = json.Unmarshal(body, &r.ticket)
	default:
		var problem struct {
			client.Problem
			Ticket *client.Ticket `json:"ticket"`
		}
		err = json.Unmarshal(body, &problem)
		r.ticket, r.refusal = problem.Ticket, cmp.Or(strings.Join(problem.ViolatedPolicies, ", "), problem.Detail)
	}
	return r, err
}

// lanes returns the lanes that the crowd can ask for, but for the default one.
func (p *plan) lanes() []string {
	if p.Via == "gate" && p.room.HoldsJobs() {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.room.Lanes)), func(lane string) bool { return lane == config.DefaultLane })
}
