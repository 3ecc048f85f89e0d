package queue

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"admit/internal/config"
)

// Limits on a job's request.
const (
	MaxPathLength  = 8 << 10
	MaxHeaderBytes = 32 << 10
	MaxBodyBytes   = 1 << 20
)

// Job is a request that waits for its turn to be sent to the room's upstream.
type Job struct {
	// Method is POST if empty.
	Method string `msgpack:"m"`
	// Path, with its query, is added to the upstream's URL.
	Path   string      `msgpack:"p"`
	Header http.Header `msgpack:"h"`
	Body   []byte      `msgpack:"b"`
	// Host is the one that a caller at the gate asked for.
	Host string `msgpack:"o"`
}

func (j *Job) check() error {
	j.Method = strings.ToUpper(cmp.Or(j.Method, http.MethodPost))
	if len(j.Method) > 32 || !httpguts.ValidHeaderFieldName(j.Method) || j.Method == http.MethodConnect {
		return &InvalidError{"request.method", "is not an HTTP method that a job can use"}
	}
	if len(j.Body) > MaxBodyBytes {
		return &InvalidError{"request.body", fmt.Sprintf("is longer than %d bytes", MaxBodyBytes)}
	}
	size := 0
	for name, values := range j.Header {
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return &InvalidError{"request.headers", fmt.Sprintf("has %.64q, which is not a header name", name)}
		case config.IsConnectionHeader(name):
			return &InvalidError{"request.headers." + name, "is set by the worker; leave it out"}
		}
		for _, value := range values {
			if !httpguts.ValidHeaderFieldValue(value) {
				return &InvalidError{"request.headers." + name, "has a line break or another control character"}
			}
			size += len(name) + len(value)
		}
	}
	if size > MaxHeaderBytes {
		return &InvalidError{"request.headers", fmt.Sprintf("are longer than %d bytes together", MaxHeaderBytes)}
	}
	_, err := j.relative()
	return err
}

// Target returns where the job goes: always at or below the base's path, on the base's host.
func (j *Job) Target(base *url.URL) (*url.URL, error) {
	relative, err := j.relative()
	if err != nil {
		return nil, err
	}
	target := *base
	if relative.Path != "" {
		target.Path = strings.TrimSuffix(base.Path, "/") + relative.Path
		target.RawPath = strings.TrimSuffix(base.EscapedPath(), "/") + relative.EscapedPath()
	}
	if base.RawQuery != "" && relative.RawQuery != "" {
		target.RawQuery += "&"
	}
	target.RawQuery += strings.ReplaceAll(relative.RawQuery, " ", "%20")
	return &target, nil
}

func (j *Job) relative() (*url.URL, error) {
	invalid := func(detail string) (*url.URL, error) { return nil, &InvalidError{"request.path", detail} }
	switch {
	case len(j.Path) > MaxPathLength:
		return invalid(fmt.Sprintf("is longer than %d bytes", MaxPathLength))
	case j.Path != "" && j.Path[0] != '/' && j.Path[0] != '?', strings.HasPrefix(j.Path, "//"):
		return invalid("must begin with a single /, and name no scheme or host")
	case strings.Contains(j.Path, "#"):
		return invalid("has a #; write it as %23")
	}
	relative, err := url.Parse(j.Path)
	if err != nil {
		return invalid("has a control character, or a % that is not followed by two hexadecimal digits")
	}
	if climbs(relative.Path) {
		return invalid("has a .. segment, which could leave the upstream's base path")
	}
	return relative, nil
}

// decodeAgain undoes what a server that decodes twice would take for a dot or a separator.
var decodeAgain = strings.NewReplacer(
	"%2e", ".", "%2E", ".", "%2f", "/", "%2F", "/", "%5c", "/", "%5C", "/", `\`, "/", "%3b", ";", "%3B", ";",
)

// climbs reports whether any common server could read a decoded path as going up a level.
func climbs(path string) bool {
	for segment := range strings.SplitSeq(decodeAgain.Replace(path), "/") {
		name, _, _ := strings.Cut(segment, ";")
		if strings.TrimRight(name, " \t\x00") == ".." {
			return true
		}
	}
	return false
}

// fingerprintFields is what must match when a join is repeated. Headers are left out, since tracing ids
// and fresh tokens differ between honest repeats.
func (j *Job) fingerprintFields() *Job {
	if j == nil {
		return nil
	}
	return &Job{Method: j.Method, Path: j.Path, Body: j.Body}
}
