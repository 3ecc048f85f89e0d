package config_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"admit/internal/config"
)

const repository = "../.."

var (
	yamlBlock     = regexp.MustCompile("(?ms)^ *```yaml\n(.*?)^ *```")
	configKey     = regexp.MustCompile(`(?m)^(rooms|limits|gate|alerts):`)
	reference     = regexp.MustCompile(`\$\{(\w+)\}`)
	commentedOut  = regexp.MustCompile(`(?m)^( *)# ( *(?:[a-z_]+:(?: |$)|- \{))`)
	notOurConfigs = regexp.MustCompile(`^(\..+|testdata|node_modules)$`)
)

type example struct{ file, text string }

// examples finds the configs that the project shows: YAML files with one of admit's sections, and the yaml blocks of its Markdown.
func examples(t *testing.T) map[string]example {
	found := map[string]example{"the starter with everything on": {"starter.yaml", commentedOut.ReplaceAllString(config.Starter, "$1$2")}}
	err := fs.WalkDir(os.DirFS(repository), ".", func(name string, entry fs.DirEntry, err error) error {
		kind, file := path.Ext(name), filepath.Join(repository, name)
		if err == nil && entry.IsDir() && notOurConfigs.MatchString(entry.Name()) {
			return fs.SkipDir
		} else if err != nil || kind != ".md" && kind != ".yaml" {
			return err
		}
		text, err := os.ReadFile(file)
		if kind == ".yaml" && configKey.Match(text) {
			found[name] = example{file, string(text)}
		}
		for _, at := range yamlBlock.FindAllSubmatchIndex(text, -1) {
			above := bytes.Count(text[:at[2]], []byte("\n")) // kept as blank lines, so that a mistake names the page's line
			found[fmt.Sprintf("%s:%d", name, above)] = example{file, strings.Repeat("\n", above) + string(text[at[2]:at[3]])}
		}
		return err
	})
	if err != nil || len(found) < 2 {
		t.Fatalf("found %d examples: %v", len(found), err)
	}
	return found
}

// standIn makes up a value of the right form for a variable that an example names.
func standIn(variable string) string {
	if strings.HasSuffix(variable, "URL") || strings.HasSuffix(variable, "WEBHOOK") {
		return "https://chat.example/hook"
	}
	return "whsec_" + base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%33.33s", variable))
}

func validator(t *testing.T) func(text string) error {
	decode := func(text []byte) any {
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("schema.json", decode([]byte(config.Schema))); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("schema.json")
	return func(text string) error {
		converted, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			return err
		}
		return schema.Validate(decode(converted))
	}
}

func TestEveryExampleIsValid(t *testing.T) {
	validate := validator(t)
	for name, example := range examples(t) {
		t.Run(name, func(t *testing.T) {
			for _, match := range reference.FindAllStringSubmatch(example.text, -1) {
				t.Setenv(match[1], standIn(match[1]))
			}
			cfg, err := config.Parse(example.file, []byte(example.text))
			if err != nil {
				t.Fatal(err)
			}
			if err := validate(example.text); err != nil {
				t.Errorf("the schema refuses it: %v", err)
			}
			// An override starts from a room's or a limit's JSON, which must therefore pass the checks unchanged.
			for _, room := range cfg.Rooms {
				if again, err := room.Patched([]byte("{}"), cfg.Limits); asJSON(t, again) != asJSON(t, room) {
					t.Errorf("%s became %s: %v", asJSON(t, room), asJSON(t, again), err)
				}
			}
			for _, limit := range cfg.Limits {
				if again, err := limit.Patched([]byte("{}")); asJSON(t, again) != asJSON(t, limit) {
					t.Errorf("%s became %s: %v", asJSON(t, limit), asJSON(t, again), err)
				}
			}
		})
	}
}

func TestTheSchemaCatchesSlips(t *testing.T) {
	validate := validator(t)
	for _, fixture := range []string{"key-misspelt", "rate-missing", "rate-no-period", "duration-no-unit", "number-fraction", "upstream-no-url"} {
		text, err := os.ReadFile("testdata/mistakes/" + fixture + ".yaml")
		if err != nil || validate(string(text)) == nil {
			t.Errorf("%s is not refused: %v", fixture, err)
		}
	}
}

func TestTheReferenceNamesEveryKey(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(repository, "docs/configuration.md"))
	type object struct{ Properties map[string]any }
	var schema struct {
		object
		Types map[string]object `json:"$defs"`
	}
	if err := errors.Join(err, json.Unmarshal([]byte(config.Schema), &schema)); err != nil {
		t.Fatal(err)
	}
	schema.Types["Config"] = schema.object
	for name, definition := range schema.Types {
		for key := range definition.Properties {
			if !regexp.MustCompile("[`.]" + key + "[`.]").Match(page) {
				t.Errorf("docs/configuration.md lacks the key %s of %s", key, name)
			}
		}
	}
}
