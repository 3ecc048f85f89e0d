package callback_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"admit/client"
	"admit/internal/api/apitest"
	"admit/internal/config"
	"admit/internal/notify/callback"
	"admit/internal/store/storetest"
)

const (
	loopback = "callbacks: {allow: [127.0.0.1/32]}\n"
	quiet    = "rooms: {sale: {rate: 1000/s, burst: 1000, session: 2h, max_visit: 3h}}\n"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// heard is a callback that has been verified.
type heard struct {
	*client.Event
	request *http.Request
	at      time.Time
}

// receiver verifies each callback, and then has answer, if there is one, reply to the nth.
func receiver(t *testing.T, answer func(w http.ResponseWriter, r *http.Request, n int64)) (string, <-chan heard) {
	events := make(chan heard, 10_000)
	var count atomic.Int64
	return apitest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the sender is stopping
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		event, err := client.VerifyCallback(r, apitest.Secret)
		if err = errors.Join(err, apitest.Validate("Event", body)); err != nil {
			t.Error(err)
			return
		}
		events <- heard{event, r, time.Now()}
		if answer != nil {
			answer(w, r, count.Add(1))
		}
	}), events
}

func delivery(state string) func(*client.Ticket) bool {
	return func(t *client.Ticket) bool { return t.Callback != nil && t.Callback.State == state }
}

func awaitFailed(t *testing.T, s *apitest.Stack, count int) (failed []callback.Failed) {
	t.Helper()
	storetest.Await(t, "the list of failed callbacks", func() bool {
		failed, _ = s.Callbacks.Failed(t.Context(), 100)
		return len(failed) == count
	})
	return failed
}

func TestCallbacksOfAVisitorAndAJob(t *testing.T) {
	t.Parallel()
	url, events := receiver(t, nil)
	upstream := apitest.Serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "placed") })
	s := apitest.Start(t, loopback+"rooms: {sale: {rate: 10/s}, orders: {rate: 10/s, upstream: {url: "+upstream+"}}}")

	visitor := s.Join("sale", client.Join{CallbackURL: strings.Replace(url, "//", "//shop:pw@", 1) + "/hook?order=7"})
	admitted := apitest.Receive(t, events)
	user, password, _ := admitted.request.BasicAuth()
	if admitted.Type != "ticket.admitted" || admitted.Data.ID != visitor.ID || admitted.Data.Pass == "" ||
		admitted.request.RequestURI != "/hook?order=7" || user+password != "shoppw" {
		t.Errorf("got %+v in %+v", admitted.Event, admitted.request)
	}
	s.Await(visitor, "the delivery", delivery("delivered"))
	_, err := s.Client.Cancel(t.Context(), visitor)
	must(t, err)
	if done := apitest.Receive(t, events); done.Type != "ticket.done" || done.ID == admitted.ID {
		t.Errorf("got %+v after %+v", done.Event, admitted.Event)
	}

	job := s.Join("orders", client.Join{CallbackURL: url})
	if done := apitest.Receive(t, events); done.Type != "ticket.done" || string(done.Data.Result.Bytes()) != "placed" {
		t.Errorf("got %+v", done.Event)
	}
	s.Await(job, "the delivery", delivery("delivered"))
	storetest.Await(t, "the tasks to go", func() bool {
		return len(s.Store.Client.Keys(t.Context(), "asynq:{callbacks}:t:*").Val()) == 0
	})
}

func TestRetryKeepsTheIDAndHeedsRetryAfter(t *testing.T) {
	t.Parallel()
	finish := make(chan struct{})
	url, events := receiver(t, func(w http.ResponseWriter, r *http.Request, n int64) {
		if n == 1 {
			w.Header().Set("Retry-After", "3")
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		select {
		case <-finish:
		case <-r.Context().Done():
		}
	})
	s := apitest.Start(t, loopback+quiet)
	ticket := s.Join("sale", client.Join{CallbackURL: url})
	if got := s.Await(ticket, "a retry", delivery("retrying")).Callback; got.Attempts != 1 || got.LastError != "the receiver answered 503" {
		t.Errorf("got %+v", got)
	}
	close(finish)
	first, second := apitest.Receive(t, events), apitest.Receive(t, events)
	if first.ID != second.ID || second.at.Sub(first.at) < 3*time.Second ||
		first.request.Header.Get("Webhook-Timestamp") == second.request.Header.Get("Webhook-Timestamp") {
		t.Errorf("got %+v and then %+v", first, second)
	}
	if got := s.Await(ticket, "the delivery", delivery("delivered")).Callback; got.Attempts != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestWhatCountsAsDelivered(t *testing.T) {
	t.Parallel()
	elsewhere, redirected := receiver(t, nil)
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	t.Cleanup(untrusted.Close)
	url, _ := receiver(t, func(w http.ResponseWriter, r *http.Request, _ int64) {
		switch r.URL.Path {
		case "/redirect":
			http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
		case "/reset":
			panic(http.ErrAbortHandler)
		case "/endless":
			for err := error(nil); err == nil; _, err = w.Write(make([]byte, 1<<10)) {
			}
		case "/trickle":
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
	})
	s := apitest.Start(t, loopback+quiet, func(s *apitest.Stack) {
		timeout, retryFor, _, _ := s.Callbacks.Timing()
		*timeout, *retryFor = time.Hour, 0
	})
	tickets := map[*client.Ticket]string{}
	for target, lastError := range map[string]string{
		url + "/endless":                         "",
		url + "/trickle":                         "",
		url + "/redirect":                        "the receiver answered 307, and redirects are not followed",
		url + "/reset":                           "the connection to the receiver failed before an answer came",
		untrusted.URL:                            "the receiver's TLS certificate is not valid",
		strings.Replace(url, "http", "https", 1): "the receiver does not speak TLS",
	} {
		tickets[s.Join("sale", client.Join{CallbackURL: target + "?token=hush"})] = lastError
	}
	for ticket, want := range tickets {
		got := s.Await(ticket, "an attempt", func(t *client.Ticket) bool { return t.Callback.Attempts > 0 }).Callback
		if got.LastError != want || (got.State == "delivered") != (want == "") {
			t.Errorf("got %+v, want the error %q", got, want)
		}
		if all := s.Log() + fmt.Sprint(s.Store.Client.Keys(t.Context(), "*")); strings.Contains(all, ticket.ID) || strings.Contains(all, "hush") {
			t.Errorf("a ticket's id or URL shows in %s", all)
		}
	}
	if len(redirected) > 0 {
		t.Error("a redirect was followed")
	}
}

func TestAttemptTimesOut(t *testing.T) {
	t.Parallel()
	url, _ := receiver(t, func(_ http.ResponseWriter, r *http.Request, _ int64) { <-r.Context().Done() })
	s := apitest.Start(t, loopback+quiet, func(s *apitest.Stack) {
		timeout, _, _, _ := s.Callbacks.Timing()
		*timeout = 100 * time.Millisecond
	})
	ticket := s.Join("sale", client.Join{CallbackURL: url})
	if got := s.Await(ticket, "a retry", delivery("retrying")).Callback; got.LastError != "the receiver did not answer in time" {
		t.Errorf("got %+v", got)
	}
}

func TestRefusedAddressIsListedAndCanBeSentAgain(t *testing.T) {
	t.Parallel()
	url, events := receiver(t, nil)
	s := apitest.Start(t, quiet)
	if failed, err := s.Callbacks.Failed(t.Context(), 10); len(failed) > 0 || err != nil {
		t.Errorf("before any callback the list is %v, %v", failed, err)
	}
	for _, host := range []string{"127.0.0.1", "localhost", "[::ffff:127.0.0.1]"} {
		ticket := s.Join("sale", client.Join{CallbackURL: strings.Replace(url, "127.0.0.1", host, 1) + "/secret"})
		if got := s.Await(ticket, "a refusal", delivery("failed")).Callback; !strings.Contains(got.LastError, "callbacks.allow") {
			t.Errorf("%s: got %+v", host, got)
		}
	}
	failed := awaitFailed(t, s, 3)
	if two, _ := s.Callbacks.Failed(t.Context(), 2); len(events) > 0 || len(two) != 2 || two[1] != failed[1] ||
		failed[0].Type != "ticket.admitted" || failed[0].Attempts != 1 || strings.Contains(fmt.Sprint(failed), "secret") {
		t.Fatalf("%d callbacks got through; the list is %+v, and starts %+v", len(events), failed, two)
	}

	allowing, err := config.Parse("admit.yaml", []byte(loopback))
	must(t, err)
	s.Callbacks.Configure(allowing)
	for _, f := range failed {
		must(t, s.Callbacks.Resend(t.Context(), f.ID))
		s.Await(&apitest.Receive(t, events).Data, "the delivery", delivery("delivered"))
		if err := s.Callbacks.Resend(t.Context(), f.ID); !errors.Is(err, callback.ErrNotFound) {
			t.Errorf("a second resend gave %v", err)
		}
	}
	awaitFailed(t, s, 0)
}

func TestGoneIsGivenUpAndThenForgotten(t *testing.T) {
	t.Parallel()
	url, _ := receiver(t, func(w http.ResponseWriter, _ *http.Request, _ int64) { w.WriteHeader(http.StatusGone) })
	s := apitest.Start(t, loopback+quiet, func(s *apitest.Stack) {
		_, _, keepFailed, trimEvery := s.Callbacks.Timing()
		*keepFailed, *trimEvery = 0, 50*time.Millisecond
	})
	if got := s.Await(s.Join("sale", client.Join{CallbackURL: url}), "the end", delivery("failed")).Callback; got.Attempts != 1 {
		t.Errorf("got %+v", got)
	}
	storetest.Await(t, "the task to go", func() bool {
		return len(s.Store.Client.Keys(t.Context(), "asynq:{callbacks}:t:*").Val()) == 0
	})
}

func TestHungReceiverDelaysNoOther(t *testing.T) {
	t.Parallel()
	healthy := make(chan struct{}, 100)
	handler := func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang" {
			<-r.Context().Done()
		} else {
			healthy <- struct{}{}
		}
	}
	shared, other := apitest.Serve(t, handler), apitest.Serve(t, handler)
	s := apitest.Start(t, loopback+quiet, func(s *apitest.Stack) {
		timeout, _, _, _ := s.Callbacks.Timing()
		*timeout = time.Hour // so whatever waited behind the hung receiver would never be sent
	})
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() {
			for range 50 {
				_, _ = s.Client.Submit(t.Context(), "sale", client.Join{CallbackURL: shared + "/hang"})
			}
		})
	}
	group.Wait()
	storetest.Await(t, "the hung receiver's share to fill", func() bool { return s.Callbacks.Stats().Postponed > 0 })
	for _, url := range []string{shared + "/ok", other} {
		s.Join("sale", client.Join{CallbackURL: url})
		apitest.Receive(t, healthy)
	}
	if stats := s.Callbacks.Stats(); stats.Retried+stats.Failed > 0 {
		t.Errorf("stepping aside cost attempts: %+v", stats)
	}
}

func TestShutdownLeavesACallbackToTheNextProcess(t *testing.T) {
	t.Parallel()
	url, events := receiver(t, func(_ http.ResponseWriter, r *http.Request, n int64) {
		if n == 1 {
			<-r.Context().Done()
		}
	})
	s := apitest.Start(t, loopback+quiet)
	ticket := s.Join("sale", client.Join{CallbackURL: url})
	first := apitest.Receive(t, events)
	s.StopCallbacks()
	s.Run(s.Callbacks.Run)
	if second := apitest.Receive(t, events); second.ID != first.ID {
		t.Errorf("the id was %s, and is %s", first.ID, second.ID)
	}
	s.Await(ticket, "the delivery", delivery("delivered"))
}

func TestASlowReceiverGetsOneCallbackFromAFullRedis(t *testing.T) {
	t.Parallel()
	url, events := receiver(t, func(http.ResponseWriter, *http.Request, int64) { time.Sleep(8 * time.Second) })
	s := apitest.Start(t, loopback+quiet)
	ticket := s.Join("sale", client.Join{CallbackURL: url})
	must(t, s.Store.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	if s.Await(ticket, "the delivery", delivery("delivered")); len(events) != 1 {
		t.Errorf("%d callbacks came", len(events))
	}
}
