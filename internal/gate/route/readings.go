package route

import (
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
)

// maxReadings bounds the work that one path can cause. Paths that people use have a handful.
const maxReadings = 48

var (
	parameters = regexp.MustCompile(`;[^/]*`)
	slashes    = regexp.MustCompile(`//+`)
)

// steps are what an origin, or a proxy before it, may do to a path or leave undone.
var steps = []func(string) string{
	cutAtEnd, forwardSlashes, cutParameters, mergeSlashes, resolveDots,
	func(path string) string { return decode(path, `%/\;?#`+"\x00") }, // dots alone, as URL parsers do
	resolveDots,
	decodeAll, decodeAll, // a proxy decodes, and the origin decodes again
	cutAtEnd, forwardSlashes, cutParameters, mergeSlashes, resolveDots,
}

// plain reports whether every origin reads a path as it stands.
func plain(path string) bool {
	for i := range len(path) {
		switch path[i] {
		case '%', ';', '\\', '#', 0:
			return false
		case '/', '.':
			if i > 0 && path[i-1] == '/' {
				return false
			}
		}
	}
	return true
}

// Normalise returns a path as most origins understand it: decoded, with no parameters, doubled slashes or dot segments.
func Normalise(path string) string {
	return resolveDots(mergeSlashes(cutParameters(decodeAll(path))))
}

// readings returns each meaning of a path, the normalised one first, or nil if there are too many.
func readings(path string) []string {
	all := []string{decode(path, `%/\;?#.`+"\x00")}
	for _, step := range steps {
		for _, reading := range all {
			if next := step(reading); !slices.Contains(all, next) {
				all = append(all, next)
			}
		}
		if len(all) > maxReadings {
			return nil
		}
	}
	return slices.Insert(all, 0, Normalise(path))
}

// decode undoes percent-encoding, but for the bytes in keep. Like PHP, it leaves a broken escape as it is.
func decode(path, keep string) string {
	if !strings.Contains(path, "%") {
		return path
	}
	out := make([]byte, 0, len(path))
	for i := 0; i < len(path); i++ {
		var b [1]byte
		if path[i] == '%' && i+2 < len(path) {
			if _, err := hex.Decode(b[:], []byte(path[i+1:i+3])); err == nil && strings.IndexByte(keep, b[0]) < 0 {
				out, i = append(out, b[0]), i+2
				continue
			}
		}
		out = append(out, path[i])
	}
	return string(out)
}

func decodeAll(path string) string      { return decode(path, "") }
func forwardSlashes(path string) string { return strings.ReplaceAll(path, `\`, "/") }
func cutParameters(path string) string  { return parameters.ReplaceAllLiteralString(path, "") }
func mergeSlashes(path string) string   { return slashes.ReplaceAllLiteralString(path, "/") }

func cutAtEnd(path string) string {
	if i := strings.IndexAny(path, "?#\x00"); i >= 0 {
		return path[:i]
	}
	return path
}

// resolveDots removes dot segments as RFC 3986 does. Unlike path.Clean, it keeps empty segments.
func resolveDots(path string) string {
	if !strings.Contains(path, "/.") {
		return path
	}
	segments := strings.Split(path[1:], "/")
	var kept []string
	for i, segment := range segments {
		if segment != "." && segment != ".." {
			kept = append(kept, segment)
			continue
		}
		if segment == ".." && len(kept) > 0 {
			kept = kept[:len(kept)-1]
		}
		if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	return "/" + strings.Join(kept, "/")
}

// withoutScript returns the path that a PHP front controller routes on: /cart for /index.php/cart.
// It returns "" for a path that names no script.
func withoutScript(path string) string {
	for rest := path; ; {
		dot := strings.IndexByte(rest, '.')
		if dot < 0 {
			return ""
		}
		if rest = rest[dot+1:]; len(rest) >= 4 && strings.EqualFold(rest[:4], "php/") {
			end := len(path) - len(rest)
			return path[:strings.LastIndexByte(path[:end], '/')] + rest[3:]
		}
	}
}
