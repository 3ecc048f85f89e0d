package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestPatchOf(t *testing.T) {
	for words, want := range map[string]string{
		"rate=100/s|max_active=":                  `{"max_active":null,"rate":"100/s"}`,
		"message=[soon] a=b":                      `{"message":"[soon] a=b"}`,
		"upstream.timeout=5s|upstream.attempts=2": `{"upstream":{"attempts":"2","timeout":"5s"}}`,
		"rules=[{key: ip, rate: 5/m}]":            `{"rules":[{"key":"ip","rate":"5/m"}]}`,
		"rules=[{key":                             "not valid YAML",
		"100/s":                                   "not a setting and a value",
		"rate=1/s|rate=2/s":                       "rate is given twice",
		"lanes=|lanes.vip=2":                      "lanes.vip is given twice",
	} {
		patch, err := patchOf(strings.Split(words, "|"))
		text, _ := json.Marshal(patch)
		if got := fmt.Sprint(string(text), err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", words, got, want)
		}
	}
}

func TestACellCannotSteerTheTerminal(t *testing.T) {
	if got, want := cell("王\x1b[2J\r\n\t\u202ex"), "王 [2J    x"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
