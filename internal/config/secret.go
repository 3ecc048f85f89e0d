package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
)

// Hidden is shown in place of a secret or a credential.
const Hidden = "[secret]"

var (
	variable = regexp.MustCompile(`\$\{\s*(\w+)\s*\}`)

	// ErrVariable means that this process has no usable value for a variable that the file names.
	ErrVariable        = errors.New("needs the environment variable")
	errBrokenReference = errors.New("has a broken reference; write ${NAME}, with letters, digits and _ in the name")
)

// Secret is text that must not reach a log, an error or a reply. In the file,
// ${NAME} stands for that environment variable.
//
// A Secret does not survive JSON. Rooms travel through Redis, so read a room's from the file's own Config.
type Secret string

// Reveal returns the text itself.
func (s Secret) Reveal() string { return string(s) }

// Values returns the tokens that s accepts, of which the first is the one to send. Several may be listed,
// with commas or spaces between them. A password may hold those characters too, so the whole text
// is always a value, and it is no list if a part is short enough to be much easier to guess.
func (s Secret) Values() []string {
	whole := strings.TrimSpace(string(s))
	if whole == "" {
		return nil
	}
	shortest := 16 // longer than the words of a passphrase
	if strings.Contains(whole, ",") {
		shortest = min(8, len(whole)/3+1)
	}
	parts := strings.Fields(strings.ReplaceAll(whole, ",", " "))
	if slices.ContainsFunc(parts, func(part string) bool { return len(part) < shortest }) {
		return []string{whole}
	}
	return slices.Compact(append(parts, whole))
}

// Overlaps reports whether s and other accept a token in common.
func (s Secret) Overlaps(other Secret) bool {
	return slices.ContainsFunc(s.Values(), func(value string) bool { return slices.Contains(other.Values(), value) })
}

// Format hides s from every verb of package fmt.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, Hidden) }

// MarshalText hides s from JSON and from logs.
func (Secret) MarshalText() ([]byte, error) { return []byte(Hidden), nil }

// UnmarshalText reads a secret, and fills in the variables that it names.
func (s *Secret) UnmarshalText(text []byte) error {
	if hasBrokenReference(string(text)) {
		return errBrokenReference
	}
	value, err := expand(string(text))
	*s = Secret(value)
	return err
}

func hasBrokenReference(text string) bool {
	return strings.Contains(variable.ReplaceAllString(text, ""), "${")
}

// expand puts the environment's values in place of each ${NAME}. Its error names every variable that has none.
func expand(text string) (string, error) {
	var missing []string
	text = variable.ReplaceAllStringFunc(text, func(reference string) string {
		name := variable.FindStringSubmatch(reference)[1]
		value := strings.TrimSpace(os.Getenv(name))
		if value == "" && !slices.Contains(missing, name) {
			missing = append(missing, name)
		}
		return value
	})
	switch len(missing) {
	case 0:
		return text, nil
	case 1:
		return text, fmt.Errorf("%w %s; set it where admit runs", ErrVariable, missing[0])
	}
	return text, fmt.Errorf("%ws %s; set them where admit runs", ErrVariable, strings.Join(missing, ", "))
}
