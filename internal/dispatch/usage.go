package dispatch

import (
	"bufio"
	"bytes"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"admit/internal/config"
)

// An answer is searched for its usage up to this size, and an event of a stream up to that.
const maxMetered, maxEvent = 64 << 20, 1 << 20

// meter watches an answer for what it says that it cost. Call used once the body has been read: it returns nil if
// the answer does not say.
func meter(response *http.Response, usage config.Usage) (used func() *int64) {
	if usage.JSON == "" || response.StatusCode == http.StatusSwitchingProtocols {
		amount := parseAmount(response.Header.Get(usage.Header))
		return func() *int64 { return amount }
	}
	// The body may be a long stream, so it is searched as it passes.
	reader, writer := io.Pipe()
	body, search, searched := response.Body, newSearch(usage.Paths()), make(chan struct{})
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.TeeReader(body, writer), body}
	events := strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream")
	go func() {
		defer close(searched)
		if events {
			search.events(reader)
		} else {
			search.values(io.LimitReader(reader, maxMetered))
		}
		_, _ = io.Copy(io.Discard, reader)
	}()
	return func() *int64 {
		writer.Close()
		<-searched
		return search.total()
	}
}

// parseAmount rounds up, and returns nil for anything but a number from zero up.
func parseAmount(text string) *int64 {
	amount, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || !(amount >= 0 && amount < 1e15) {
		return nil
	}
	return new(int64(math.Ceil(amount)))
}

// search finds the last number at each of some paths, in any number of JSON values.
type search struct {
	paths   [][]string
	amounts []*int64
}

func newSearch(paths [][]string) *search { return &search{paths, make([]*int64, len(paths))} }

// total is nil if no path had a number.
func (s *search) total() (sum *int64) {
	for _, amount := range s.amounts {
		if amount != nil && sum != nil {
			*sum += *amount
		} else if amount != nil {
			sum = new(*amount)
		}
	}
	return sum
}

func (s *search) events(stream io.Reader) {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxEvent)
	for lines.Scan() {
		if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok {
			s.values(bytes.NewBuffer(data))
		}
	}
}

func (s *search) values(text io.Reader) {
	decoder := jsontext.NewDecoder(text, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for s.value(decoder, nil) == nil {
	}
}

// value reads the value at a path, and skips all that lies off the wanted ones.
func (s *search) value(decoder *jsontext.Decoder, at []string) error {
	kind := decoder.PeekKind()
	if i := slices.IndexFunc(s.paths, func(path []string) bool { return slices.Equal(path, at) }); i >= 0 && (kind == '0' || kind == '"') {
		token, err := decoder.ReadToken()
		if err == nil {
			s.amounts[i] = parseAmount(token.String())
		}
		return err
	}
	if kind != '{' || !slices.ContainsFunc(s.paths, func(path []string) bool { return len(path) > len(at) && slices.Equal(path[:len(at)], at) }) {
		return decoder.SkipValue()
	}
	_, err := decoder.ReadToken()
	for err == nil {
		var name jsontext.Token
		if name, err = decoder.ReadToken(); err != nil || name.Kind() == '}' {
			break
		}
		err = s.value(decoder, append(at, name.String()))
	}
	return err
}
