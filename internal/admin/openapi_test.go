package admin

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"admit/internal/api/apitest"
)

var loadContract = sync.OnceValue(func() *apitest.Contract { return apitest.NewContract(must(OpenAPI())) })

// checkReply passes a call that the document does not have, unless it succeeded.
func checkReply(request *http.Request, reply *httptest.ResponseRecorder) error {
	if operation := loadContract().Operation(request); operation != nil {
		return loadContract().Check(operation, reply.Result(), reply.Body.Bytes())
	} else if reply.Code < http.StatusBadRequest {
		return fmt.Errorf("it has no such call; the body is %s", reply.Body)
	}
	return nil
}

func TestTheDocumentHasEveryRouteWithItsRole(t *testing.T) {
	t.Parallel()
	if err := loadContract().Document.Validate(t.Context()); err != nil {
		t.Error(err)
	}
	documented, served := map[string]string{}, map[string]string{}
	for pattern, operation := range loadContract().Operations {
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
