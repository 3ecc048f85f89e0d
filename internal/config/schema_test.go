package config

import (
	"encoding"
	"encoding/json"
	"flag"
	"net/netip"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/invopop/jsonschema"
)

var update = flag.Bool("update", false, "write schema.json afresh")

func choice[T any](values ...T) *jsonschema.Schema {
	schema := &jsonschema.Schema{}
	for _, value := range values {
		schema.Enum = append(schema.Enum, value)
	}
	return schema
}

// textSchema describes a type that is written as one value. Its patterns accept every form that admit writes or documents.
func textSchema(t reflect.Type) *jsonschema.Schema {
	text := func(pattern string, examples ...any) *jsonschema.Schema {
		return &jsonschema.Schema{Type: "string", Pattern: pattern, Examples: examples}
	}
	switch t {
	case reflect.TypeFor[Rate]():
		return text(`^[0-9.]+ *(/|per) *[0-9A-Za-z]`, "20/s", "300/m", "10/30s")
	case reflect.TypeFor[Duration]():
		return text(`^([0-9.]+ *[A-Za-z]+ *)+$`, "30s", "5m", "7d")
	case reflect.TypeFor[Retention]():
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Const: false}, text(`^(off|([0-9.]+ *[A-Za-z]+ *)+)$`, "7d", "off")}}
	case reflect.TypeFor[Size]():
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "integer"}, text(`^[0-9.]+ *[A-Za-z]*$`, "64KiB", "1GB")}}
	case reflect.TypeFor[netip.Prefix]():
		return text("", "192.0.2.7", "10.0.0.0/8")
	case reflect.TypeFor[time.Time]():
		return text("", "2027-03-05T10:00:00+08:00")
	case reflect.TypeFor[Outage]():
		return choice(OutageLocal, OutageAllow, OutageDeny)
	case reflect.TypeFor[Share]():
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "number"}, text(`^[0-9.]+ *%?$`, "20%")}}
	case reflect.TypeFor[AlertName]():
		return choice(alertNames...)
	case reflect.TypeFor[Severity]():
		return choice(Warning, Critical)
	case reflect.TypeFor[ChannelType]():
		return choice(Webhook, Slack, Feishu, DingTalk, WeCom)
	case reflect.TypeFor[ChallengeType]():
		return choice(challengeTypes...)
	case reflect.TypeFor[Names]():
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{text(""), {Type: "array", Items: text("")}}}
	case reflect.TypeFor[Algorithm]():
		return choice(TokenBucket, LeakyBucket, FixedWindow, SlidingWindow, SlidingLog)
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return text("")
	}
	return nil
}

func generateSchema(t *testing.T) string {
	reflector := jsonschema.Reflector{Anonymous: true, ExpandedStruct: true, Mapper: textSchema}
	if err := reflector.AddGoComments("admit/internal/config", "."); err != nil {
		t.Fatal(err)
	}
	// A comment names Go fields, where a reader of the file needs their keys.
	word := regexp.MustCompile(`\b[A-Z]\w+`)
	reflector.LookupComment = func(owner reflect.Type, field string) string {
		comment := reflector.CommentMap[strings.TrimSuffix(owner.PkgPath()+"."+owner.Name()+"."+field, ".")]
		return word.ReplaceAllStringFunc(strings.Join(strings.Fields(comment), " "), func(name string) string {
			if owner.Kind() == reflect.Struct && field != "" {
				if sibling, ok := owner.FieldByName(name); ok && !sibling.Anonymous {
					name, _, _ = strings.Cut(sibling.Tag.Get("json"), ",")
				}
			}
			return name
		})
	}
	schema := reflector.Reflect(&Config{})
	schema.Title = "admit's config"
	text, err := json.MarshalIndent(schema, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	return string(text) + "\n"
}

func TestSchemaFollowsTheTypes(t *testing.T) {
	switch want := generateSchema(t); {
	case *update:
		if err := os.WriteFile("schema.json", []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	case Schema != want:
		t.Error("schema.json is behind the types or their comments; run go generate ./internal/config")
	}
}
