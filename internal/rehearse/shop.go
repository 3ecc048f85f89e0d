package rehearse

import (
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"admit/internal/loop"
)

// shopHeader marks an answer as the shop's own.
const shopHeader = "Rehearsal-Shop"

// slowestPage keeps slow pages from tying up the crowd's connections.
const slowestPage = 3 * time.Second

// period is a part of the run.
type period struct{ from, to time.Time }

// job is one request that the upstream saw.
type job struct {
	period
	person int
}

// shop stands in for the origin and for every upstream. A request says in its query whose it is
// and how long its part of the visit is, of which a slow shop adds a multiple.
type shop struct {
	http.Server
	url  string
	plan *plan
	slow time.Time

	mu   sync.Mutex
	jobs []job
}

func openShop(p *plan, start time.Time) (*shop, error) {
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return nil, err
	}
	s := &shop{url: "http://" + listener.Addr().String(), plan: p, slow: start.Add(p.slowing())}
	s.Handler, s.ReadHeaderTimeout = s, 10*time.Second
	go s.Serve(listener) //nolint:errcheck // it ends with Close, and a failure shows in the crowd's errors
	return s, nil
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	arrived, query := time.Now(), r.URL.Query()
	person, _ := strconv.Atoi(query.Get("person"))
	part, _ := time.ParseDuration(query.Get("part"))
	pause := min(s.delay(part), slowestPage)
	if upstream := s.plan.room.Upstream; upstream != nil {
		pause = min(part+s.delay(part), upstream.Timeout.Std()/2)
		defer s.ended(s.began(person, arrived))
	}
	loop.Sleep(r.Context(), pause)
	w.Header().Set(shopHeader, "1")
}

// delay is what the shop's slowness now adds to a part of a visit.
func (s *shop) delay(part time.Duration) time.Duration {
	if time.Now().Before(s.slow) {
		return 0
	}
	return time.Duration(float64(part) * (s.plan.Slowdown - 1))
}

// pause is a visitor's time between pages. It takes up the delay that a page does not.
func (s *shop) pause(part time.Duration) time.Duration {
	return part + max(0, s.delay(part)-slowestPage)
}

func (s *shop) began(person int, at time.Time) (index int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs = append(s.jobs, job{period{at, at}, person})
	return len(s.jobs) - 1
}

func (s *shop) ended(index int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs[index].to = time.Now()
}
