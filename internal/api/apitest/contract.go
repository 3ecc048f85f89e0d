// Package apitest holds real replies to the OpenAPI document, and runs admit inside a test's process.
package apitest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"admit/internal/api"
)

// ErrBreach means that something is not as the OpenAPI document says.
var ErrBreach = errors.New("not as /openapi.json says")

// contract is the document, made ready for many checks.
type contract struct {
	routes     http.ServeMux
	operations map[string]*openapi3.Operation // by pattern
	schemas    map[string]*jsonschema.Schema  // by name
}

const schemasAt = "#/components/schemas/"

var load = sync.OnceValue(func() *contract {
	c := &contract{operations: map[string]*openapi3.Operation{}, schemas: map[string]*jsonschema.Schema{}}
	document := must(openapi3.NewLoader().LoadFromData(api.OpenAPI()))
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			c.routes.Handle(method+" "+path, http.NotFoundHandler())
			c.operations[method+" "+path] = operation
		}
	}
	// Clients are told to expect new fields. Here, one that the document lacks is a breach.
	tree := must(jsonschema.UnmarshalJSON(bytes.NewReader(api.OpenAPI()))).(map[string]any)
	for _, schema := range tree["components"].(map[string]any)["schemas"].(map[string]any) {
		schema.(map[string]any)["additionalProperties"] = false
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	must(0, compiler.AddResource("urn:admit:openapi", tree))
	for name := range document.Components.Schemas {
		c.schemas[name] = compiler.MustCompile("urn:admit:openapi" + schemasAt + name)
	}
	return c
})

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Validate checks JSON against one of the document's schemas: Ticket for a WebSocket message, Event for a callback.
func Validate(schema string, text []byte) error {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err == nil {
		err = load().schemas[schema].Validate(value)
	}
	if err != nil {
		return fmt.Errorf("%w: %w, in %.500s", ErrBreach, err, text)
	}
	return nil
}

// Transport is an http.RoundTripper for calls to the API listener. A reply that the document does not
// describe becomes an ErrBreach. A method and path that it does not have pass unchecked.
type Transport struct {
	// Next is http.DefaultTransport if nil.
	Next http.RoundTripper
}

// RoundTrip makes the call and checks its reply.
func (t Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if t.Next == nil {
		t.Next = http.DefaultTransport
	}
	reply, err := t.Next.RoundTrip(r)
	_, pattern := load().routes.Handler(r)
	operation := load().operations[pattern]
	if err != nil || operation == nil || r.Method == http.MethodHead || reply.StatusCode == http.StatusSwitchingProtocols {
		return reply, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return nil, err
	}
	if err := check(operation, reply, body); err != nil {
		return nil, fmt.Errorf("%s answered %d: %w", pattern, reply.StatusCode, err)
	}
	reply.Body = io.NopCloser(bytes.NewReader(body))
	return reply, nil
}

func check(operation *openapi3.Operation, reply *http.Response, body []byte) error {
	described := operation.Responses.Status(reply.StatusCode)
	if described == nil {
		return fmt.Errorf("%w: it has no such status; the body is %.500s", ErrBreach, body)
	}
	for name, header := range described.Value.Headers {
		if header.Value.Required && reply.Header.Get(name) == "" {
			return fmt.Errorf("%w: the header %s is missing", ErrBreach, name)
		}
	}
	if len(described.Value.Content) == 0 {
		return nil
	}
	contentType, _, _ := mime.ParseMediaType(reply.Header.Get("Content-Type"))
	switch content := described.Value.Content[contentType]; {
	case content == nil:
		return fmt.Errorf("%w: the type is %q", ErrBreach, contentType)
	case content.Schema == nil:
		return nil
	default:
		return Validate(strings.TrimPrefix(content.Schema.Ref, schemasAt), body)
	}
}
