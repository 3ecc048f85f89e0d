// Package captcha asks Turnstile, hCaptcha or reCAPTCHA whether an answer is right. The three share one protocol.
package captcha

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"admit/internal/config"
	"admit/internal/httpx"
)

const (
	timeout  = 5 * time.Second
	maxCalls = 128
	maxToken = 16 << 10
	maxReply = 64 << 10
)

// ErrBusy means that the process is making all the calls that it may, and has not asked.
var ErrBusy = errors.New("too many answers are being checked")

var errStillDown = errors.New("the last call got no verdict, and many are under way")

// Anything but a token is not sent, so that no caller can provoke an error that passes for an outage.
var token = regexp.MustCompile(`^[\w.:+/=-]+$`)

// notTheVisitors are the error codes that say nothing of the answer.
var notTheVisitors = []string{
	"internal-error", "missing-input-secret", "invalid-input-secret", "sitekey-secret-mismatch", "invalid-sitekey",
}

var (
	calls  = semaphore.NewWeighted(maxCalls)
	client = newClient()
	// failing says that the last call got no verdict.
	failing atomic.Bool
)

func newClient() *http.Client {
	transport := httpx.NewTransport()
	transport.Proxy = http.ProxyFromEnvironment
	// A redirect would take the secret somewhere that the config does not name.
	return &http.Client{Timeout: timeout, Transport: transport, CheckRedirect: httpx.NoRedirects}
}

// Verify reports whether the provider accepts an answer. An error means that it gave no verdict.
func Verify(ctx context.Context, challenge *config.Challenge, answer string) (bool, error) {
	switch {
	case len(answer) > maxToken || !token.MatchString(answer):
		return false, nil
	case calls.TryAcquire(1):
		defer calls.Release(1)
		right, err := ask(ctx, challenge, answer)
		failing.Store(err != nil)
		return right, err
	case failing.Load():
		return false, errStillDown
	}
	return false, ErrBusy
}

func ask(ctx context.Context, challenge *config.Challenge, answer string) (bool, error) {
	form := url.Values{"secret": {challenge.Secret.Reveal()}, "response": {answer}}
	if challenge.Type == config.HCaptcha { // one secret serves all of an account's site keys
		form.Set("sitekey", challenge.SiteKey)
	}
	// A caller who hangs up must not pass for an outage.
	request, err := http.NewRequestWithContext(context.WithoutCancel(ctx), http.MethodPost, challenge.Provider().VerifyURL, strings.NewReader(form.Encode()))
	if err != nil {
		return false, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := client.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	var verdict struct {
		Success *bool    `json:"success"`
		Codes   []string `json:"error-codes"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, maxReply)).Decode(&verdict) != nil || verdict.Success == nil ||
		response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests {
		return false, fmt.Errorf("%s answered %s, with no verdict", challenge.Type, response.Status)
	}
	if i := slices.IndexFunc(verdict.Codes, func(code string) bool { return slices.Contains(notTheVisitors, code) }); i >= 0 {
		return false, fmt.Errorf("%s answered %s", challenge.Type, verdict.Codes[i])
	}
	return *verdict.Success, nil
}
