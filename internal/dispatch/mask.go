package dispatch

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	"admit/internal/config"
)

// maskSecrets overwrites the room's secrets in an answer, since a provider may quote a key. The length stays the same.
// A good answer loses only credentials, for it may well name what else a variable holds, such as an account.
func maskSecrets(response *http.Response, upstream *config.Upstream) {
	for _, secret := range upstream.Secrets(response.StatusCode < http.StatusBadRequest) {
		mask := strings.Repeat("*", len(secret))
		for _, values := range response.Header {
			for i := range values {
				values[i] = strings.ReplaceAll(values[i], secret, mask)
			}
		}
		response.Body = &maskedBody{ReadCloser: response.Body, secret: []byte(secret), mask: []byte(mask)}
	}
}

// maskedBody holds back only what may be the start of the secret, so a stream's events are not delayed.
type maskedBody struct {
	io.ReadCloser
	secret, mask, pending []byte
	err                   error
}

func (b *maskedBody) Read(p []byte) (int, error) {
	for len(p) > 0 && len(b.ready()) == 0 && b.err == nil {
		var n int
		n, b.err = b.ReadCloser.Read(p)
		b.pending = bytes.ReplaceAll(append(b.pending, p[:n]...), b.secret, b.mask)
	}
	if len(b.pending) == 0 {
		return 0, b.err
	}
	n := copy(p, b.ready())
	b.pending = b.pending[n:]
	return n, nil
}

func (b *maskedBody) ready() []byte {
	for i := max(0, len(b.pending)-len(b.secret)+1); i < len(b.pending) && b.err == nil; i++ {
		if bytes.HasPrefix(b.secret, b.pending[i:]) {
			return b.pending[:i]
		}
	}
	return b.pending
}
