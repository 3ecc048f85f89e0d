package dispatch

import (
	"bytes"
	"io"
	"net/http"
	"strings"
)

// maskSecrets overwrites the secrets in an error answer, since a provider may quote a key that it refuses.
// The length stays the same. Other answers are the caller's data, and are left as they are.
func maskSecrets(response *http.Response, secrets func() []string) {
	if response.StatusCode < http.StatusBadRequest {
		return
	}
	for _, secret := range secrets() {
		mask := strings.Repeat("*", len(secret))
		for _, values := range response.Header {
			for i := range values {
				values[i] = strings.ReplaceAll(values[i], secret, mask)
			}
		}
		response.Body = &maskedBody{ReadCloser: response.Body, secret: []byte(secret), mask: []byte(mask)}
	}
}

// maskedBody holds back the last bytes that it has read, which may be the start of the secret.
type maskedBody struct {
	io.ReadCloser
	secret, mask, pending []byte
	err                   error
}

func (b *maskedBody) Read(p []byte) (int, error) {
	for len(p) > 0 && len(b.pending) < len(b.secret) && b.err == nil {
		var n int
		n, b.err = b.ReadCloser.Read(p)
		b.pending = bytes.ReplaceAll(append(b.pending, p[:n]...), b.secret, b.mask)
	}
	ready := b.pending
	if b.err == nil {
		ready = ready[:max(0, len(ready)-len(b.secret)+1)]
	} else if len(ready) == 0 {
		return 0, b.err
	}
	n := copy(p, ready)
	b.pending = b.pending[n:]
	return n, nil
}
