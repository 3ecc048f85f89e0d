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

// door makes a person's requests, to the gate or to the API.
type door struct {
	*plan
	stack *stack
	http  *http.Client
}

func newDoor(p *plan, s *stack) *door {
	return &door{p, s, &http.Client{
		Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: callers + browsers},
		CheckRedirect: httpx.NoRedirects,
	}}
}

// knock asks to be let in: the first time, on a reload, and at the gate when the turn has come.
func (d *door) knock(ctx context.Context, p *person) (reply, error) {
	if d.Via == "gate" {
		r, err := d.follow(ctx, p, d.entrance)
		if err == nil && r.offered && p.kind != cookieless {
			return d.follow(ctx, p, d.entrance)
		}
		return r, err
	}
	join := client.Join{Subject: p.subject(), Lane: p.lane}
	if d.room.HoldsJobs() {
		join.Request = &client.Request{Path: "/" + p.query()}
	}
	body, err := json.Marshal(join)
	if err != nil {
		return reply{}, err
	}
	return d.call(ctx, p, http.MethodPost, "/v1/rooms/"+d.Room+"/tickets", body)
}

// browse loads a page of the shop. The last one ends the visit, if anything can.
func (d *door) browse(ctx context.Context, p *person, last bool) (reply, error) {
	switch {
	case d.Via == "gate" && last:
		return d.follow(ctx, p, cmp.Or(d.exit, d.entrance))
	case d.Via == "gate":
		return d.follow(ctx, p, d.entrance)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.stack.shop.url+"/"+p.query(), nil)
	if err != nil {
		return reply{}, err
	}
	if _, err := d.send(p, request); err != nil {
		return reply{}, err
	}
	method := http.MethodGet
	if last {
		method = http.MethodDelete
	}
	r, err := d.call(ctx, p, method, p.url, nil)
	r.inside = r.ticket != nil && r.ticket.State == client.Admitted
	return r, err
}

// follow makes a request that takes a route of the gate.
func (d *door) follow(ctx context.Context, p *person, route *config.Route) (reply, error) {
	method := http.MethodGet
	if d.room.HoldsJobs() {
		method = http.MethodPost
	}
	if len(route.Methods) > 0 && !slices.Contains(route.Methods, method) {
		method = route.Methods[0]
	}
	request, err := d.request(ctx, p, method, (&url.URL{Path: route.Path}).EscapedPath()+p.query(), nil)
	if err != nil {
		return reply{}, err
	}
	request.Host = strings.Replace(route.Host, "*", "www", 1)
	switch source := route.Subject; {
	case source.Header != "":
		request.Header.Set(source.Header, p.subject())
	case source.Cookie != "":
		request.AddCookie(&http.Cookie{Name: source.Cookie, Value: p.subject()})
	case d.room.HoldsJobs():
		request.Header.Set("X-Api-Key", p.subject())
	case !p.ticketed && (p.lane != "" || d.room.RequireToken) && p.kind != cookieless:
		claims := jwt.MapClaims{"aud": d.Room, "exp": time.Now().Add(time.Hour).Unix(), "lane": p.lane}
		token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(d.stack.tokenSecret))
		if err != nil {
			return reply{}, err
		}
		request.Header.Set("Admit-Token", token)
	}
	return d.send(p, request)
}

func (d *door) call(ctx context.Context, p *person, method, path string, body []byte) (reply, error) {
	request, err := d.request(ctx, p, method, path, body)
	if err != nil {
		return reply{}, err
	}
	return d.send(p, request)
}

func (d *door) request(ctx context.Context, p *person, method, path string, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+d.stack.addrs[d.Via]+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	h := request.Header
	h.Set("Accept", "application/json")
	h.Set("X-Forwarded-For", p.address().String())
	h.Set("Idempotency-Key", strconv.Itoa(p.number))
	if d.Via == "api" {
		h.Set("Authorization", "Bearer "+d.stack.apiKey)
		h.Set("Content-Type", "application/json")
	}
	for _, cookie := range p.cookies {
		request.AddCookie(&http.Cookie{Name: cookie.name, Value: cookie.value})
	}
	return request, nil
}

// send returns an error for an answer that calls for another try.
func (d *door) send(p *person, request *http.Request) (reply, error) {
	response, err := d.http.Do(request)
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
