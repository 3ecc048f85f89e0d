package config

import (
	"crypto/sha256"
	"encoding/base64"
	"net/netip"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// IPKey is the key whose values are addresses.
const IPKey = "ip"

const (
	maxPlainValue = 48
	// One subscriber holds a whole /64.
	subscriberBits = 64
)

var digestText = regexp.MustCompile(`^#[\w-]{22}$`)

// Key is a key's name, ready to turn its values into ids. An id is short, printable and safe to show.
type Key struct {
	Name       string
	credential bool
}

// NewKey returns the key with the given name.
func NewKey(name string) Key { return Key{Name: name, credential: credentialName.MatchString(name)} }

// ID returns what a caller's value is counted under. That is mostly the value itself, but an IPv6 address
// stands for its /64, and a value that is long, unprintable or named like a credential for its digest.
func (k Key) ID(value string) string {
	if k.Name == IPKey {
		if addr, ok := ParseAddress(value); ok {
			if addr.Is4() && !strings.Contains(value, ":") {
				return value // Go reads only one spelling of an IPv4 address
			} else if addr.Is4() {
				return addr.String()
			}
			return netip.PrefixFrom(addr, subscriberBits).Masked().String()
		}
	}
	unprintable := func(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }
	if !k.credential && len(value) <= maxPlainValue && !strings.HasPrefix(value, "#") && !strings.ContainsFunc(value, unprintable) {
		return value
	}
	sum := sha256.Sum256([]byte(value))
	return "#" + base64.RawURLEncoding.EncodeToString(sum[:16])
}

// OperatorID is ID for an operator, who may also give a digest that admit has shown.
func (k Key) OperatorID(value string) string {
	if value = strings.TrimSpace(value); digestText.MatchString(value) {
		return value
	}
	return k.ID(value)
}

// Range returns the addresses that an operator's value stands for, if the key is ip and it stands for any.
func (k Key) Range(value string) (netip.Prefix, bool) {
	if k.Name != IPKey {
		return netip.Prefix{}, false
	}
	prefix, err := ParsePrefix(k.ID(value))
	return prefix, err == nil
}

// ParseAddress reads an IP address, with or without a port. IPv4 in IPv6 clothes becomes IPv4.
func ParseAddress(text string) (netip.Addr, bool) {
	if colon := strings.LastIndexByte(text, ':'); colon > 0 && (text[colon-1] == ']' || strings.IndexByte(text, ':') == colon) {
		withPort, _ := netip.ParseAddrPort(text)
		return withPort.Addr().Unmap().WithZone(""), withPort.IsValid()
	}
	addr, _ := netip.ParseAddr(strings.Trim(text, "[]"))
	return addr.Unmap().WithZone(""), addr.IsValid()
}
