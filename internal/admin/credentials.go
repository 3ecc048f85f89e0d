package admin

import (
	"net/url"
	"regexp"
	"strings"

	"admit/internal/config"
)

const (
	// Text this long may be a credential, whatever it is called.
	shortestCredential = 20
	// Text shorter than this would be found in a body by chance.
	shortestEcho = 8

	// credentialWords mark a credential in a body, where short words such as "key" and "code" are mostly data.
	credentialWords = `token|secret|passw|pwd|authorization|cookie|session|bearer|credential|signature|jwt|hmac|(?:api|access|private|app)[-_]?key`
)

var (
	// plainHeader matches the only headers whose values are shown, since a credential can travel under any other name.
	plainHeader = regexp.MustCompile(`(?i)^(accept(-\w+)?|content-(type|length|encoding|language)|user-agent|date|server|cache-control|` +
		`retry-after|prefer|traceparent|(x-)?(request|correlation)-id|(x-)?rate-?limit[\w-]*|[\w-]+-version)$`)
	// These match a JSON member, and the field of a form, that is named as a credential. The group is all before its value.
	credentialMember = regexp.MustCompile(`(?i)("[\w.-]*(?:` + credentialWords + `)[\w.-]*"\s*:\s*")(?:[^"\\]|\\.)+`)
	credentialField  = regexp.MustCompile(`(?i)((?:^|[?&])[\w.-]*(?:` + credentialWords + `)[\w.-]*=)[^&\s"]+`)
)

// mayBeCredential judges a header or a parameter. It errs towards hiding.
func mayBeCredential(name, value string) bool {
	return len(value) >= shortestCredential || config.MayNameCredential(name)
}

// redactor takes credentials out of a job. It remembers those of the request, since an answer may quote them.
type redactor struct{ found []string }

func (r *redactor) remember(value string) {
	for word := range strings.FieldsFuncSeq(value, func(letter rune) bool { return strings.ContainsRune(" ;,=", letter) }) {
		if len(word) >= shortestEcho {
			r.found = append(r.found, word, config.Hidden)
		}
	}
}

// target redacts the query of a path.
func (r *redactor) target(target string) string {
	path, query, hasQuery := strings.Cut(target, "?")
	if !hasQuery {
		return path
	}
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		name, value, hasValue := strings.Cut(pair, "=")
		plainName, err := url.QueryUnescape(name)
		switch {
		case !hasValue && len(pair) >= shortestCredential:
			pairs[i] = config.Hidden
		case hasValue && (err != nil || mayBeCredential(plainName, value) || strings.Contains(value, "=")):
			pairs[i] = name + "=" + config.Hidden
			if config.MayNameCredential(plainName) {
				r.remember(value)
			}
		}
	}
	return path + "?" + strings.Join(pairs, "&")
}

func (r *redactor) header(name, value string) string {
	if plainHeader.MatchString(name) {
		return value
	}
	if config.MayNameCredential(name) {
		r.remember(value)
	}
	return config.Hidden
}

func (r *redactor) text(text string) string {
	text = strings.NewReplacer(r.found...).Replace(text)
	return credentialField.ReplaceAllString(credentialMember.ReplaceAllString(text, "${1}"+config.Hidden), "${1}"+config.Hidden)
}
