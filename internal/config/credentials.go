package config

import "regexp"

var (
	// credentialName decides which headers a file may not spell out, and which keys are stored as digests.
	// One more word here would refuse good files and reset callers' counters.
	credentialName = regexp.MustCompile(`(?i)key|token|secret|auth|cookie|session|pass|bearer`)
	// possibleCredentialName has the words that are only enough to hide a value.
	possibleCredentialName = regexp.MustCompile(`(?i)credential|pwd|sig|jwt|hmac|otp|^(code|pin|sid|appid)$`)
	credentialValue        = regexp.MustCompile(`(?i)^(bearer|basic|token)\s`)
)

// isCredential judges a header of the file.
func isCredential(name, value string) bool {
	return credentialName.MatchString(name) || credentialValue.MatchString(value)
}

// MayNameCredential reports whether the value of a header or a parameter is to be hidden from an operator.
// It errs towards hiding.
func MayNameCredential(name string) bool {
	return credentialName.MatchString(name) || possibleCredentialName.MatchString(name)
}
