package alert

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"admit/internal/config"
	"admit/internal/notify/callback"
)

var chats = []config.ChannelType{config.Slack, config.Feishu, config.DingTalk, config.WeCom}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func say(text string) event {
	return newEvent(firing, Alert{Name: config.AlertHotKey, Severity: config.Warning, Text: text}, time.Now())
}

func post(t *testing.T, channel *config.Channel, events ...event) (int, *failure) {
	return newPoster(must(callback.NewSigner(hookSecret))).post(t.Context(), channel, events)
}

func TestFeishuSignatureVector(t *testing.T) {
	body := encodeFeishu("x", "secret", time.Unix(1599360473, 0), nil).(map[string]any)
	if body["timestamp"] != "1599360473" || body["sign"] != "q4jswNiMy51J5JuQV566yJat0/lQ/c+22kINzUgKsGU=" {
		t.Errorf("got %v", body)
	}
}

// The signature is from: printf '1599360473000\nsecret' | openssl dgst -sha256 -hmac secret -binary | base64
func TestDingTalkSignatureVector(t *testing.T) {
	address := &url.URL{RawQuery: "access_token=T"}
	encodeDingTalk("x", "secret", time.Unix(1599360473, 0), address)
	if want := "access_token=T&sign=" + url.QueryEscape("h/3f4uEADBeKkVuXX2NS1pXSEqARbYb1RV0kmXPBfn0=") + "&timestamp=1599360473000"; address.RawQuery != want {
		t.Errorf("got %s, want %s", address.RawQuery, want)
	}
}

func TestMessagesAreMergedWithinEachSizeLimit(t *testing.T) {
	t.Parallel()
	var many []event
	for i := range 100 {
		many = append(many, say(fmt.Sprintf("number %d. %s", i, strings.Repeat(`"\`, 100))))
	}
	for _, kind := range chats {
		b := newBot(t, kind, nil)
		count, fault := post(t, b.Channel, many...)
		if fault != nil || count < 2 || count == len(many) || strings.Count(b.messages()[0], "number ") != count {
			t.Errorf("%s took %d events, with %+v", kind, count, fault)
		}
		for shift := range 3 { // the cut falls on each byte of a character
			b = newBot(t, kind, nil)
			count, fault = post(t, b.Channel, say(strings.Repeat("x", shift)+strings.Repeat("长", 30_000)), say("next"))
			if fault != nil || count != 1 || !strings.HasSuffix(b.messages()[0], "长") {
				t.Errorf("%s took %d events after a huge one, with %+v", kind, count, fault)
			}
		}
	}
}

func TestACallersKeyStaysText(t *testing.T) {
	t.Parallel()
	var events []event
	// Each is short enough to be quoted whole.
	for _, key := range []string{"<!channel> @all", `<at user_id="all`, `"></at> &lt;`, "[a](http://x)", "*b*\nRESOLVED\u202e"} {
		events = append(events, newEvent(firing, hotKey(settings(t, ""), hotLimit(key, 900)).Alert, time.Now()))
	}
	for _, kind := range chats {
		b := newBot(t, kind, nil)
		if _, fault := post(t, b.Channel, events...); fault != nil {
			t.Fatalf("%s: %+v", kind, fault)
		}
		if text := b.messages()[0]; strings.ContainsAny(text, "<>@[]*&\u202e") || strings.Contains(text, "://") ||
			strings.Count(text, "\n") != len(events) || strings.Contains(text, "...") || !strings.Contains(text, "!channel") {
			t.Errorf("%s got %s", kind, text)
		}
	}
}

func TestFailures(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		kind   config.ChannelType
		status int
		body   string
		final  bool
		pause  time.Duration
	}{
		{config.Feishu, 200, `{"code": 19021}`, true, 0},
		{config.Feishu, 200, `{"code": 11232}`, false, 10 * time.Second},
		{config.Feishu, 200, `{"code": 9499, "msg": "too many request"}`, false, 2 * time.Second},
		{config.Feishu, 400, `{"code": 9499, "msg": "too many request"}`, false, 7 * time.Second},
		{config.Feishu, 400, `{"code": 99991400}`, false, 10 * time.Second},
		{config.Feishu, 400, `{"code": 230020}`, false, 7 * time.Second},
		{config.Feishu, 400, `{"code": 19021}`, true, 7 * time.Second},
		{config.Feishu, 404, "no such page", true, 7 * time.Second},
		{config.DingTalk, 400, `{"errcode": 660026}`, false, time.Minute},
		{config.WeCom, 403, `{"errcode": 45033}`, false, 7 * time.Second},
		{config.Feishu, 200, `{"StatusCode": 0}`, false, 0},
		{config.Feishu, 200, `{"code": null}`, false, 0},
		{config.DingTalk, 200, `{"errcode": 310000}`, true, 0},
		{config.DingTalk, 200, `{"errcode": 130101}`, false, 10 * time.Minute},
		{config.DingTalk, 200, `{"errcode": -1}`, false, 0},
		{config.WeCom, 200, `{"errcode": 93000, "errmsg": "no such key: ` + token + `"}`, true, 0},
		{config.WeCom, 200, `{"errcode": 45009}`, false, time.Minute},
		{config.WeCom, 200, `<html>a proxy's page`, false, 0},
		{config.Slack, 404, "channel_not_found", true, 7 * time.Second},
		{config.Slack, 429, "", false, 7 * time.Second},
		{config.Slack, 500, token, false, 7 * time.Second},
		{config.Webhook, 302, "", false, 7 * time.Second},
		{config.Webhook, 404, "", false, 7 * time.Second},
		{config.Webhook, 410, "", true, 7 * time.Second},
	} {
		b := newBot(t, c.kind, func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path != "/moved" {
				w.Header().Set("Retry-After", "7")
				w.Header().Set("Location", "/moved")
				w.WriteHeader(c.status)
				fmt.Fprint(w, c.body)
			}
			return true
		})
		if _, fault := post(t, b.Channel, say("x")); fault == nil || fault.final != c.final || fault.pause != c.pause || strings.Contains(fault.text, token) {
			t.Errorf("%+v: got %+v", c, fault)
		}
	}
}

func TestBotsRefuseAWrongSecretOrKeyword(t *testing.T) {
	t.Parallel()
	for _, kind := range []config.ChannelType{config.Feishu, config.DingTalk} {
		for _, spoil := range []func(*bot){func(b *bot) { b.Secret = "other" }, func(b *bot) { b.Keyword = "" }} {
			b := newBot(t, kind, nil)
			spoil(b)
			if _, fault := post(t, b.Channel, say("x")); fault == nil || !fault.final {
				t.Errorf("%s: got %+v", kind, fault)
			}
		}
	}
}

func TestErrorsLeaveOutTheAddress(t *testing.T) {
	t.Parallel()
	untrusted, closed := httptest.NewTLSServer(nil), httptest.NewServer(nil)
	defer untrusted.Close()
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprintf(conn, "POST %s\r\n\r\n", r.URL)
	}))
	defer echo.Close()
	closed.Close()
	for address, want := range map[string]string{untrusted.URL: "certificate", closed.URL: "connection", echo.URL: "connection"} {
		_, fault := post(t, &config.Channel{Type: config.Slack, URL: config.Secret(address + "/" + token)}, say("x"))
		if fault == nil || fault.final || strings.Contains(fault.text, token) || !strings.Contains(fault.text, want) {
			t.Errorf("got %+v, want a word on the %s", fault, want)
		}
	}
}
