package alert

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/url"
	"strconv"
	"strings"
	"time"

	"admit/internal/config"
)

// protocol is what a type of channel asks of its senders.
type protocol struct {
	// interval is the least time between two messages.
	interval time.Duration
	// size is the most bytes of text in one.
	size int
	// encode returns a message's body, and signs it or the address.
	encode func(text, secret string, now time.Time, address *url.URL) any
	// codeField names the code in a reply, where HTTP 200 alone does not mean success.
	codeField string
	// final explains the codes that no retry will mend, and throttled gives the pause that a code calls for.
	// Any other code is tried again too.
	final     map[int]string
	throttled map[int]time.Duration
}

// Intervals keep a margin under each bot's rate, and sizes one for JSON's escapes where the limit is on the body.
var protocols = map[config.ChannelType]*protocol{
	config.Webhook: {interval: time.Millisecond},
	config.Slack:   {interval: 1100 * time.Millisecond, size: 4000, encode: encodeSlack},
	config.Feishu: {
		interval: 700 * time.Millisecond, size: 8000, encode: encodeFeishu, codeField: "code",
		final: map[int]string{
			19001: "the address is wrong", 19007: "the bot is stopped", 19021: "the secret or this machine's clock is wrong",
			19022: "this address is not on the bot's list", 19024: "the bot wants a keyword",
		},
		// 9499 also stands for a bad body, which encodeFeishu does not make.
		throttled: map[int]time.Duration{9499: 2 * time.Second, 11232: 10 * time.Second, 99991400: 10 * time.Second},
	},
	config.DingTalk: {
		interval: 3500 * time.Millisecond, size: 8000, encode: encodeDingTalk, codeField: "errcode",
		final: map[int]string{
			310000: "the keyword, the secret or this address is wrong", 400102: "the bot is stopped",
			300001: "the token is wrong", 300005: "the token is wrong", 400101: "the token is wrong",
		},
		throttled: map[int]time.Duration{130101: 10 * time.Minute, 410100: 10 * time.Minute, 660026: time.Minute},
	},
	config.WeCom: {
		interval: 3500 * time.Millisecond, size: 2048, encode: encodeDingTalk, codeField: "errcode",
		final:     map[int]string{40058: "the text is too long", 93000: "the address is wrong"},
		throttled: map[int]time.Duration{45009: time.Minute},
	},
}

// escapeMarkup swaps what a chat would read as a mention, a link or markup for characters that only look alike.
var escapeMarkup = strings.NewReplacer(
	"<", "＜", ">", "＞", "@", "＠", "&", "＆", "[", "［", "]", "］", "*", "＊", "~", "～", "`", "｀", "://", "：//",
)

// merge returns one text for as many of the events as fit in size bytes, which is at least one.
func merge(keyword string, events []event, size int) (text string, count int) {
	text = strings.TrimSpace(keyword + " admit")
	for _, e := range events {
		longer := text + "\n" + escapeMarkup.Replace(e.line())
		if len(longer) > size {
			if count > 0 {
				break
			}
			longer = strings.ToValidUTF8(longer[:size], "")
		}
		text, count = longer, count+1
	}
	return text, count
}

func encodeSlack(text, _ string, _ time.Time, _ *url.URL) any {
	return map[string]any{"text": text, "mrkdwn": false, "unfurl_links": false}
}

// Feishu signs an empty message, with the time and the secret as the key.
func encodeFeishu(text, secret string, now time.Time, _ *url.URL) any {
	body := map[string]any{"msg_type": "text", "content": map[string]string{"text": text}}
	if secret != "" {
		timestamp := strconv.FormatInt(now.Unix(), 10)
		body["timestamp"], body["sign"] = timestamp, sign(timestamp+"\n"+secret, "")
	}
	return body
}

// WeCom takes DingTalk's body, and has no secret.
func encodeDingTalk(text, secret string, now time.Time, address *url.URL) any {
	if secret != "" {
		timestamp, query := strconv.FormatInt(now.UnixMilli(), 10), address.Query()
		query.Set("timestamp", timestamp)
		query.Set("sign", sign(secret, timestamp+"\n"+secret))
		address.RawQuery = query.Encode()
	}
	return map[string]any{"msgtype": "text", "text": map[string]string{"content": text}}
}

func sign(key, message string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(message))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
