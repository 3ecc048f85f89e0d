package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"admit/client"
	"admit/internal/api/apitest"
)

// item is a batch's reply to an item, whichever kind it is.
type item struct {
	client.BatchTicket
	Status    int
	Field     string
	Remaining int
	Headers   map[string]string
}

func batch(t *testing.T, s *apitest.Stack, path, options string, items ...string) []item {
	t.Helper()
	var reply struct{ Items []item }
	body := as(s, apitest.Key, path+"/batch", `{`+options+`"items":[`+strings.Join(items, ",")+`]}`).want(t, 200).body
	if err := json.Unmarshal([]byte(body), &reply); err != nil || len(reply.Items) != len(items) {
		t.Fatalf("%d items got %d replies: %v", len(items), len(reply.Items), err)
	}
	return reply.Items
}

func TestBatches(t *testing.T) {
	t.Parallel()
	upstream := echo(t)
	s := apitest.Start(t, withJobs(upstream)+`
  slow: {rate: 1/m, paused: true, upstream: {url: `+upstream+`}}
  guarded: {rate: 1000/s, guard: two}
limits:
  two: {rules: [{key: subject, rate: 2/h}]}
  many: {rules: [{rate: 600/d}]}
`)

	t.Run("a thousand jobs line up in order, in few trips to Redis", func(t *testing.T) {
		reads := func() (count int) {
			_, rest, _ := strings.Cut(s.Store.Client.Info(t.Context(), "stats").Val(), "total_reads_processed:")
			_, _ = fmt.Sscan(rest, &count)
			return count
		}
		before := reads()
		for i, got := range batch(t, s, "rooms/slow", "", slices.Repeat([]string{`{"request":{"body":"x"}}`}, client.MaxBatch)...) {
			if got.Position != i+1 {
				t.Fatalf("item %d got %+v", i, got)
			}
		}
		if trips := reads() - before; trips < 1 || trips > client.MaxBatch/2 {
			t.Errorf("Redis read from its sockets %d times", trips)
		}
	})

	t.Run("an item that fails does not fail its batch", func(t *testing.T) {
		large := strings.Repeat("x", 100<<10)
		got := batch(t, s, "rooms/orders", "",
			`{"idempotency_key":"a","request":{"path":"/first"}}`, `{"cost":0}`, `{"cots":1}`, `{"cost":1,"cost":2}`, "{\"subject\":\"\xff\"}", `7`,
			`{"idempotency_key":""}`, `{"idempotency_key":"a","request":{"path":"/other"}}`, `{"idempotency_key":"a","request":{"path":"/first"}}`,
			`{"request":{"body":"`+large+`"}}`, `null`)
		var faults []string
		for _, each := range got[1:8] {
			faults = append(faults, fmt.Sprint(each.Status, each.Field))
		}
		if want := []string{"400cost", "400cots", "400cost", "400subject", "400", "400idempotency_key", "422Idempotency-Key"}; !slices.Equal(faults, want) {
			t.Errorf("got %q, want %q", faults, want)
		}
		if got[10].Status != http.StatusBadRequest {
			t.Errorf("a null got %+v", got[10])
		}
		if got[0].Replayed || !got[8].Replayed || got[8].ID != got[0].ID {
			t.Errorf("the first got %+v, and its repeat %+v", got[0], got[8])
		}
		for i, want := range map[int]string{0: "/first", 9: large} {
			if done, err := s.Client.Wait(t.Context(), &got[i].Ticket, nil); err != nil || !strings.Contains(string(done.Result.Bytes()), want) {
				t.Errorf("item %d ended as %s: %v", i, done.State, err)
			}
		}
		if alone := join(s, "orders", `{"request":{"path":"/first"}}`, "Idempotency-Key", "a"); alone.ticket.ID != got[0].ID {
			t.Errorf("a single repeat got %s", alone.body)
		}
	})

	t.Run("the guard is charged for each item but a repeat", func(t *testing.T) {
		const first = `{"subject":"a","idempotency_key":"1"}`
		batch(t, s, "rooms/guarded", "", first)
		var statuses []int
		for _, got := range batch(t, s, "rooms/guarded", "", first, `{}`, `{"subject":"a"}`, `{"subject":"a","idempotency_key":"2"}`, `{"subject":"b"}`) {
			statuses = append(statuses, got.Status)
		}
		if want := []int{0, 400, 0, 429, 0}; !slices.Equal(statuses, want) {
			t.Errorf("got %v, want %v", statuses, want)
		}
	})

	t.Run("checks are decided in order", func(t *testing.T) {
		for i, got := range batch(t, s, "limits/many", "", slices.Repeat([]string{`{}`}, client.MaxBatch)...) {
			if (got.Status == 429) != (i >= 600) || got.Remaining != max(0, 599-i) || got.Headers != nil {
				t.Fatalf("item %d got %+v", i, got)
			}
		}
		got := batch(t, s, "limits/two", `"headers":true,`, `{"keys":{"subject":"c"},"cost":2}`, `{}`, `{"keys":{"subject":"c"}}`)
		if got[0].Headers["X-Ratelimit-Remaining"] != "0" || got[1].Field != "keys.subject" || got[2].Headers["Retry-After"] == "" {
			t.Errorf("got %+v", got)
		}
	})

	t.Run("a batch that is wrong in itself is refused whole", func(t *testing.T) {
		for body, detail := range map[string]string{
			``: "missing", `{}`: "missing", `[]`: "JSON object", `{"items":{}}`: "array", `{"items":[],"items":[]}`: "twice",
			`{"item":[]}`: "not a known field", `{"items":[{}`: "not valid JSON", `{"items":[{},]}`: "not valid JSON",
			`{"items":[` + strings.Repeat("{},", client.MaxBatch) + `{}]}`: "more than 1000",
		} {
			for _, path := range []string{"rooms/staff/batch", "limits/many/batch"} {
				if got := as(s, apitest.Key, path, body); got.status != 400 || !strings.Contains(got.problem.Detail, detail) {
					t.Errorf("%s with %.40s: got %d %s", path, body, got.status, got.body)
				}
			}
		}
		call(s, http.MethodPost, "/v1/rooms/sale/batch", `{"items":[{}]}`).want(t, 401)
		as(s, apitest.Key, "rooms/staff/batch", `{"items":[{}]}`, "Idempotency-Key", "a").want(t, 400)
		as(s, apitest.Key, "limits/none/batch", `{"items":[]}`).want(t, 404)
	})
}
