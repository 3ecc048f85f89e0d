// Package browser holds the ES module with which a page waits for its turn.
package browser

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// Source is the module's text.
//
//go:embed admit.js
var Source string

var etag = fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(Source)))

// Module serves the module to pages of any site.
var Module http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Type", "text/javascript; charset=utf-8")
	h.Set("Cache-Control", "public, max-age=300")
	h.Set("Access-Control-Allow-Origin", "*")
	h.Set("ETag", etag)
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(Source))
})
