package callback

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"
	"time"

	"admit/client"
	"admit/internal/budget"
	"admit/internal/httpx"
)

// maxReply is how much of a receiver's answer is read, only so that the connection can be used again.
const maxReply = 64 << 10

var errNotPublic = errors.New("the receiver's address is not public; list it in callbacks.allow")

// newTransport returns a transport that checks each address as it dials, after the DNS lookup.
// It uses no proxy, since that would dial on its behalf.
func newTransport(allow []netip.Prefix) *http.Transport {
	dialer := net.Dialer{Timeout: 10 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		if target, err := netip.ParseAddrPort(address); err != nil || !mayReach(target.Addr(), allow) {
			return errNotPublic
		}
		return nil
	}}
	t := httpx.NewTransport()
	t.DialContext, t.MaxResponseHeaderBytes = dialer.DialContext, maxReply
	t.MaxIdleConnsPerHost, t.IdleConnTimeout = maxSending, 30*time.Second
	return t
}

// failure is an attempt that did not deliver. Its text may be shown and logged: it has nothing of the URL.
type failure struct {
	text string
	// final says that another attempt cannot help.
	final bool
	// unsent says that this machine was short of something, which is no fault of the receiver's.
	unsent bool
	// slowDown is the pause that the receiver asked for.
	slowDown time.Duration
}

// send makes one attempt, and returns nil if it delivered.
func (c *Sender) send(ctx context.Context, cb *delivery, target *url.URL) *failure {
	ctx, cancel := context.WithTimeout(ctx, c.timing.timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(cb.Body))
	if err != nil {
		return &failure{text: "the callback URL is not valid", final: true}
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "admit")
	httpx.Trace{Parent: cb.Trace}.AddTo(request.Header)
	// This lets net/http send again when a kept connection turns out dead. The header itself is not sent.
	request.Header["Idempotency-Key"] = nil
	if password, _ := target.User.Password(); target.User != nil {
		request.SetBasicAuth(target.User.Username(), password)
	}
	c.signer.Sign(request.Header, cb.ID, time.Now(), cb.Body)

	reply, err := c.transport.Load().RoundTrip(request)
	if err != nil {
		return &failure{text: describe(err), unsent: budget.IsShortage(err), final: errors.Is(err, errNotPublic)}
	}
	defer reply.Body.Close()
	// Only the status counts. The body is drained to reuse the connection, unless that is slow.
	defer time.AfterFunc(100*time.Millisecond, cancel).Stop()
	_, _ = io.CopyN(io.Discard, reply.Body, maxReply)
	return judge(reply)
}

func judge(reply *http.Response) *failure {
	status := reply.StatusCode
	if status/100 == 2 {
		return nil
	}
	m := &failure{
		text: fmt.Sprintf("the receiver answered %d", status), final: status == http.StatusGone,
		slowDown: client.RetryAfter(reply.Header, time.Now()),
	}
	switch {
	case status/100 == 3:
		m.text += ", and redirects are not followed"
	case status == http.StatusTooManyRequests, status == http.StatusBadGateway, status == http.StatusGatewayTimeout:
		m.slowDown = max(m.slowDown, time.Second)
	}
	return m
}

// describe names a transport's error in words of our own, since its text holds names and addresses.
func describe(err error) string {
	_, unresolved := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, plain := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case errors.Is(err, errNotPublic):
		return errNotPublic.Error()
	case unresolved:
		return "the receiver's name could not be resolved"
	case untrusted:
		return "the receiver's TLS certificate is not valid"
	case plain:
		return "the receiver does not speak TLS"
	case httpx.TimedOut(err):
		return "the receiver did not answer in time"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "the receiver refused the connection"
	}
	return "the connection to the receiver failed before an answer came"
}
