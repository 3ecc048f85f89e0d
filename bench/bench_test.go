package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestErrorsDoNotCountAsSpeed(t *testing.T) {
	for _, c := range []struct {
		name            string
		expected, later int
		fails           bool
	}{
		{"all allowed", http.StatusOK, http.StatusOK, false},
		{"all refused", http.StatusTooManyRequests, http.StatusTooManyRequests, false},
		{"an outage among the allowed", http.StatusOK, http.StatusServiceUnavailable, true},
		{"an outage among the refused", http.StatusTooManyRequests, http.StatusServiceUnavailable, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			var served atomic.Int64
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if served.Add(1) == warmUp+1 {
					w.WriteHeader(c.later)
				} else {
					w.WriteHeader(c.expected)
				}
			}))
			defer server.Close()
			run := newTrial(t.Context(), options{seconds: 1, connections: 2}, row{}, "")
			defer run.cleanUp()
			err := run.run(func(run *trial) { run.load(server.Listener.Addr().String(), nil, []string{get("/")}, c.expected) })
			if c.fails != (err != nil) || c.fails && !strings.Contains(err.Error(), `"wrong": 1,`) {
				t.Errorf("error = %v, want failure: %v", err, c.fails)
			}
		})
	}
}

func TestVerdicts(t *testing.T) {
	for _, c := range []struct {
		ours, theirs []float64
		goal         goal
		want         string
	}{
		{[]float64{1, 20, 900}, []float64{10}, atLeastTimes(2), met},
		{[]float64{1, 19, 900}, []float64{10}, atLeastTimes(2), missed},
		{[]float64{2, 4}, []float64{10}, atMostTimes(0.25), missed},
		{[]float64{23}, nil, atMost(23), met},
		{[]float64{98}, nil, atLeast(99), missed},
		{[]float64{20}, nil, atLeastTimes(2), ""},
		{[]float64{20}, []float64{10}, goal{}, ""},
	} {
		if _, got := compare(c.ours, c.theirs, c.goal); got != c.want {
			t.Errorf("%v against %v, for %v: verdict = %q, want %q", c.ours, c.theirs, c.goal, got, c.want)
		}
	}
}

func TestABurstIsSeenAcrossABoundary(t *testing.T) {
	var a arrivals
	for _, ms := range []int64{0, 98, 99, 100, 101, 300} {
		a.times = append(a.times, time.UnixMilli(ms))
	}
	if got := a.mostWithin(100 * time.Millisecond); got != 4 {
		t.Errorf("mostWithin = %d, want 4", got)
	}
}
