package dispatch

import (
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"admit/client"
	"admit/internal/config"
)

// readResult keeps up to limit bytes of an answer. It reads the rest too, since only a whole one is done.
func readResult(response *http.Response, limit int64) *client.Result {
	body, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	result := &client.Result{
		Status: response.StatusCode, Headers: map[string]string{}, Truncated: err != nil || int64(len(body)) > limit,
	}
	_, _ = io.Copy(io.Discard, response.Body) // the attempt notes how that ends
	for name, values := range response.Header {
		if name == "Set-Cookie" {
			result.Headers[name] = strings.Join(values, "\n") // its values hold commas
		} else if !config.IsConnectionHeader(name) {
			result.Headers[name] = strings.Join(values, ", ")
		}
	}
	fillBody(result, body[:min(int64(len(body)), limit)])
	return result
}

// excerpt returns as much of an answer as an operator needs to see why a job failed.
func excerpt(result *client.Result) *client.Result {
	const most = 16 << 10
	body := result.Bytes()
	short := &client.Result{Status: result.Status, Headers: result.Headers, Truncated: result.Truncated || len(body) > most}
	fillBody(short, body[:min(len(body), most)])
	return short
}

func fillBody(result *client.Result, body []byte) {
	text := body
	if result.Truncated {
		text = trimPartialRune(body)
	}
	if utf8.Valid(text) {
		result.Body = new(string(text))
	} else {
		result.BodyBase64 = body
	}
}

func trimPartialRune(text []byte) []byte {
	for i := len(text) - 1; i >= 0 && i > len(text)-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return text[:i]
		}
	}
	return text
}
