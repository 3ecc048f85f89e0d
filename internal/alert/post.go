package alert

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"admit/client"
	"admit/internal/config"
	"admit/internal/httpx"
	"admit/internal/notify/callback"
)

const (
	postTimeout = 10 * time.Second
	maxReply    = 64 << 10
	// maxRetryAfter bounds the harm of a mistaken header.
	maxRetryAfter    = 15 * time.Minute
	feishuRetryAfter = "X-Ogw-Ratelimit-Reset"
)

// failure is why a message was not delivered. Its text holds nothing of the
// channel's address, nor of the reply, which might repeat the address.
type failure struct {
	text string
	// final says that a retry would fail too, and pause is the least that the receiver has asked for.
	final bool
	pause time.Duration
}

// poster makes one attempt at one message. The addresses are the operator's own, so any may be reached.
type poster struct {
	client *http.Client
	signer *callback.Signer
}

func newPoster(signer *callback.Signer) *poster {
	transport := httpx.NewTransport()
	transport.Proxy, transport.DisableKeepAlives = http.ProxyFromEnvironment, true
	return &poster{signer: signer, client: &http.Client{
		Timeout:       postTimeout,
		Transport:     transport,
		CheckRedirect: httpx.NoRedirects,
	}}
}

// post sends the first of the events, and as many more as fit with it. It returns how many those are.
func (p *poster) post(ctx context.Context, channel *config.Channel, events []event) (int, *failure) {
	address, err := url.Parse(channel.URL.Reveal())
	if err != nil {
		return 1, &failure{text: "the address is not valid", final: true}
	}
	proto, now := protocols[channel.Type], time.Now()
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"admit"}}
	body, count := marshal(events[0]), 1
	if channel.Type == config.Webhook {
		p.signer.Sign(header, events[0].ID, now, body)
	} else {
		var text string
		text, count = merge(channel.Keyword, events, proto.size)
		body = marshal(proto.encode(text, channel.Secret.Reveal(), now, address))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return count, &failure{text: "the address is not valid", final: true}
	}
	request.Header = header
	response, err := p.client.Do(request)
	if err != nil {
		return count, &failure{text: describe(err)}
	}
	defer response.Body.Close()
	return count, proto.judge(response)
}

func describe(err error) string {
	if httpx.TimedOut(err) {
		return "no answer came in time"
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificate.Error()
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return "the host's name could not be looked up: " + lookup.Err
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return "the connection failed: " + network.Err.Error()
	}
	return "the connection broke, or the answer was not HTTP"
}

// judge goes by the bot's code if the reply has one, since a bot may throttle under any status.
func (p *protocol) judge(response *http.Response) *failure {
	status := response.StatusCode
	var reply map[string]any
	_ = json.NewDecoder(io.LimitReader(response.Body, maxReply)).Decode(&reply) // without JSON there is no code
	number, hasCode := reply[p.codeField].(float64)
	code, hasCode := int(number), hasCode && p.codeField != ""

	fault := &failure{text: fmt.Sprintf("the answer was HTTP %d", status)}
	switch {
	case hasCode && code != 0:
		fault.text, fault.pause = fmt.Sprintf("the bot answered with code %d", code), p.throttled[code]
		if meaning := p.final[code]; meaning != "" {
			fault.text, fault.final = fault.text+": "+meaning, true
		}
	case status/100 != 2:
		// A webhook's receiver may be in the middle of a deployment. A bot's 4xx is final.
		fault.final = status == http.StatusGone ||
			p.encode != nil && status/100 == 4 && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout
	case hasCode || p.codeField == "":
		return nil
	default:
		fault.text = "the answer has no " + p.codeField + ", so it is not the bot's"
	}
	if status/100 != 2 {
		asked := http.Header{"Retry-After": {cmp.Or(response.Header.Get("Retry-After"), response.Header.Get(feishuRetryAfter))}}
		fault.pause = max(fault.pause, min(client.RetryAfter(asked, time.Now()), maxRetryAfter))
	}
	return fault
}
