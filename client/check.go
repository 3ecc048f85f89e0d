package client

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
)

// Check charges a call to a limit. A refusal is a Problem with status 429. It tries once, since a
// second try could be charged too.
func (c *Client) Check(ctx context.Context, limit string, check Check) (*Verdict, error) {
	reply, err := c.check(ctx, limit, check, batchRoute{timeout: callTimeout})
	if err != nil {
		return nil, err
	}
	return &reply.Verdict, nil
}

// check goes in a batch if other checks are under way. A refusal's reply is nil, or has only its headers.
func (c *Client) check(ctx context.Context, limit string, check Check, route batchRoute) (*BatchVerdict, error) {
	route.path = limitPath(limit, "batch")
	return c.checks.do(ctx, c, route, &check, func() (*BatchVerdict, error) {
		reply, header, err := send[BatchVerdict](ctx, c, limitCall(limit, "check", &check))
		if route.withHeaders {
			reply = cmp.Or(reply, new(BatchVerdict))
			reply.Headers = map[string]string{}
			for name, values := range header {
				if strings.Contains(name, "Ratelimit") || name == "Retry-After" {
					reply.Headers[name] = values[0]
				}
			}
		}
		return reply, err
	})
}

// Refund gives back the cost of a refundable check. It reports false if the receipt had been used
// already, which may have been by its own earlier try.
func (c *Client) Refund(ctx context.Context, limit string, refund Refund) (bool, error) {
	reply, err := retry[Refunded](ctx, c, limitCall(limit, "refund", refund))
	return err == nil && reply.Refunded, err
}

func limitCall(limit, action string, body any) call {
	return call{method: http.MethodPost, path: limitPath(limit, action), body: body}
}

func limitPath(limit, action string) string {
	return "/v1/limits/" + url.PathEscape(limit) + "/" + action
}
