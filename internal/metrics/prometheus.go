package metrics

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"

	"admit/internal/bucket"
	"admit/internal/catalog"
	"admit/internal/queue"
)

const (
	pingTimeout   = time.Second
	scrapeTimeout = 8 * time.Second // Prometheus gives up after ten
)

// Handler serves Prometheus's metrics: the cluster's, which are read from Redis at each scrape and
// are the same on every node, and this process's own. Without Redis it still serves the latter.
func Handler(source Source, own ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(source.collect), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(own...)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// collector reads its figures at each scrape. It describes none beforehand, since series come and go with the config.
type collector func(chan<- prometheus.Metric)

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }

// collect reads what Redis holds. Its labels are names from the config and fixed words, never a caller's text.
func (src Source) collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	pingCtx, cancelPing := context.WithTimeout(ctx, pingTimeout)
	defer cancelPing()
	err := src.Store.Client.Ping(pingCtx).Err()
	if err == nil {
		snapshot := src.Catalog.Current()
		var statuses []*Status
		statuses, err = src.readAll(ctx, snapshot, subjects(snapshot))
		nodes.put(out, float64(snapshot.Nodes))
		var histograms errgroup.Group
		histograms.SetLimit(parallel)
		for _, s := range statuses {
			if s.Kind == catalog.Room {
				putRoom(out, s, snapshot.Rooms[s.Name])
				histograms.Go(func() error { return src.putHistograms(ctx, out, s.Name) })
			} else {
				putLimit(out, s)
			}
		}
		err = cmp.Or(histograms.Wait(), err)
	}
	if err == nil {
		if backlog, err := src.Callbacks.Backlog(ctx); err == nil {
			callbacksStored.put(out, float64(backlog.Undelivered), "undelivered")
			callbacksStored.put(out, float64(backlog.Failed), "failed")
		}
	}
	// A subject that has just left the config is no fault of Redis's.
	redisUp.put(out, truth(err == nil || errors.Is(err, queue.ErrUnknownRoom) || errors.Is(err, bucket.ErrUnknownLimit)))
}

type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func gauge(name, help string, labels ...string) family {
	return family{prometheus.NewDesc(name, help, labels, nil), prometheus.GaugeValue}
}

func counter(name, help string, labels ...string) family {
	return family{prometheus.NewDesc(name, help, labels, nil), prometheus.CounterValue}
}

func (f family) put(out chan<- prometheus.Metric, value float64, labels ...string) {
	out <- prometheus.MustNewConstMetric(f.desc, f.kind, value, labels...)
}

type histogramFamily struct{ desc *prometheus.Desc }

func histogram(name, help string, labels ...string) histogramFamily {
	return histogramFamily{prometheus.NewDesc(name, help, labels, nil)}
}

func (f histogramFamily) put(out chan<- prometheus.Metric, h queue.Histogram, labels ...string) {
	buckets, count := map[float64]uint64{}, uint64(0)
	for i, n := range h.Counts {
		if count += n; i < len(h.BoundsMillis) {
			buckets[h.BoundsMillis[i]/1000] = count
		}
	}
	out <- prometheus.MustNewConstHistogram(f.desc, count, h.SumMillis/1000, buckets, labels...)
}

func truth(is bool) float64 {
	if is {
		return 1
	}
	return 0
}
