package config

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// Upstream is the service behind a job room.
type Upstream struct {
	// URL is the base that a job's path is added to.
	URL string `json:"url"`
	// Timeout bounds one attempt, the reading of its answer included. For a request that the gate proxies, it
	// bounds the wait for the answer, and then each silence in it.
	Timeout Duration `json:"timeout,omitempty"`
	// Attempts is how often a job may be tried.
	Attempts int `json:"attempts,omitempty"`
	// Idempotent says that the upstream honours Idempotency-Key, so any failure may be retried.
	Idempotent bool `json:"idempotent,omitempty"`
	// RetryOn lists more statuses that mean a request was not carried out, and so may be sent again.
	RetryOn []int `json:"retry_on,omitempty"`
	// FailOn lists more statuses that fail a job, which is then kept. Unset, that is 401 if there are Headers.
	FailOn []int `json:"fail_on,omitzero"`
	// Headers are added to every request, such as the provider's key. ${NAME} stands for that variable of the process that sends.
	Headers map[string]string `json:"headers,omitempty"`
	// Usage is where an answer says what it really cost, which settles what spend was charged: json:PATH or header:NAME.
	Usage Usage `json:"usage,omitzero"`
	// KeepHost sends the Host that a caller at the gate asked for, in place of the upstream's own.
	KeepHost bool `json:"keep_host,omitempty"`
	// MaxResult caps the body that is kept of an answer.
	MaxResult Size `json:"max_result,omitempty"`
}

func (u *Upstream) check(c checker) {
	if at := c.at("url"); at.require("say where jobs go, such as url: http://127.0.0.1:9000") {
		switch base := at.webURL(u.URL); {
		case base == nil:
		case base.User != nil || strings.ContainsAny(u.URL, "?#"):
			at.fail("holds a login, a query or a fragment; keep the host and the path, and send the rest with each job")
		default:
			base.Host = strings.ToLower(base.Host)
			u.URL = base.String()
		}
	}
	positive(c.at("timeout"), &u.Timeout, Duration(30*time.Second))
	positive(c.at("attempts"), &u.Attempts, 5)
	positive(c.at("max_result"), &u.MaxResult, 1<<20)
	u.checkHeaders(c)
	checkStatuses(c.at("retry_on"), u.RetryOn, nil)
	checkStatuses(c.at("fail_on"), u.FailOn, u.RetryOn)
}

func checkStatuses(c checker, statuses, retried []int) {
	for i, status := range statuses {
		if status < 400 || status > 599 {
			c.index(i).fail("is not the status of an error; write one from 400 to 599, such as 503")
		} else if slices.Contains(retried, status) {
			c.index(i).fail("is in retry_on too; keep one of the two")
		}
	}
}

// Fails returns the statuses that end a job as failed, with no further attempt.
func (u *Upstream) Fails() []int {
	if u.FailOn == nil && len(u.Headers) > 0 && !slices.Contains(u.RetryOn, http.StatusUnauthorized) {
		return []int{http.StatusUnauthorized} // the key is the room's, so the job is not at fault
	}
	return u.FailOn
}
