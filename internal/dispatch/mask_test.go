package dispatch

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"admit/internal/config"
)

func TestAnErrorAnswerLosesTheRoomsSecrets(t *testing.T) {
	t.Setenv("PROVIDER_KEY", "sk-0123456789")
	t.Setenv("REGION", "eu")
	upstream := &config.Upstream{Headers: map[string]string{"Authorization": "Bearer ${PROVIDER_KEY}", "X-Region": "${REGION}"}}
	const answer, masked = "sk-01 sk-0123456789 in eu: sk-0123456789", "sk-01 ************* in eu: *************"
	for status, want := range map[int]string{http.StatusOK: answer, http.StatusUnauthorized: masked} {
		for _, body := range []io.Reader{strings.NewReader(answer), iotest.DataErrReader(iotest.OneByteReader(strings.NewReader(answer)))} {
			response := &http.Response{StatusCode: status, Header: http.Header{"X-Error": {answer}}, Body: io.NopCloser(body)}
			maskSecrets(response, upstream.Secrets)
			if got, err := io.ReadAll(response.Body); err != nil || string(got) != want || response.Header.Get("X-Error") != want {
				t.Errorf("%d has the body %q and the header %q: %v", status, got, response.Header.Get("X-Error"), err)
			}
		}
	}
}
