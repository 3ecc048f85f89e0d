package alert

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"admit/internal/config"
	"admit/internal/store/storetest"
)

const (
	hookSecret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	botSecret  = "SEC-of-the-bot"
	// token is the part of each address that must never be shown.
	token = "t0ken-in-the-address"
)

// bot is a loopback server that holds messages to the rules of one service, and keeps those that pass.
type bot struct {
	*config.Channel
	mu       sync.Mutex
	received []string
	times    []time.Time
	// before may answer in the bot's place.
	before func(http.ResponseWriter, *http.Request) bool
}

func newBot(t *testing.T, kind config.ChannelType, before func(http.ResponseWriter, *http.Request) bool) *bot {
	b := &bot{Channel: &config.Channel{Type: kind}, before: before}
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	b.URL = config.Secret(server.URL + "/hook/" + token + "?key=" + token)
	if kind == config.Feishu || kind == config.DingTalk {
		b.Secret, b.Keyword = botSecret, "商店"
	}
	return b
}

func (b *bot) messages() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.received)
}

// await waits for a message that has the given text, and returns all that have come.
func (b *bot) await(t *testing.T, text string) string {
	t.Helper()
	all := func() string { return strings.Join(b.messages(), "\n") }
	storetest.Await(t, fmt.Sprintf("%s to get %q", b.Type, text), func() bool { return strings.Contains(all(), text) })
	return all()
}

func mac(key, message string) string {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(message))
	return base64.StdEncoding.EncodeToString(h.Sum(nil))
}

func (b *bot) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.before != nil && b.before(w, r) {
		return
	}
	body, _ := io.ReadAll(r.Body)
	if r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json" || r.URL.Query().Get("key") != token || !utf8.Valid(body) {
		http.Error(w, "invalid_payload", http.StatusBadRequest)
		return
	}
	b.times = append(b.times, time.Now())
	if text, ok := map[config.ChannelType]func(http.ResponseWriter, *http.Request, []byte) (string, bool){
		config.Webhook: b.webhook, config.Slack: b.slack, config.Feishu: b.feishu, config.DingTalk: b.dingTalk, config.WeCom: b.weCom,
	}[b.Type](w, r, body); ok {
		b.received = append(b.received, text)
	}
}

// over says that this message is one more than count within the span.
func (b *bot) over(count int, span time.Duration) bool {
	return len(b.times) > count && time.Since(b.times[len(b.times)-1-count]) < span
}

// answer replies with the code of the first rule that is broken, or 0.
func answer(w http.ResponseWriter, field string, broken map[int]bool) bool {
	for code, is := range broken {
		if is {
			fmt.Fprintf(w, `{%q: %d}`, field, code)
			return false
		}
	}
	fmt.Fprintf(w, `{%q: 0}`, field)
	return true
}

func (b *bot) webhook(w http.ResponseWriter, r *http.Request, body []byte) (string, bool) {
	err := must(standardwebhooks.NewWebhook(hookSecret)).Verify(body, r.Header)
	if err != nil {
		w.WriteHeader(http.StatusUnauthorized)
	}
	return string(body), err == nil
}

func (b *bot) slack(w http.ResponseWriter, _ *http.Request, body []byte) (string, bool) {
	var m struct {
		Text   string
		Mrkdwn *bool
	}
	switch {
	case json.Unmarshal(body, &m) != nil || m.Text == "" || m.Mrkdwn == nil || *m.Mrkdwn:
		http.Error(w, "invalid_payload", http.StatusBadRequest)
	case b.over(1, time.Second):
		w.Header().Set("Retry-After", "30")
		w.WriteHeader(http.StatusTooManyRequests)
	default:
		fmt.Fprint(w, "ok")
		return m.Text, true
	}
	return "", false
}

func (b *bot) feishu(w http.ResponseWriter, _ *http.Request, body []byte) (string, bool) {
	var m struct {
		Type            string `json:"msg_type"`
		Timestamp, Sign string
		Content         struct{ Text string }
	}
	err := json.Unmarshal(body, &m)
	seconds, _ := strconv.ParseInt(m.Timestamp, 10, 64)
	return m.Content.Text, answer(w, "code", map[int]bool{
		9499:  err != nil || m.Type != "text" || len(body) > 20_000,
		19021: m.Sign != mac(m.Timestamp+"\n"+botSecret, "") || time.Since(time.Unix(seconds, 0)).Abs() > time.Hour,
		19024: !strings.Contains(m.Content.Text, "商店"),
		11232: b.over(5, time.Second) || b.over(100, time.Minute),
	})
}

type textMessage struct {
	Msgtype string
	Text    struct{ Content string }
}

func (b *bot) dingTalk(w http.ResponseWriter, r *http.Request, body []byte) (string, bool) {
	var m textMessage
	err, timestamp := json.Unmarshal(body, &m), r.URL.Query().Get("timestamp")
	millis, _ := strconv.ParseInt(timestamp, 10, 64)
	return m.Text.Content, answer(w, "errcode", map[int]bool{
		40035: err != nil || m.Msgtype != "text" || len(body) > 20_000,
		310000: r.URL.Query().Get("sign") != mac(botSecret, timestamp+"\n"+botSecret) ||
			time.Since(time.UnixMilli(millis)).Abs() > time.Hour || !strings.Contains(m.Text.Content, "商店"),
		130101: b.over(1, time.Minute/20), // stricter than the bot, so that a short test can break it
	})
}

func (b *bot) weCom(w http.ResponseWriter, _ *http.Request, body []byte) (string, bool) {
	var m textMessage
	err := json.Unmarshal(body, &m)
	return m.Text.Content, answer(w, "errcode", map[int]bool{
		40008: err != nil || m.Msgtype != "text", 40058: len(m.Text.Content) > 2048, 45009: b.over(1, time.Minute/20),
	})
}
