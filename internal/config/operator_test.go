package config

import (
	"strings"
	"testing"
)

func TestAnOperatorNeedsARoleAndATokenOfTheirOwn(t *testing.T) {
	for operators, want := range map[string]string{
		`a: {token: hunter-2}`:              "operators.a.role is missing",
		`a: {token: hunter-2, role: admni}`: "did you mean admin?",
		`a: {role: admin}`:                  "operators.a.token is missing",
		`a: {token: "hunter-1,hunter-2", role: admin}, b: {token: hunter-2, role: viewer}`: "operators.b.token is also that of a",
	} {
		_, err := Parse("admit.yaml", []byte("operators: {"+operators+"}"))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: got %v, want %s", operators, err, want)
		}
	}
}
