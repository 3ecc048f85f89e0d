package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"admit/pass"
)

// PassHeader is where RequirePass looks for a pass, before it looks at Authorization: Bearer.
const PassHeader = "Admit-Pass"

// checkTimeout bounds what a hung admit adds to a request.
const checkTimeout = 3 * time.Second

// Limit says which limit RequireLimit charges, and how.
type Limit struct {
	Name string
	// Check gives a request's keys, cost and tier. It may be nil for a limit without keys.
	Check func(*http.Request) Check
	// FailOpen lets requests through while admit cannot be reached. Otherwise they get a 503.
	FailOpen bool
}

// RequireLimit charges each request to a limit before next sees it. It passes the RateLimit headers
// and any refusal on to the caller, and waits out a leaky bucket's delay.
func (c *Client) RequireLimit(limit Limit, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var check Check
		if limit.Check != nil {
			check = limit.Check(r)
		}
		ctx, cancel := context.WithTimeout(r.Context(), checkTimeout)
		verdict, err := c.check(ctx, limit.Name, check, batchRoute{withHeaders: true, timeout: checkTimeout})
		cancel()
		if verdict != nil {
			for name, value := range verdict.Headers {
				w.Header().Set(name, value)
			}
		}
		problem, answered := errors.AsType[*Problem](err)
		switch {
		case r.Context().Err() != nil:
			unavailable(w, r, err) // a caller must not get round the limit by hanging up
		case err == nil:
			if delay := verdict.DelaySeconds; delay == nil || sleep(r.Context(), time.Duration(*delay*float64(time.Second))) == nil {
				next.ServeHTTP(w, r)
			} else {
				unavailable(w, r, nil)
			}
		case limit.FailOpen && away(err):
			next.ServeHTTP(w, r)
		case answered && problem.Status == http.StatusTooManyRequests:
			refuse(w, problem)
		case answered && (problem.Status == http.StatusBadRequest || problem.Status == http.StatusRequestEntityTooLarge):
			// The request gave a key no value, or one that is too long.
			refuse(w, &Problem{Type: "about:blank", Title: "Bad Request", Status: http.StatusBadRequest, Detail: problem.Detail})
		default:
			unavailable(w, r, err)
		}
	})
}

type claimsKey struct{}

// RequirePass lets only requests with a good pass for room reach next. Others get a 401.
func (c *Client) RequirePass(room string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var bearer string
		if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
			bearer = strings.TrimSpace(token)
		}
		claims, err := c.VerifyPass(r.Context(), cmp.Or(r.Header.Get(PassHeader), bearer), room)
		switch {
		case err == nil:
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), claimsKey{}, claims)))
		case errors.Is(err, pass.ErrInvalid), errors.Is(err, pass.ErrExpired):
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, &Problem{Type: "about:blank", Title: "Unauthorized", Status: http.StatusUnauthorized, Detail: err.Error()})
		default:
			unavailable(w, r, err)
		}
	})
}

// PassFrom returns the claims that RequirePass has verified for a request.
func PassFrom(ctx context.Context) (pass.Claims, bool) {
	claims, ok := ctx.Value(claimsKey{}).(pass.Claims)
	return claims, ok
}

// unavailable tells the operator, and not the caller, what is wrong between the service and admit.
func unavailable(w http.ResponseWriter, r *http.Request, err error) {
	if r.Context().Err() == nil {
		slog.WarnContext(r.Context(), "admit could not decide on a request", "error", err)
	}
	w.Header().Set("Retry-After", "1")
	refuse(w, &Problem{Type: "about:blank", Title: "Service Unavailable", Status: http.StatusServiceUnavailable})
}

func refuse(w http.ResponseWriter, problem *Problem) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(problem.Status)
	_ = json.NewEncoder(w).Encode(problem) // a caller who has gone cannot be told
}
