package config

import (
	"slices"
	"testing"
)

func TestASecretListsValuesUnlessAPartWouldBeWeak(t *testing.T) {
	const a, b = "0123456789abcdef", "fedcba9876543210"
	for secret, want := range map[Secret][]string{
		"":                             nil,
		" ":                            nil,
		",":                            {","},
		"key":                          {"key"},
		"old,new":                      {"old", "new", "old,new"},
		a + " " + b:                    {a, b, a + " " + b},
		a + ",\r\n" + b + ",":          {a, b, a + ",\r\n" + b + ","},
		"x," + a:                       {"x," + a},
		"Tr0ub4dor,3":                  {"Tr0ub4dor,3"},
		"elephant umbrella":            {"elephant umbrella"},
		"correct,horse,battery,staple": {"correct,horse,battery,staple"},
	} {
		if got := secret.Values(); !slices.Equal(got, want) {
			t.Errorf("%q has the values %q, want %q", secret.Reveal(), got, want)
		}
	}
}
