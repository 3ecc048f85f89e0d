package admin

import (
	"bytes"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// contract is the OpenAPI document, made ready for many checks.
type contract struct {
	document   *openapi3.T
	routes     http.ServeMux
	operations map[string]*openapi3.Operation // by pattern
	schemas    map[string]*jsonschema.Schema  // by reference
}

var loadContract = sync.OnceValue(func() *contract {
	text := must(OpenAPI())
	c := &contract{document: must(openapi3.NewLoader().LoadFromData(text)), operations: map[string]*openapi3.Operation{}, schemas: map[string]*jsonschema.Schema{}}
	for path, item := range c.document.Paths.Map() {
		for method, operation := range item.Operations() {
			c.routes.Handle(method+" "+path, http.NotFoundHandler())
			c.operations[method+" "+path] = operation
		}
	}
	// Clients are told to expect new fields. Here, one that the document lacks is a fault.
	tree := must(jsonschema.UnmarshalJSON(bytes.NewReader(text))).(map[string]any)
	for _, schema := range tree["components"].(map[string]any)["schemas"].(map[string]any) {
		if schema := schema.(map[string]any); schema["properties"] != nil {
			schema["additionalProperties"] = false
		}
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	must(0, compiler.AddResource("urn:admit:admin", tree))
	for name := range c.document.Components.Schemas {
		c.schemas["#/components/schemas/"+name] = compiler.MustCompile("urn:admit:admin#/components/schemas/" + name)
	}
	return c
})

// check passes a call that the document does not have, unless it succeeded.
func (c *contract) check(request *http.Request, reply *httptest.ResponseRecorder) error {
	_, pattern := c.routes.Handler(request)
	operation := c.operations[pattern]
	if operation == nil && reply.Code >= http.StatusBadRequest {
		return nil
	} else if operation == nil || operation.Responses.Status(reply.Code) == nil {
		return fmt.Errorf("it has no such call or status; the body is %s", reply.Body)
	}
	contentType, _, _ := mime.ParseMediaType(reply.Header().Get("Content-Type"))
	switch content := operation.Responses.Status(reply.Code).Value.Content[contentType]; {
	case content == nil:
		return fmt.Errorf("the type is %q", contentType)
	case content.Schema == nil:
		return nil
	default:
		return c.schemas[content.Schema.Ref].Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(reply.Body.Bytes()))))
	}
}

func TestTheDocumentHasEveryRouteWithItsRole(t *testing.T) {
	t.Parallel()
	if err := loadContract().document.Validate(t.Context()); err != nil {
		t.Error(err)
	}
	documented, served := map[string]string{}, map[string]string{}
	for pattern, operation := range loadContract().operations {
		if role, guarded := operation.Extensions["x-role"].(string); guarded {
			documented[strings.NewReplacer("{room}", "{name}", "{limit}", "{name}").Replace(pattern)] = role
		}
	}
	for _, route := range new(Server).routes() {
		served[route.method+" "+route.path] = string(route.role)
	}
	if !maps.Equal(documented, served) {
		t.Errorf("documented: %v\nserved: %v", documented, served)
	}
}
