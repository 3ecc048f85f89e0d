package apitest_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"admit/internal/api"
	"admit/internal/api/apitest"
)

func TestDocumentIsValid(t *testing.T) {
	document, err := openapi3.NewLoader().LoadFromData(api.OpenAPI())
	if err == nil {
		err = document.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestTransportFindsDrift(t *testing.T) {
	const good = `{"id":"3f9a07c2-b41e-4000-8000-000000000000","room":"sale","state":"admitted","url":"/x"}`
	for name, c := range map[string]struct {
		status            int
		contentType, body string
		breach            bool
	}{
		"as described":     {200, "application/json", good, false},
		"unknown status":   {201, "application/json", good, true},
		"missing header":   {202, "application/json", good, true},
		"other type":       {200, "text/plain", good, true},
		"unknown field":    {200, "application/json", strings.Replace(good, "{", `{"new":1,`, 1), true},
		"missing field":    {200, "application/json", strings.Replace(good, `"room":"sale",`, "", 1), true},
		"unknown state":    {200, "application/json", strings.Replace(good, "admitted", "in", 1), true},
		"nested new field": {200, "application/json", strings.Replace(good, "{", `{"callback":{"state":"failed","new":1},`, 1), true},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.contentType)
			w.Header().Set("Location", "/x")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}))
		_, err := (&http.Client{Transport: apitest.Transport{}}).Post(server.URL+"/v1/rooms/sale/tickets", "", nil)
		server.Close()
		if errors.Is(err, apitest.ErrBreach) != c.breach || !c.breach && err != nil {
			t.Errorf("%s: error = %v", name, err)
		}
	}
}
