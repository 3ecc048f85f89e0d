package config

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestShare(t *testing.T) {
	for text, want := range map[string]Share{"20%": 0.2, " 7 % ": 0.07, "0.2": 0.2, "0.5%": 0.005, "100%": 1, "20": -1, "1": -1, "101%": -1, "-5%": -1, "2,5%": -1} {
		var got, again Share
		if err := got.UnmarshalText([]byte(text)); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
		if err := again.UnmarshalText([]byte(got.String())); err != nil || again != got {
			t.Errorf("%v came back as %v, %v", got, again, err)
		}
	}
}

func TestChannelsKeepTheirSecrets(t *testing.T) {
	t.Setenv("BOT", "https://bot.example/hook/s3cret")
	cfg, err := Parse("admit.yaml", []byte(`alerts: {channels: {ops: {type: DingTalk, url: "${BOT}", secret: s3cret, only: Scale-Out}}}`))
	if err != nil {
		t.Fatal(err)
	}
	ops := cfg.Alerts.Channels["ops"]
	if ops.Type != DingTalk || ops.Only[0] != AlertScaleOut || ops.URL.Reveal() != "https://bot.example/hook/s3cret" || strings.Contains(fmt.Sprintf("%+v", *ops), "s3cret") {
		t.Errorf("got %+v", *ops)
	}
}

func TestALiveChangeMayGoUnderTheAdaptiveMinimum(t *testing.T) {
	cfg, err := Parse("admit.yaml", []byte(`
rooms: {sale: {rate: 50/s, adaptive: {min: 5/s, latency: 300ms, errors: 7%}}}
limits: {api: {rules: [{rate: 9/s}], adaptive: {min: 1/s, query: up, target: 0.8}}}
prometheus: {url: "http://127.0.0.1:9090"}`))
	if err != nil {
		t.Fatal(err)
	}
	if room, err := cfg.Rooms["sale"].Patched([]byte(`{"rate": "1/s"}`), nil); err != nil || *room.Adaptive != *cfg.Rooms["sale"].Adaptive {
		t.Errorf("got %+v, %v", room, err)
	}
	if limit, err := cfg.Limits["api"].Patched([]byte(`{}`)); err != nil || !reflect.DeepEqual(limit, cfg.Limits["api"]) {
		t.Errorf("got %+v, %v", limit, err)
	}
}
