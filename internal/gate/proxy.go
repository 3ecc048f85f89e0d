package gate

import (
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"sync"
	"time"

	"admit/internal/budget"
	"admit/internal/httpx"
	"admit/internal/page"
)

// The origin speaks to the gate in these response headers, which no client sees.
const (
	finishHeader = "Admit-Finish"
	stockHeader  = "Admit-Stock"
)

func newTransport(timeout time.Duration) *http.Transport {
	t := httpx.NewTransport()
	t.ResponseHeaderTimeout, t.ExpectContinueTimeout, t.MaxIdleConnsPerHost = timeout, time.Second, 4096
	// Below the 5 s of Apache and Node.js, since a POST that meets a closing connection is not sent again.
	t.IdleConnTimeout = 4 * time.Second
	return t
}

// reverseProxy sends the request through transport, and passes the answer on.
func (x *exchange) reverseProxy(transport http.RoundTripper, rewrite func(*httputil.ProxyRequest)) {
	proxy := httputil.ReverseProxy{
		Transport: transport, Rewrite: rewrite, BufferPool: copyBuffers{}, ErrorLog: x.gate.proxyLog,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { w.(*exchange).fail(err) },
	}
	budget.KeepAlive(x)
	proxy.ServeHTTP(x, x.request.Request)
}

func (x *exchange) toOrigin(p *httputil.ProxyRequest) {
	r := &x.request
	clean := r.site.withoutInvitation
	if x.room == nil {
		clean = r.site.withoutToken // the origin may redirect to a room's route, which needs the access code
	}
	p.Out.URL.Scheme, p.Out.URL.Host = r.site.origin.Scheme, r.site.origin.Host
	// The proxy drops the parts of a query that Go cannot parse, but the origin may.
	_, p.Out.URL.RawQuery, _ = strings.Cut(clean(r.target), "?")
	r.site.cleanReferrer(p.Out.Header)
	forward(p.Out.Header, r)
	httpx.PreventReplay(p.Out.Header)
	// Any other upgrade, such as h2c, would be a tunnel for requests that no route sees.
	if p.Out.Header["Upgrade"] != nil && !strings.EqualFold(header(p.Out.Header, "Upgrade"), "websocket") {
		delete(p.Out.Header, "Upgrade")
		delete(p.Out.Header, "Connection")
	}
}

const copyBufferSize = 32 << 10

var copyPool = sync.Pool{New: func() any { return new([copyBufferSize]byte) }}

type copyBuffers struct{}

func (copyBuffers) Get() []byte  { return copyPool.Get().(*[copyBufferSize]byte)[:] }
func (copyBuffers) Put(b []byte) { copyPool.Put((*[copyBufferSize]byte)(b)) }

// proxy decides a request, and passes it on if it may go.
func (g *Gate) proxy(w http.ResponseWriter, in *http.Request, s *site) {
	x := &exchange{ResponseWriter: w, gate: g, request: direct(in, s)}
	g.decide(&x.request, &x.verdict)
	if x.refusal == nil && x.job == nil && !budget.Claim(in.Context(), x.rank()) {
		x.refuse(failed, overloaded())
	}
	if x.refusal == nil && x.job != nil {
		defer func() { g.counts[x.outcome].Add(1) }() // also if its answer breaks off
		g.job(x)
	} else {
		g.counts[x.outcome].Add(1)
	}
	switch {
	case x.job != nil && x.refusal != nil:
		httpx.Refuse(w, in, func() { g.write(w, &x.request, &x.verdict, sameStatus) })
	case x.refusal != nil:
		g.write(w, &x.request, &x.verdict, sameStatus)
	case x.job == nil:
		x.began = time.Now()
		x.reverseProxy(s.transport, x.toOrigin)
	}
}

// exchange is one request on its way to the origin. As its ResponseWriter, it sees the answer's headers go by.
type exchange struct {
	http.ResponseWriter
	verdict
	gate    *Gate
	request request

	began time.Time
	// status is zero until the origin has answered.
	status int
	// withheld says that the origin's answer is not passed on.
	withheld bool
}

// Unwrap lets the proxy flush a stream and take over a WebSocket.
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

func (x *exchange) WriteHeader(status int) {
	if status >= http.StatusOK {
		x.status = status
		x.observe(status >= http.StatusInternalServerError)
		h := x.Header()
		if x.withheld = x.file && mayBePage(status, header(h, "Content-Type")); x.withheld {
			x.refusal = &refusal{Problem: problem(http.StatusNotFound, "there is no such file"), Location: header(h, "Location")}
			clear(h)
			x.gate.write(x.ResponseWriter, &x.request, &x.verdict, sameStatus)
			return
		}
		x.applyOriginHeaders(h)
		x.decorate(h)
		if h["Content-Type"] == nil {
			h["Content-Type"] = nil // or net/http would guess one
		}
	}
	x.ResponseWriter.WriteHeader(status)
}

func (x *exchange) Write(data []byte) (int, error) {
	if x.withheld {
		return len(data), nil
	}
	return x.ResponseWriter.Write(data)
}

// mayBePage reports whether an answer is HTML or JSON, as an origin gives for a file's name that it routes to a page.
func mayBePage(status int, contentType string) bool {
	kind, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	return strings.Contains(kind, "html") || strings.Contains(kind, "json") || strings.HasPrefix(kind, "multipart/") || // ranges of any type
		kind == "" && status == http.StatusOK
}

func (x *exchange) observe(failed bool) {
	if x.room == nil {
		return
	}
	x.room.calls.Add(1)
	x.room.latency.Add(int64(time.Since(x.began)))
	if failed {
		x.room.failures.Add(1)
	}
}

// applyOriginHeaders does what the origin's headers ask. A route ends the visit, or sells, only if the origin did not refuse the request.
func (x *exchange) applyOriginHeaders(h http.Header) {
	accepted := x.status < http.StatusBadRequest
	finish := x.finish && accepted
	if value := h[finishHeader]; value != nil {
		finish, _ = strconv.ParseBool(value[0])
		accepted = accepted && (finish || !x.finish)
		delete(h, finishHeader)
	}
	x.conclude(x.request.Context(), accepted, finish)
	for _, value := range h[stockHeader] {
		x.noteStock(value)
	}
	delete(h, stockHeader)
}

// noteStock reads "12", for the request's own room, or "sale=12".
func (x *exchange) noteStock(value string) {
	room := x.room
	if name, count, named := strings.Cut(value, "="); named {
		room, _ = x.gate.room(strings.TrimSpace(name))
		value = count
	}
	left, err := strconv.Atoi(strings.TrimSpace(value))
	if room == nil || err != nil || room.Settings().HoldsJobs() {
		x.gate.warn("the origin's " + stockHeader + " was ignored; it takes a count, or room=count outside a room's routes")
		return
	}
	room.stock.Store(&left)
}

// fail answers for an origin that did not.
func (x *exchange) fail(err error) {
	if budget.IsShortage(err) {
		x.refusal = overloaded()
		x.gate.write(x.ResponseWriter, &x.request, &x.verdict, sameStatus)
		return
	}
	status := http.StatusBadGateway
	if httpx.TimedOut(err) {
		status = http.StatusGatewayTimeout
	}
	dial, failedEarly := errors.AsType[*net.OpError](err)
	if x.answerFor(status, "the site did not answer", !failedEarly || dial.Op != "dial") {
		x.gate.warn("the origin did not answer", "error", err)
	}
}

// answerFor tells a client that no answer came, and reports whether they were still waiting. One who seems
// to have left is told too: they may have closed only their own side, and would take silence for a 200.
func (x *exchange) answerFor(status int, detail string, unknown bool) bool {
	waiting := x.request.Context().Err() == nil
	if waiting {
		x.observe(true)
	}
	answer := x.verdict
	if answer.refusal = retrying(status, detail, page.Unavailable, withJitter(4*time.Second)); unknown && (!x.request.safe() || status == http.StatusServiceUnavailable) {
		answer.refusal = &refusal{Problem: problem(status, detail+", and may or may not have carried the request out")}
		if x.request.wantsPage() || x.request.isHtmx() || x.request.isTurbo() {
			answer.refusal.Page.State = page.Unsure
		}
	}
	x.gate.write(x.ResponseWriter, &x.request, &answer, sameStatus)
	return waiting
}
