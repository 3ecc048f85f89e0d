package dispatch

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"admit/internal/config"
)

func TestAnAnswerLosesTheRoomsSecrets(t *testing.T) {
	t.Setenv("PROVIDER_KEY", "sk-0123456789")
	t.Setenv("REGION", "eu")
	t.Setenv("ACCOUNT", "AC-0123456")
	upstream := &config.Upstream{Headers: map[string]string{"Authorization": "Bearer ${PROVIDER_KEY}", "X-Where": "${REGION}/${ACCOUNT}"}}
	const answer = "sk-01 sk-0123456789 of AC-0123456 in eu: sk-0123456789 sk-"
	for status, want := range map[int]string{
		http.StatusOK:           "sk-01 ************* of AC-0123456 in eu: ************* sk-",
		http.StatusUnauthorized: "sk-01 ************* of ********** in eu: ************* sk-",
	} {
		for _, body := range []io.Reader{strings.NewReader(answer), iotest.DataErrReader(iotest.OneByteReader(strings.NewReader(answer)))} {
			response := &http.Response{StatusCode: status, Header: http.Header{"X-Error": {answer}}, Body: io.NopCloser(body)}
			maskSecrets(response, upstream)
			if got, err := io.ReadAll(response.Body); err != nil || string(got) != want || response.Header.Get("X-Error") != want {
				t.Errorf("%d has the body %q and the header %q: %v", status, got, response.Header.Get("X-Error"), err)
			}
		}
	}
}
