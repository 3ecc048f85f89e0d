package api

import (
	"net/http"
	"strings"

	"admit/client"
	"admit/internal/bucket"
	"admit/internal/config"
	"admit/internal/httpx"
)

func (s *Server) check(w http.ResponseWriter, r *http.Request) error {
	key, err := s.authorize(r, "limit", (*config.APIKey).HasLimit)
	if err != nil {
		return err
	}
	var check client.Check
	if err := httpx.ReadJSON(w, r, &check); err != nil {
		return err
	}
	call, err := callOf(key, &check)
	if err != nil {
		return err
	}
	d, err := s.limiter.Check(r.Context(), r.PathValue("limit"), call)
	if err != nil {
		return err
	}
	httpx.WriteLimitHeaders(w.Header(), d)
	if !d.Allowed {
		return httpx.LimitProblem(d)
	}
	httpx.WriteJSON(w, http.StatusOK, verdictOf(&d))
	return nil
}

// callOf returns the call that the holder of key asks for, alone or in a batch.
func callOf(key *config.APIKey, check *client.Check) (call bucket.Call, err error) {
	call = bucket.Call{Keys: check.Keys, Cost: 1, Tier: check.Tier, Refundable: check.Refundable}
	if check.Cost != nil {
		call.Cost = *check.Cost
	}
	if key.Subject != "" {
		if call.Keys == nil {
			call.Keys = map[string]string{}
		}
		call.Keys["subject"], err = httpx.SubjectFor(key, "keys.subject", strings.TrimSpace(call.Keys["subject"]))
	}
	return call, err
}

func verdictOf(d *bucket.Decision) client.Verdict {
	verdict := client.Verdict{Allowed: true, Degraded: d.Degraded, Receipt: d.Receipt}
	if d.Rule != "" {
		verdict.Remaining = new(d.Remaining)
	}
	if d.Paced {
		verdict.DelaySeconds = new(d.Delay.Seconds())
	}
	return verdict
}

// refund asks nothing about the subject: only whoever made a check has its receipt.
func (s *Server) refund(w http.ResponseWriter, r *http.Request) error {
	if _, err := s.authorize(r, "limit", (*config.APIKey).HasLimit); err != nil {
		return err
	}
	var refund client.Refund
	if err := httpx.ReadJSON(w, r, &refund); err != nil {
		return err
	}
	refunded, err := s.limiter.Refund(r.Context(), r.PathValue("limit"), refund.Receipt, refund.Amount)
	if err != nil {
		return err
	}
	httpx.WriteJSON(w, http.StatusOK, client.Refunded{Refunded: refunded})
	return nil
}
