package config

import (
	"strings"
	"testing"
)

func TestAPossibleCredentialIsHiddenButNotDigested(t *testing.T) {
	for _, kind := range []struct {
		names            string
		hidden, digested bool
	}{
		{"X-Api-Key access_token client_secret Authorization Cookie SESSIONID passwd bearer", true, true},
		{"pwd X-Amz-Credential X-Signature sig jwt hmac otp code PIN sid appid X-Design", true, false},
		{"user tenant postcode shipping inside", false, false},
	} {
		for name := range strings.FieldsSeq(kind.names) {
			if hidden, digested := MayNameCredential(name), NewKey(name).ID("a") != "a"; hidden != kind.hidden || digested != kind.digested {
				t.Errorf("%s: hidden is %v, and digested %v", name, hidden, digested)
			}
		}
	}
}
