package adapt

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"sync"
	"time"

	promapi "github.com/prometheus/client_golang/api"
	prom "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"admit/internal/config"
	"admit/internal/httpx"
)

const (
	askEvery     = 2 * time.Second
	queryTimeout = 5 * time.Second
	// An answer older than this is as good as none.
	answerLife = 10 * time.Second
)

var transport = promapi.DefaultRoundTripper.(*http.Transport).Clone()

// answer is the latest result of one query. It is fetched in the background, so that a slow server does not delay the sampler.
type answer struct {
	mu       sync.Mutex
	value    float64
	heard    time.Time
	asked    time.Time
	pending  bool
	reported bool // that the query is failing
}

// latest returns the query's value if it is fresh, and asks again if it is time to.
func (a *Adapter) latest(query string, q *answer) (value float64, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.pending && time.Since(q.asked) >= askEvery {
		q.pending, q.asked = true, time.Now()
		a.queries.Go(func() {
			ctx, cancel := context.WithTimeout(a.open, queryTimeout)
			defer cancel()
			value, err := ask(ctx, a.server.Load(), query)
			q.mu.Lock()
			defer q.mu.Unlock()
			switch {
			case a.open.Err() != nil:
			case err != nil && !q.reported:
				a.log.Warn("an adaptive rate has lost its signal, and will not rise until it is back", "query", query, "error", err)
			case err == nil && q.reported:
				a.log.Info("an adaptive rate has its signal back", "query", query)
			}
			if q.pending, q.reported, q.heard = false, err != nil, (time.Time{}); err == nil {
				q.value, q.heard = value, time.Now()
			}
		})
	}
	return q.value, time.Since(q.heard) < answerLife
}

// ask returns the highest value among the query's series.
func ask(ctx context.Context, server *config.Prometheus, query string) (float64, error) {
	if server == nil {
		return 0, errors.New("the config has no prometheus.url")
	}
	client, err := promapi.NewClient(promapi.Config{Address: server.URL.Reveal(), Client: &http.Client{
		Transport:     bearer(server.Token),
		CheckRedirect: httpx.NoRedirects,
	}})
	if err != nil {
		return 0, errors.New("prometheus.url is not valid")
	}
	result, _, _, err := prom.NewAPI(client).Query(ctx, query, time.Time{})
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return 0, failed.Err // without the address, which may hold a password
	} else if err != nil {
		return 0, err
	}
	var series model.Vector
	switch result := result.(type) {
	case *model.Scalar:
		series = model.Vector{{Value: result.Value}}
	case model.Vector:
		series = result
	default:
		return 0, fmt.Errorf("the query gives a %v; write one that gives a number or an instant vector", result.Type())
	}
	highest := math.Inf(-1)
	for _, s := range series {
		if value := float64(s.Value); !math.IsNaN(value) && !math.IsInf(value, 0) && s.Histogram == nil {
			highest = max(highest, value)
		}
	}
	if math.IsInf(highest, 0) {
		return 0, errors.New("the query gives no number")
	}
	return highest, nil
}

// bearer is a transport that sends a token, if there is one.
type bearer config.Secret

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	if token != "" {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+string(token))
	}
	return transport.RoundTrip(r)
}
