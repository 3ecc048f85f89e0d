package gate

import (
	"net/http"
	"regexp"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"admit/internal/gate/route"
	"admit/internal/page"
)

var (
	acmeChallenge = regexp.MustCompile(`^/\.well-known/acme-challenge/[\w-]{1,128}$`)
	iconPath      = regexp.MustCompile(`^/(favicon\.ico|apple-touch-icon[\w-]*\.png)(\?|$)`)
	// These fetch a link to show it in a chat, or to see that the site is up. Each is a part of a User-Agent.
	robotNames = []string{
		"facebookexternalhit", "Facebot", "Twitterbot", "Slackbot", "Slack-ImgProxy", "Discordbot", "TelegramBot", "WhatsApp/", "LinkedInBot",
		"Pinterestbot", "redditbot", "SkypeUriPreview", "MicrosoftPreview", "Iframely", "Embedly", "Mastodon/", "kakaotalk-scrap", "line-poker",
		"UptimeRobot", "Pingdom", "StatusCake", "Site24x7", "Better Uptime", "Better Stack", "Uptime-Kuma", "Datadog", "NewRelicPinger", "Checkly",
		"GoogleStackdriverMonitoring", "GoogleHC", "ELB-HealthChecker", "Amazon-Route53-Health-Check", "kube-probe", "Blackbox Exporter", "Blackbox-Exporter",
	}
)

// wellKnown lets robots.txt and ACME challenges past a room, at rates too low to load the origin.
type wellKnown struct{ robots, acme *rate.Limiter }

func newWellKnown() wellKnown { return wellKnown{rate.NewLimiter(2, 20), rate.NewLimiter(2, 20)} }

// decide reports whether the request is one of those, and so has its verdict.
func (k wellKnown) decide(r *request, v *verdict) bool {
	limiter := k.robots
	switch {
	case r.target == "/robots.txt":
	case strings.HasPrefix(r.target, "/.well-known/") && acmeChallenge.MatchString(r.target):
		limiter = k.acme
	default:
		return false
	}
	if !r.safe() || route.HasOverrides(r.Header) {
		return false
	}
	if !limiter.Allow() { // to a crawler, a 4xx means that it may crawl anything
		v.refuse(limited, retrying(http.StatusServiceUnavailable, "this file has been asked for too often", page.Unavailable, time.Second))
	}
	return true
}

// isPrefetch reports whether a browser asks only in case its owner will.
func (r *request) isPrefetch() bool {
	for _, name := range [...]string{"Sec-Purpose", "Purpose", "X-Moz", "X-Sec-Purpose"} {
		if strings.HasPrefix(header(r.Header, name), "prefetch") {
			return true
		}
	}
	return false
}

// isRobot reports whether a request is a link preview or a monitor's.
func (r *request) isRobot() bool {
	if r.method == http.MethodHead {
		return true
	}
	if agent := header(r.Header, "User-Agent"); r.safe() && agent != "" && r.Header["Sec-Fetch-User"] == nil {
		for _, name := range robotNames {
			if strings.Contains(agent, name) {
				return true
			}
		}
	}
	return false
}

// nonVisit returns the answer to a request without a pass that is no person's visit, or else nil.
// Anyone can send what marks one, so none reaches the origin.
func (r *request) nonVisit() *refusal {
	switch {
	case r.isPrefetch():
		return notPrefetched()
	case r.safe() && (iconPath.MatchString(r.target) || header(r.Header, "Sec-Fetch-Dest") == "manifest"):
		return &refusal{Problem: problem(http.StatusNoContent, "")}
	case r.isRobot():
		return retrying(http.StatusOK, "this is no person's visit, so it gets no turn", page.Preview, 0)
	}
	return nil
}

// notPrefetched has a browser drop the answer, and ask again if its owner does.
func notPrefetched() *refusal {
	return retrying(http.StatusServiceUnavailable, "this page cannot be fetched ahead of time", page.Unavailable, time.Second)
}
