package admin

import (
	_ "embed"
	"encoding/json"
	"net/http"
	"sync"

	"github.com/goccy/go-yaml"
)

//go:embed openapi.yaml
var openAPISource []byte

// OpenAPI returns the admin API's description, as an OpenAPI 3.1 document.
var OpenAPI = sync.OnceValues(func() ([]byte, error) { return yaml.YAMLToJSON(openAPISource) })

func showOpenAPI(*http.Request) (any, error) {
	document, err := OpenAPI()
	return json.RawMessage(document), err
}
