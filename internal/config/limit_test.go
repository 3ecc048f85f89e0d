package config

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"
	"time"
)

func parseLimit(t *testing.T, text string) *Limit {
	t.Helper()
	cfg, err := Parse("test.yaml", []byte(`{"limits": {"api": `+text+`}}`))
	if err != nil {
		t.Fatal(err)
	}
	return cfg.Limits["api"]
}

const everySetting = `{on_outage: Allow, rules: [` +
	`{key: user, rate: 20/h, burst: 5, tiers: {vip: {rate: 40/h}}}, {key: user, quota: 100 per Day, timezone: Asia/Shanghai}, ` +
	`{key: ip, rate: 5/m, algorithm: sliding log, optional: true}, {name: trial, key: route, rate: 0.5/s, shadow: true}, {rate: 9/s}], ` +
	`overrides: {ip: {10.0.0.0/8: {exempt: true}, 192.0.2.1: {rate: 50/m}}, user: {"007": {block: true}, b: {tier: vip, rules: {user-day: {quota: 5/d}}}}}}`

func TestLimitReadsBackWhatItWrites(t *testing.T) {
	t.Parallel()
	limit := parseLimit(t, everySetting)
	text, err := json.Marshal(limit)
	var plain Limit
	if err != nil || json.Unmarshal(text, &plain) != nil || !reflect.DeepEqual(&plain, limit) || !reflect.DeepEqual(parseLimit(t, string(text)), limit) {
		t.Fatalf("%s does not read back: %v", text, err)
	}
}

func TestLimitDefaults(t *testing.T) {
	t.Parallel()
	limit := parseLimit(t, everySetting)
	var names []string
	for i := range limit.Rules {
		names = append(names, limit.RuleName(i))
	}
	if !slices.Equal(names, []string{"user-1h", "user-day", "ip", "trial", "global"}) || !slices.Equal(limit.RequiredKeys(), []string{"user"}) {
		t.Errorf("names %v, required keys %v", names, limit.RequiredKeys())
	}
	for text, want := range map[string]Outage{everySetting: OutageAllow, "{rules: {rate: 1/s}}": OutageLocal, "{rules: {quota: 1/day}}": OutageDeny} {
		if got := parseLimit(t, text).Outage(); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestScaledChangesRatesAlone(t *testing.T) {
	t.Parallel()
	limit := parseLimit(t, everySetting)
	half := limit.Scaled(0.5)
	if !reflect.DeepEqual(limit, parseLimit(t, everySetting)) || !reflect.DeepEqual(half.Scaled(2), limit) {
		t.Error("scaling changed the original, or lost something")
	}
	got := []Allowance{half.Rules[0].Allowance, half.Rules[0].Tiers["vip"], half.Rules[1].Allowance, half.Overrides["ip"]["192.0.2.1"].Allowance}
	want := []Allowance{{Rate: Rate{10, time.Hour}, Burst: 5}, {Rate: Rate{20, time.Hour}}, {Quota: Quota{100, Daily}}, {Rate: Rate{25, time.Minute}}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
