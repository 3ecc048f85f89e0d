package config

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"golang.org/x/net/http/httpguts"
)

var connectionHeaders = []string{
	"Host", "Connection", "Keep-Alive", "Proxy-Connection", "Content-Length",
	"Transfer-Encoding", "Te", "Trailer", "Upgrade", "Expect",
}

// IsConnectionHeader reports whether a header describes the connection that carries a request.
// A job may not set one, because it travels on a connection of the worker's.
func IsConnectionHeader(name string) bool {
	return slices.Contains(connectionHeaders, http.CanonicalHeaderKey(name))
}

// CallsThirdParty reports whether the room sends its jobs under credentials of its own, on behalf of many callers.
func (r *Room) CallsThirdParty() bool { return r.Upstream != nil && len(r.Upstream.Headers) > 0 }

// checkHeaders leaves the variables alone: the process that reads a room may not be one that sends its jobs.
// No mistake shows a value.
func (u *Upstream) checkHeaders(c checker) {
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(u.Headers)) {
		at, value, canonical := c.at("headers").at(name), u.Headers[name], http.CanonicalHeaderKey(name)
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			at.say("is not a header name; write it like X-Api-Key")
		case seen[canonical]:
			at.say("is given twice, in different letter case; keep one")
		case IsConnectionHeader(name) || canonical == "Idempotency-Key":
			at.say("is set by admit for each request; remove it")
		case !httpguts.ValidHeaderFieldValue(value):
			at.say("has a line break or another control character; remove that")
		case hasBrokenReference(value):
			at.say(errBrokenReference.Error())
		case variable.MatchString(value):
			if u.KeepHost {
				c.at("keep_host").say("would let a caller choose the site that gets upstream.headers; remove it")
			}
		case isCredential(name, value):
			at.say(`looks like a credential, and would be stored in Redis; put it in an environment variable, and write "${NAME}" in its place`)
		}
		seen[canonical] = true
	}
}

// SetHeaders sets Headers in h, with the values of this process's variables. Its error is an ErrVariable.
func (u *Upstream) SetHeaders(h http.Header) error {
	for name, template := range u.Headers {
		value, err := expandHeader(name, template)
		if err != nil {
			return err
		}
		h.Set(name, value)
	}
	return nil
}

func expandHeader(name, template string) (string, error) {
	value, err := expand(template)
	// A template that is invalid itself is the file's mistake, and is not to be shown.
	if err == nil && !httpguts.ValidHeaderFieldValue(value) && httpguts.ValidHeaderFieldValue(template) {
		err = fmt.Errorf("%w in %s to hold no line break or other control character", ErrVariable, template)
	}
	if err != nil {
		return "", fmt.Errorf("upstream.headers.%s %w", name, err)
	}
	return value, nil
}

// Secrets returns the values of the variables in Headers, but for those that are too short to tell from other text.
// credentials leaves out the headers that do not look like one.
func (u *Upstream) Secrets(credentials bool) (secrets []string) {
	const shortest = 8
	for name, template := range u.Headers {
		if credentials && !isCredential(name, template) {
			continue
		}
		for _, reference := range variable.FindAllString(template, -1) {
			if value, _ := expand(reference); len(value) >= shortest {
				secrets = append(secrets, value)
			}
		}
	}
	return secrets
}

// CheckVariables names each variable that this process lacks to send the jobs of the rooms.
func CheckVariables(rooms map[string]*Room) (err error) {
	for _, name := range slices.Sorted(maps.Keys(rooms)) {
		if room := rooms[name]; room.CallsThirdParty() {
			for _, header := range slices.Sorted(maps.Keys(room.Upstream.Headers)) {
				if _, missing := expandHeader(header, room.Upstream.Headers[header]); missing != nil {
					err = errors.Join(err, fmt.Errorf("rooms.%s.%w", name, missing))
				}
			}
		}
	}
	return err
}
