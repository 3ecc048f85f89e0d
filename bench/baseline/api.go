package baseline

import (
	"crypto/subtle"
	"errors"
	"io"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-redis/redis_rate/v10"
	"github.com/hibiken/asynq"
)

const maxBody = 1 << 20

// rule limits the calls that share a value of key, or all calls if key is empty.
type rule struct {
	key   string
	limit redis_rate.Limit
}

var (
	roomy  = redis_rate.PerHour(100_000_000)
	limits = map[string][]rule{
		"roomy": {{"user", roomy}},
		"tight": {{"user", redis_rate.PerHour(1)}},
		"three": {{"user", roomy}, {"ip", roomy}, {"", roomy}},
	}
)

type join struct {
	Subject string `json:"subject"`
	Request struct {
		Method string `json:"method"`
		Path   string `json:"path"`
		Body   string `json:"body"`
	} `json:"request"`
}

// ticket has no position or estimate, which asynq cannot tell.
type ticket struct {
	ID    string `json:"id"`
	Room  string `json:"room"`
	State string `json:"state"`
	URL   string `json:"url"`
}

func ticketOf(task *asynq.TaskInfo) *ticket {
	return &ticket{task.ID, task.Queue, task.State.String(), "/v1/rooms/" + task.Queue + "/tickets/" + task.ID}
}

type api struct {
	limiter   *redis_rate.Limiter
	client    *asynq.Client
	inspector *asynq.Inspector
}

func newAPI(redisURL string) (http.Handler, error) {
	rdb, err := connect(redisURL)
	if err != nil {
		return nil, err
	}
	a := api{redis_rate.NewLimiter(rdb), asynq.NewClientFromRedisClient(rdb), asynq.NewInspectorFromRedisClient(rdb)}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/limits/{limit}/check", a.check)
	mux.HandleFunc("POST /v1/rooms/{room}/tickets", a.join)
	mux.HandleFunc("GET /v1/rooms/{room}/tickets/{id}", a.poll)
	return mux, nil
}

func (a api) check(w http.ResponseWriter, r *http.Request) {
	var call struct {
		Keys map[string]string `json:"keys"`
	}
	if _, ok := read(w, r, &call); !ok {
		return
	}
	name := r.PathValue("limit")
	var tightest *redis_rate.Result
	for _, rule := range limits[name] {
		result, err := a.limiter.Allow(r.Context(), name+":"+rule.key+":"+call.Keys[rule.key], rule.limit)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		if tightest == nil || result.Remaining <= tightest.Remaining {
			tightest = result
		}
		if result.Allowed == 0 {
			break
		}
	}
	if tightest == nil {
		http.NotFound(w, r)
		return
	}
	h, status := w.Header(), http.StatusOK
	h["X-Ratelimit-Limit"] = []string{strconv.Itoa(tightest.Limit.Burst)}
	h["X-Ratelimit-Remaining"] = []string{strconv.Itoa(tightest.Remaining)}
	h["X-Ratelimit-Reset"] = seconds(tightest.ResetAfter)
	if tightest.Allowed == 0 {
		h["Retry-After"], status = seconds(tightest.RetryAfter), http.StatusTooManyRequests
	}
	write(w, status, &struct {
		Allowed   bool `json:"allowed"`
		Remaining int  `json:"remaining"`
	}{tightest.Allowed > 0, tightest.Remaining})
}

// join checks the body and stores it as it came, which saves encoding it again.
func (a api) join(w http.ResponseWriter, r *http.Request) {
	body, ok := read(w, r, new(join))
	if !ok {
		return
	}
	task, err := a.client.EnqueueContext(r.Context(), asynq.NewTask("job", body), asynq.Queue(r.PathValue("room")))
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	t := ticketOf(task)
	w.Header()["Location"], w.Header()["Retry-After"] = []string{t.URL}, []string{"5"}
	write(w, http.StatusAccepted, t)
}

func (a api) poll(w http.ResponseWriter, r *http.Request) {
	switch task, err := a.inspector.GetTaskInfo(r.PathValue("room"), r.PathValue("id")); {
	case errors.Is(err, asynq.ErrTaskNotFound):
		http.NotFound(w, r)
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	default:
		write(w, http.StatusOK, ticketOf(task))
	}
}

// read checks the key and decodes the body, if there is one. Unless ok, it has answered.
func read(w http.ResponseWriter, r *http.Request, into any) (body []byte, ok bool) {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+Key)) == 0 {
		http.Error(w, "the key is wrong", http.StatusUnauthorized)
		return nil, false
	}
	if r.ContentLength < 0 || r.ContentLength > maxBody {
		http.Error(w, "the body needs a length, of 1 MiB at most", http.StatusBadRequest)
		return nil, false
	}
	body = make([]byte, r.ContentLength)
	_, err := io.ReadFull(r.Body, body)
	if err == nil && len(body) > 0 {
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
	return body, err == nil
}

func write(w http.ResponseWriter, status int, value any) {
	w.Header()["Content-Type"] = []string{"application/json"}
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, value) // a client that has left needs no answer
}

func seconds(d time.Duration) []string { return []string{strconv.Itoa(int(math.Ceil(d.Seconds())))} }
