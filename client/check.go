package client

import (
	"context"
	"net/http"
	"net/url"
)

// Check charges a call to a limit. A refusal is a Problem with status 429. It tries once, since a
// second try could be charged too.
func (c *Client) Check(ctx context.Context, limit string, check Check) (*Verdict, error) {
	verdict, _, err := send[Verdict](ctx, c, limitCall(limit, "check", check))
	return verdict, err
}

// Refund gives back the cost of a refundable check. It reports false if the receipt had been used
// already, which may have been by its own earlier try.
func (c *Client) Refund(ctx context.Context, limit string, refund Refund) (bool, error) {
	reply, err := retry[Refunded](ctx, c, limitCall(limit, "refund", refund))
	return err == nil && reply.Refunded, err
}

func limitCall(limit, action string, body any) call {
	return call{method: http.MethodPost, path: "/v1/limits/" + url.PathEscape(limit) + "/" + action, body: body}
}
