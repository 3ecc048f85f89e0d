package config_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"admit/internal/config"
)

func parse(t *testing.T, text string) *config.Config {
	t.Helper()
	cfg, err := config.Parse("admit.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func asJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Each fixture lists what it should yield, in comments of the form `# want: <line>: <message>`.
func TestMistakes(t *testing.T) {
	paths, _ := filepath.Glob("testdata/mistakes/*.yaml")
	if len(paths) == 0 {
		t.Fatal("no fixtures")
	}
	wanted := regexp.MustCompile(`(?m)# want: (.*)$`)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, _ := os.ReadFile(path)
			var want []string
			for _, match := range wanted.FindAllStringSubmatch(string(text), -1) {
				want = append(want, path+":"+match[1])
			}
			_, err := config.Load(path)
			if diff := cmp.Diff(want, strings.Split(fmt.Sprint(err), "\n")); diff != "" {
				t.Errorf("(-want +got)\n%s", diff)
			}
		})
	}
}

func TestRoomDefaults(t *testing.T) {
	const common = `{"rate":"1/s","burst":1,"max_waiting":1000000,"max_wait":"1d","expire_after":"7d","keep":"1h",`
	const turns = `"absent_after":"1m","claim_within":"30s","hold":"15m"`
	const fairness = `,"places_per_address":10,"networks_per_visit":3}`
	for settings, want := range map[string]string{
		"public: false":   `"session":"5m","max_visit":"2h",` + turns + fairness,
		"session: 3h":     `"session":"3h","max_visit":"3h",` + turns + fairness,
		"max_visit: 1m":   `"session":"1m","max_visit":"1m",` + turns + fairness,
		"stock: 0":        `"session":"5m","max_visit":"2h",` + turns + `,"stock":0` + fairness,
		"lanes: {vip: 3}": `"lanes":{"default":1,"vip":3},"session":"5m","max_visit":"2h",` + turns + fairness,
		"upstream: {url: 'HTTP://Shop.example/Base'}": `"upstream":{"url":"http://shop.example/Base","timeout":"30s","attempts":5,` +
			`"max_result":"1MiB"},"max_bytes":"1GiB","keep_failed":"7d"}`,
	} {
		if got := asJSON(t, parse(t, "rooms: {r: {rate: 1/s, "+settings+"}}").Rooms["r"]); got != common+want {
			t.Errorf("%s:\n got %s\nwant %s", settings, got, common+want)
		}
	}
}

func TestAFileAsPeopleTypeItEqualsTheCleanOne(t *testing.T) {
	const clean = `rooms:
  sale:
    rate: 20/s
    fair: subject
    session: 5m
    public: true
    max_active: 1000
    message: Back at 10
    opens_at: 2027-03-05T10:00:00+08:00
trusted_proxies: [10.0.0.1/32]
allowed_origins: [https://shop.example]
`
	want := asJSON(t, parse(t, clean))
	for _, edit := range [][2]string{
		{"rooms:", "\ufeffrooms:"},
		{"rooms:", "# a title\n---\nROOMS :"},
		{"\n", "\r\n"},
		{"\n", "\r"},
		{"\n", "  \n\n"},
		{"\n", " # why\n"},
		{" ", "\u00a0"},
		{"+08:00", "+0800"},
		{"20/s", "20 / S"},
		{"20/s", "'20 per second'"},
		{"20/s", "20.0/1sec"},
		{"fair: subject", "Fair: Subject"},
		{"5m", "5 min"},
		{"5m", "5\u00a0Minutes"},
		{"5m", "4m 60s"},
		{"true", "Yes"},
		{"1000", "1_000"},
		{"1000", `"1000"`},
		{"1000", "01000"},
		{"Back at 10", "|\n      Back at 10"},
		{"T10:00:00+", " 10:00 +"},
		{"[10.0.0.1/32]", "10.0.0.1"},
		{"10.0.0.1/32", "'::ffff:10.0.0.1'"},
		{"https://shop.example", "HTTPS://Shop.example:443/"},
		{"    rate: 20/s", "    <<: [{rate: 20/s, session: 1h}, {rate: 1/s}]"},
	} {
		cfg, err := config.Parse("admit.yaml", []byte(strings.ReplaceAll(clean, edit[0], edit[1])))
		if got := asJSON(t, cfg); err != nil || got != want {
			t.Errorf("with %q: %v\n got %s\nwant %s", edit[1], err, got, want)
		}
	}
}

func TestAnchorsShareSettingsButNotValues(t *testing.T) {
	rooms := parse(t, `
rooms:
  a: &a {rate: 1/s, burst: 2, lanes: {vip: 2}}
  b: &b {<<: *a, rate: 2/s}
  c: {burst: 3, <<: *b}
  d: *a
`).Rooms
	rooms["a"].Lanes["vip"] = 9
	if got := fmt.Sprint(rooms["c"].Rate, rooms["c"].Burst, rooms["d"].Lanes["vip"]); got != "2/s 3 2" {
		t.Errorf("got %s, want 2/s 3 2", got)
	}
}

func TestUnreasonableFilesAreRefused(t *testing.T) {
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	for _, tc := range []struct{ text, want string }{
		{strings.Repeat("#", 1<<20+1), "over 1MiB"},
		{"rooms: " + strings.Repeat("[", 50_000), "nested over 32 deep"},
		{strings.Repeat("- ", 50_000), "nested over 32 deep"},
		{strings.Repeat("k: 1\n", 30_001), "over 30000 keys"},
		{strings.Repeat("k", 513) + ": 1", "over 512 bytes long"},
		{"# nothing\n", "the file is empty"},
		{laughs, "counting each use of an alias"},
		{"\xff\xfer\x00o\x00", "save it as UTF-8"},
		{"rooms: {r: {rate: 1/s, message: " + strings.Repeat("x", 1001) + "}}", `x...", which is over 1000 characters`},
	} {
		if _, err := config.Parse("admit.yaml", []byte(tc.text)); !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("%.20q: got %.200v, want %q", tc.text, err, tc.want)
		}
	}
}

func TestLoadNamesAMissingFile(t *testing.T) {
	if _, err := config.Load("no-such.yaml"); !errors.Is(err, os.ErrNotExist) || !strings.Contains(err.Error(), "no-such.yaml") {
		t.Error(err)
	}
}

func TestPatched(t *testing.T) {
	room := parse(t, "rooms: {r: {rate: 1/s, burst: 4, lanes: {vip: 2, staff: 5}, upstream: {url: 'http://a', attempts: 2}}}").Rooms["r"]
	before := asJSON(t, room)
	for patch, want := range map[string]string{
		`{"Rate": "5 / M"}`:               `"rate":"5/m","burst":4,`,
		`{"burst": null}`:                 `"burst":1,`,
		`{"max_waiting": 50000000}`:       `"max_waiting":50000000,`,
		`{"lanes": {"vip": null}}`:        `"lanes":{"default":1,"staff":5}`,
		`{"upstream": {"timeout": "1s"}}`: `{"url":"http://a","timeout":"1s","attempts":2,`,
		`{"message": "a: \"b\" 😀"}`:       `"message":"a: \"b\" 😀"`,
		`{"rate": 5}`:                     `rate is "5", which has no period`,
		`{"rate": null}`:                  `rate is missing`,
		`{"max_activ": null}`:             `did you mean max_active?`,
		`{"upstream": null}`:              `upstream decides whether the room holds jobs or visitors`,
		`null`:                            `not a JSON object`,
		`[]`:                              `not a JSON object`,
	} {
		next, err := room.Patched([]byte(patch), nil)
		if got := fmt.Sprint(asJSON(t, next), err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", patch, got, want)
		}
	}
	if asJSON(t, room) != before {
		t.Error("the original changed")
	}
}

func TestALimitsRulesArePatchedByName(t *testing.T) {
	limit := parse(t, "limits: {l: {rules: [{key: ip, rate: 5/m, burst: 2}, {rate: 9/s}]}}").Limits["l"]
	for patch, want := range map[string]string{
		`{"rules": {"ip": {"rate": "7/m"}}}`:  `[{"key":"ip","rate":"7/m","burst":2,"algorithm":"token_bucket"},{"rate":"9/s",`,
		`{"rules": {"ip": {"burst": null}}}`:  `[{"key":"ip","rate":"5/m","algorithm"`,
		`{"rules": {"ip": null}}`:             `[{"rate":"9/s",`,
		`{"rules": [{"quota": "10/day"}]}`:    `[{"quota":"10/day"}]`,
		`{"rules": {"globl": {"burst": 1}}}`:  `did you mean global?`,
		`{"rules": {"global": {"rate": 12}}}`: `rules[1].rate is "12", which has no period`,
	} {
		next, err := limit.Patched([]byte(patch))
		if got := fmt.Sprint(asJSON(t, next), err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", patch, got, want)
		}
	}
}

func TestALimitsOverridesArePatchedByCaller(t *testing.T) {
	limit := parse(t, `limits: {l: {rules: [{key: user, rate: 5/m}, {key: api_key, rate: 5/m}],
  overrides: {user: {Bob: {exempt: true}}, api_key: {sk-live-1: {block: true}}}}}`).Limits["l"]
	next, err := limit.Patched([]byte(`{"overrides": {"user": {"bob": {"block": true}}, "api_key": {"sk-live-1": null}}}`))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := asJSON(t, next.Overrides), `{"user":{"Bob":{"exempt":true},"bob":{"block":true}}}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if text := asJSON(t, limit); strings.Contains(text, "sk-live") {
		t.Errorf("a credential is kept in %s", text)
	}
}

func TestASecretIsExpandedAndNeverShown(t *testing.T) {
	t.Setenv("BOT_TOKEN", "hunter2\n")
	var secret config.Secret
	if err := secret.UnmarshalText([]byte("https://chat.example/${BOT_TOKEN}")); err != nil || secret.Reveal() != "https://chat.example/hunter2" {
		t.Fatalf("got %q, %v", secret.Reveal(), err)
	}
	holder := struct{ URL config.Secret }{secret}
	var shown strings.Builder
	fmt.Fprintf(&shown, "%v %+v %#v %s %q %s", holder, holder, holder, secret, secret, asJSON(t, holder))
	slog.New(slog.NewTextHandler(&shown, nil)).Info("text", "secret", secret, "holder", holder)
	slog.New(slog.NewJSONHandler(&shown, nil)).Info("json", "secret", secret, "holder", holder)
	if strings.Contains(shown.String(), "hunter2") {
		t.Errorf("shown in %s", &shown)
	}
	for text, want := range map[string]string{"${NO_SUCH_VARIABLE}": "NO_SUCH_VARIABLE", "${BOT_TOKEN": "broken reference"} {
		if err := secret.UnmarshalText([]byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	paths, _ := filepath.Glob("testdata/mistakes/*.yaml")
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		cfg, err := config.Parse("admit.yaml", text)
		if mistakes, _ := errors.AsType[config.Mistakes](err); (cfg == nil) != (len(mistakes) > 0) {
			t.Fatalf("got %v and %v", cfg, err)
		}
	})
}

func TestAnAddressIsUnblockedInAnySpelling(t *testing.T) {
	for blocked, unblocked := range map[string]string{
		"2001:db8::1": "2001:DB8::/64", "192.0.2.7/32": " 192.0.2.7", "::ffff:192.0.2.7": "192.0.2.7", "192.0.2.9/24": "192.0.2.0/24",
	} {
		cfg := parse(t, `limits: {l: {rules: [{key: ip, rate: 1/s}], overrides: {ip: {"`+blocked+`": {block: true}}}}}`)
		next, err := cfg.Limits["l"].Patched([]byte(`{"overrides": {"ip": {"` + unblocked + `": null}}}`))
		if err != nil || len(next.Overrides) > 0 {
			t.Errorf("%s, then %s: got %+v, %v", blocked, unblocked, next, err)
		}
	}
}
