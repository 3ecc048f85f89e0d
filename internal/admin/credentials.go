package admin

import "regexp"

// Text this long may be a credential, whatever it is called.
const shortestToken = 20

var credentialName = regexp.MustCompile(`(?i)key|token|secret|auth|cookie|session|pass|pwd|bearer|credential|sig|jwt|hmac|otp|^(code|pin|sid|appid)$`)

// isCredential judges a header or a parameter. It errs towards hiding.
func isCredential(name, value string) bool {
	return len(value) >= shortestToken || credentialName.MatchString(name)
}
