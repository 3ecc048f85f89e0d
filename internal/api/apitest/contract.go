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

// Contract is an OpenAPI document, made ready for many checks.
type Contract struct {
	Document *openapi3.T
	// Operations are by their pattern, such as "GET /v1/rooms/{room}".
	Operations map[string]*openapi3.Operation

	routes  http.ServeMux
	schemas map[string]*jsonschema.Schema // by name
}

const schemasAt = "#/components/schemas/"

// load returns the API listener's.
var load = sync.OnceValue(func() *Contract { return NewContract(api.OpenAPI()) })

// NewContract panics if the document is not valid.
func NewContract(text []byte) *Contract {
	document := must(openapi3.NewLoader().LoadFromData(text))
	c := &Contract{Document: document, Operations: map[string]*openapi3.Operation{}, schemas: map[string]*jsonschema.Schema{}}
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			c.routes.Handle(method+" "+path, http.NotFoundHandler())
			c.Operations[method+" "+path] = operation
		}
	}
	// Clients are told to expect new fields. Here, one that the document lacks is a breach.
	tree := must(jsonschema.UnmarshalJSON(bytes.NewReader(text))).(map[string]any)
	for _, schema := range tree["components"].(map[string]any)["schemas"].(map[string]any) {
		if schema := schema.(map[string]any); schema["properties"] != nil {
			schema["additionalProperties"] = false
		}
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	must(0, compiler.AddResource("urn:admit:openapi", tree))
	for name := range document.Components.Schemas {
		c.schemas[name] = compiler.MustCompile("urn:admit:openapi" + schemasAt + name)
	}
	return c
}

// Operation returns the one that a request calls, or nil.
func (c *Contract) Operation(r *http.Request) *openapi3.Operation {
	_, pattern := c.routes.Handler(r)
	return c.Operations[pattern]
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Validate checks JSON against one of the document's schemas: Ticket for a WebSocket message, Event for a callback.
func Validate(schema string, text []byte) error { return load().validate(schema, text) }

func (c *Contract) validate(schema string, text []byte) error {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err == nil {
		err = c.schemas[schema].Validate(value)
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
	operation := load().Operation(r)
	if err != nil || operation == nil || r.Method == http.MethodHead || reply.StatusCode == http.StatusSwitchingProtocols {
		return reply, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return nil, err
	}
	if err := load().Check(operation, reply, body); err != nil {
		return nil, fmt.Errorf("%s %s answered %d: %w", r.Method, r.URL.Path, reply.StatusCode, err)
	}
	reply.Body = io.NopCloser(bytes.NewReader(body))
	return reply, nil
}

// Check holds a reply to its operation.
func (c *Contract) Check(operation *openapi3.Operation, reply *http.Response, body []byte) error {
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
		return c.validate(strings.TrimPrefix(content.Schema.Ref, schemasAt), body)
	}
}
