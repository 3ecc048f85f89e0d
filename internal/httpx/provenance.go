package httpx

import (
	"net/http"
	"strings"
)

// provenance lists the headers that origins trust a proxy to set. Those marked true are
// always the gate's to set, or would move a request to a path that its route did not see.
var provenance = map[string]bool{
	"Forwarded": true, "X-Forwarded-For": true, "X-Forwarded-Host": true, "X-Real-Ip": true,
	"X-Original-Url": true, "X-Original-Uri": true, "X-Rewrite-Url": true, "X-Forwarded-Uri": true,
	"X-Forwarded-Method": true, "X-Original-Method": true, "X-Original-Host": true, "X-Host": true, "Proxy": true,

	"True-Client-Ip": false, "Cf-Connecting-Ip": false, "Fastly-Client-Ip": false, "X-Client-Ip": false,
	"Client-Ip": false, "X-Cluster-Client-Ip": false, "Front-End-Https": false, "X-Url-Scheme": false,
}

var dashes = strings.NewReplacer("_", "-", ".", "-")

// DropProvenance deletes the headers that say where a request came from, and admit's own but for the one
// named spare. If a trusted proxy sent them, it keeps those that are for a proxy to set.
func DropProvenance(h http.Header, trusted bool, spare string) {
	for name := range h {
		meant := name
		if strings.ContainsAny(name, "_.") { // PHP reads X_Real_IP as X-Real-IP
			meant = http.CanonicalHeaderKey(dashes.Replace(name))
		}
		always, listed := provenance[meant]
		listed = listed || strings.HasPrefix(meant, "X-Forwarded")
		if always || listed && (!trusted || meant != name) || strings.HasPrefix(meant, "Admit-") && name != spare {
			delete(h, name)
		}
	}
}
