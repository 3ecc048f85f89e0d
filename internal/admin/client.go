package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"admit/client"
	"admit/internal/httpx"
)

// Client calls the admin API.
type Client struct {
	// URL is where the admin listener is, such as http://127.0.0.1:8081.
	URL   string
	Token string
	// Actor is the name that a bearer of the shared admin token claims in the audit log.
	Actor string
}

// A redirect would turn a change into a read, which then looks like success.
var httpClient = &http.Client{
	Timeout:       bulkTimeout + 3*changeTimeout,
	Transport:     newTransport(),
	CheckRedirect: httpx.NoRedirects,
}

func newTransport() *http.Transport {
	t := httpx.NewTransport()
	t.Proxy = http.ProxyFromEnvironment
	return t
}

// Do sends body as JSON, unless it is nil or bytes already, and returns the reply's body. A refusal is a *client.Problem.
func (c Client) Do(ctx context.Context, method, path string, body any) (reply []byte, err error) {
	sent, isText := body.([]byte)
	if body != nil && !isText {
		if sent, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(c.URL, "/")+path, bytes.NewReader(sent))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + c.Token}, "Content-Type": {"application/json"}, ActorHeader: {c.Actor}}
	response, err := httpClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the admin listener: %w", err)
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	if err != nil || response.StatusCode == http.StatusOK {
		return reply, err
	}
	refusal := new(client.Problem)
	if json.Unmarshal(reply, refusal) != nil || refusal.Status == 0 {
		return nil, fmt.Errorf("%s answered %s; is that admit's admin listener?", request.URL.Redacted(), response.Status)
	}
	return nil, refusal
}
