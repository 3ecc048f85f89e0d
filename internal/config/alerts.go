package config

import (
	"maps"
	"slices"
	"time"
)

// AlertName is one of the built-in alerts.
type AlertName string

// The built-in alerts.
const (
	AlertQuotaLow       AlertName = "quota_low"
	AlertQuotaSpent     AlertName = "quota_spent"
	AlertRefusals       AlertName = "refusals"
	AlertHotKey         AlertName = "hot_key"
	AlertTrafficSpike   AlertName = "traffic_spike"
	AlertUpstreamErrors AlertName = "upstream_errors"
	AlertUpstreamDenied AlertName = "upstream_denied"
	AlertBreakerOpen    AlertName = "breaker_open"
	AlertStalled        AlertName = "stalled"
	AlertRedisDown      AlertName = "redis_down"
	AlertScaleOut       AlertName = "scale_out"
	AlertCrowdedAddress AlertName = "crowded_address"
	AlertUntrustedProxy AlertName = "untrusted_proxy"
)

var alertNames = []AlertName{
	AlertQuotaLow, AlertQuotaSpent, AlertRefusals, AlertHotKey, AlertTrafficSpike,
	AlertUpstreamErrors, AlertUpstreamDenied, AlertBreakerOpen, AlertStalled, AlertRedisDown, AlertScaleOut, AlertCrowdedAddress, AlertUntrustedProxy,
}

// Severity is how much an alert matters.
type Severity string

// The severities.
const (
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

// ChannelType is the protocol that a channel speaks.
type ChannelType string

// The types of channel.
const (
	Webhook  ChannelType = "webhook"
	Slack    ChannelType = "slack"
	Feishu   ChannelType = "feishu"
	DingTalk ChannelType = "dingtalk"
	WeCom    ChannelType = "wecom"
)

// Alerts says when to tell an operator, and where.
type Alerts struct {
	// Channels are where alerts go, by name. Without any, they show on the dashboard and in the log.
	Channels map[string]*Channel `json:"channels,omitempty"`
	// Disable lists the alerts that never fire.
	Disable []AlertName `json:"disable,omitempty"`
	// QuotaLow is the share of a quota under which what is left of it is a warning.
	QuotaLow Share `json:"quota_low,omitempty"`
	// Refusals is the share of a minute's joins or calls that may be refused.
	Refusals Share `json:"refusals,omitempty"`
	// HotKey is the share of a limit's calls in a minute that one caller may make.
	HotKey Share `json:"hot_key,omitempty"`
	// CrowdedAddress is the share of a room's places that one address may hold.
	CrowdedAddress Share `json:"crowded_address,omitempty"`
	// TrafficSpike is how many times its norm over the last half hour a minute's traffic may be.
	TrafficSpike float64 `json:"traffic_spike,omitempty"`
	// MinCalls is the traffic in a minute below which Refusals, HotKey and TrafficSpike mean nothing.
	MinCalls int `json:"min_calls,omitempty"`
	// UpstreamErrors is the share of a minute's calls to an upstream or origin that may fail.
	UpstreamErrors Share `json:"upstream_errors,omitempty"`
	// StalledAfter is how long people may wait with nobody entering.
	StalledAfter Duration `json:"stalled_after,omitempty"`
	// RedisDownAfter is how long Redis may be out of reach.
	RedisDownAfter Duration `json:"redis_down_after,omitempty"`
	// OverloadWait is the wait at the back of a line from which its room counts as overloaded.
	OverloadWait Duration `json:"overload_wait,omitempty"`
	// OverloadAfter is how long an overload must last to call for scaling out.
	OverloadAfter Duration `json:"overload_after,omitempty"`
	// ResolveAfter is how long all must be well before an alert is resolved.
	ResolveAfter Duration `json:"resolve_after,omitempty"`
}

// Channel is one place that alerts go to.
type Channel struct {
	// Type is webhook, slack, feishu, dingtalk or wecom.
	Type ChannelType `json:"type"`
	// URL is the address of the bot or the receiver. It is kept out of logs and errors.
	URL Secret `json:"url"`
	// Secret signs the messages of a Feishu or DingTalk bot that asks for it.
	Secret Secret `json:"secret,omitempty"`
	// Keyword opens each chat message: the word that a bot insists on, or the name of the installation.
	Keyword string `json:"keyword,omitempty"`
	// Severity is the least that the channel gets: warning or critical.
	Severity Severity `json:"severity,omitempty"`
	// Only lists the alerts that the channel gets. Unset, it gets all.
	Only []AlertName `json:"only,omitempty"`
}

const maxKeyword = 100

func (a *Alerts) check(c checker) {
	checkAlertNames(c.at("disable"), a.Disable)
	positive(c.at("quota_low"), &a.QuotaLow, 0.2)
	positive(c.at("refusals"), &a.Refusals, 0.25)
	positive(c.at("hot_key"), &a.HotKey, 0.7)
	positive(c.at("crowded_address"), &a.CrowdedAddress, 0.02)
	positive(c.at("traffic_spike"), &a.TrafficSpike, 5)
	if a.TrafficSpike <= 1 {
		c.at("traffic_spike").fail("is not above 1; write how many times the norm is too much, such as 5")
	}
	positive(c.at("min_calls"), &a.MinCalls, 100)
	positive(c.at("upstream_errors"), &a.UpstreamErrors, 0.1)
	positive(c.at("stalled_after"), &a.StalledAfter, Duration(time.Minute))
	positive(c.at("redis_down_after"), &a.RedisDownAfter, Duration(5*time.Second))
	positive(c.at("overload_wait"), &a.OverloadWait, Duration(time.Minute))
	positive(c.at("overload_after"), &a.OverloadAfter, Duration(2*time.Minute))
	positive(c.at("resolve_after"), &a.ResolveAfter, Duration(30*time.Second))

	bots := map[Secret]string{}
	for _, name := range slices.Sorted(maps.Keys(a.Channels)) {
		channel, at := a.Channels[name], c.at("channels").at(name)
		at.name(name)
		channel.check(at)
		if other, taken := bots[channel.URL]; taken && channel.Type != Webhook {
			at.at("url").fail("is also that of %s, and the two would overrun the bot's rate; keep one channel", other)
		}
		bots[channel.URL] = name
	}
}

func (ch *Channel) check(c checker) {
	if c.at("type").require("choose from webhook, slack, feishu, dingtalk, wecom") {
		oneOf(c.at("type"), &ch.Type, "", Webhook, Slack, Feishu, DingTalk, WeCom)
	}
	if c.at("url").require("give the address of the bot or the receiver") {
		c.at("url").webURL(ch.URL.Reveal())
	}
	switch ch.Type {
	case Webhook:
		c.forbid("is not used: a webhook is signed with ADMIT_CALLBACK_SECRET; remove it", "secret")
		c.forbid("is for chat bots; remove it", "keyword")
	case Slack, WeCom:
		c.forbid("is not used: only feishu and dingtalk sign their messages; remove it", "secret")
	}
	if len(ch.Keyword) > maxKeyword {
		c.at("keyword").fail("is over %d bytes; shorten it", maxKeyword)
	}
	oneOf(c.at("severity"), &ch.Severity, Warning, Warning, Critical)
	checkAlertNames(c.at("only"), ch.Only)
}

func checkAlertNames(c checker, names []AlertName) {
	for i := range names {
		oneOf(c.index(i), &names[i], "", alertNames...)
	}
}
