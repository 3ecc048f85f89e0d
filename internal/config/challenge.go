package config

import (
	"cmp"
	"net/url"
)

// ChallengeType is who sets a challenge.
type ChallengeType string

// The types of challenge. All after ProofOfWork are a provider's CAPTCHA.
const (
	NoChallenge ChallengeType = "none"
	ProofOfWork ChallengeType = "pow"
	Turnstile   ChallengeType = "turnstile"
	HCaptcha    ChallengeType = "hcaptcha"
	ReCaptcha   ChallengeType = "recaptcha"
)

var challengeTypes = []ChallengeType{NoChallenge, ProofOfWork, Turnstile, HCaptcha, ReCaptcha}

// Provider is where a CAPTCHA's widget and its check are.
type Provider struct {
	ScriptURL, VerifyURL string
	// Sources are all that the widget loads from, as a Content-Security-Policy lists them.
	Sources string
}

var providers = map[ChallengeType]Provider{
	Turnstile: {
		"https://challenges.cloudflare.com/turnstile/v0/api.js", "https://challenges.cloudflare.com/turnstile/v0/siteverify",
		"https://challenges.cloudflare.com",
	},
	HCaptcha: {"https://js.hcaptcha.com/1/api.js", "https://api.hcaptcha.com/siteverify", "https://hcaptcha.com https://*.hcaptcha.com"},
	ReCaptcha: {
		"https://www.google.com/recaptcha/api.js", "https://www.google.com/recaptcha/api/siteverify",
		"https://www.google.com/recaptcha/ https://www.gstatic.com/recaptcha/ https://recaptcha.google.com/recaptcha/ https://www.gstatic.cn/recaptcha/",
	},
}

// Challenge is what a visitor must answer before their place counts.
type Challenge struct {
	// Type is pow, turnstile, hcaptcha, recaptcha or none.
	Type ChallengeType `json:"type"`
	// When is always, or suspect to ask only an address that has more than places_per_address.
	When string `json:"when,omitempty"`
	// SiteKey is the provider's public key for the site.
	SiteKey string `json:"site_key,omitempty"`
	// Secret is the provider's secret key. Each front end reads it from its own file.
	Secret Secret `json:"secret,omitempty"`
	// ScriptURL replaces the address of the provider's widget, as for a mirror.
	ScriptURL string `json:"script_url,omitempty"`
	// VerifyURL replaces the address at which the provider checks an answer.
	VerifyURL string `json:"verify_url,omitempty"`
}

// IsCaptcha reports whether there is a challenge, and a provider sets it.
func (ch *Challenge) IsCaptcha() bool { return ch != nil && ch.Type != ProofOfWork }

// Provider returns the addresses of a CAPTCHA: the provider's own, but for those that are replaced.
func (ch *Challenge) Provider() Provider {
	p := providers[ch.Type]
	if script, err := url.Parse(ch.ScriptURL); err == nil && script.Host != "" {
		p.ScriptURL, p.Sources = ch.ScriptURL, p.Sources+" "+script.Scheme+"://"+script.Host
	}
	p.VerifyURL = cmp.Or(ch.VerifyURL, p.VerifyURL)
	return p
}

// check returns the challenge, or nil if it is none.
func (ch *Challenge) check(c checker) *Challenge {
	if c.at("type").require("choose from pow, turnstile, hcaptcha, recaptcha") {
		oneOf(c.at("type"), &ch.Type, "", challengeTypes...)
	}
	oneOf(c.at("when"), &ch.When, "always", "always", "suspect")
	switch {
	case ch.Type == NoChallenge:
		return nil
	case !c.at("type").ok():
	case ch.Type == ProofOfWork:
		return &Challenge{Type: ch.Type, When: ch.When} // a live change from a provider leaves its keys behind
	default:
		c.at("site_key").require("give the site key from the provider's dashboard")
		c.at("secret").require("give the secret key from the provider's dashboard, as ${NAME}")
	}
	for key, address := range map[string]string{"script_url": ch.ScriptURL, "verify_url": ch.VerifyURL} {
		if c.at(key).given() {
			c.at(key).webURL(address)
		}
	}
	return ch
}

// checkLive refuses a live change to a provider's settings: the secret would not reach the other front ends.
func (ch *Challenge) checkLive(c checker, before *Challenge) {
	if !ch.IsCaptcha() {
		return
	}
	same := *ch
	if before != nil && same.Secret == Hidden {
		same.When, same.Secret = before.When, before.Secret
	}
	if before == nil || same != *before {
		c.say("has a provider's settings, which only the file can give; change them there and reload, or revert the override")
	}
}
