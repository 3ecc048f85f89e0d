package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"

	"admit/internal/admin"
	"admit/internal/config"
)

// subject is a room or a limit, as a command names it.
type subject struct {
	remote
	Name  string `arg:"" help:"The room, or with --limit the limit."`
	Limit bool   `help:"The name is a limit's."`
}

// change makes a call whose reply is the room or the limit, and shows it.
func (s *subject) change(ctx context.Context, method, suffix string, body any) error {
	if s.Limit {
		return ask(ctx, &s.remote, method, limitPath(s.Name)+suffix, body, showLimit)
	}
	return ask(ctx, &s.remote, method, roomPath(s.Name)+suffix, body, showRoom)
}

type setCommand struct {
	subject
	Settings []string `arg:"" help:"Such as rate=100/s, stock=500, upstream.timeout=5s or rules.ip.rate=10/m. An empty value means the default."`
}

func (c *setCommand) Run(ctx context.Context) error {
	patch, err := patchOf(c.Settings)
	if err != nil {
		return err
	}
	return c.change(ctx, http.MethodPatch, "", patch)
}

type paceCommand struct {
	inRoom
	Subject  string   `arg:"" help:"The subject."`
	Settings []string `arg:"" optional:"" help:"Any of rate=10/s, burst=5 and max_active=2."`
	Revert   bool     `help:"Give the subject's pace back to the file."`
}

func (c *paceCommand) Run(ctx context.Context) error {
	room := subject{remote: c.remote, Name: c.Room}
	pace, err := patchOf(c.Settings)
	switch {
	case err != nil:
		return err
	case c.Revert == (len(pace) > 0):
		return errors.New("give either settings, such as rate=10/s, or --revert")
	case c.Revert:
		return (&revertCommand{room, []string{"per_subject.overrides." + c.Subject}}).Run(ctx)
	}
	return room.change(ctx, http.MethodPatch, "", map[string]any{"per_subject": map[string]any{"overrides": map[string]any{c.Subject: pace}}})
}

type revertCommand struct {
	subject
	Settings []string `arg:"" optional:"" help:"The settings to give back; all by default."`
}

func (c *revertCommand) Run(ctx context.Context) error {
	return c.change(ctx, http.MethodDelete, "/overrides?"+url.Values{"setting": c.Settings}.Encode(), nil)
}

// structured are the settings whose value may be a list or a mapping in YAML.
var structured = []string{
	"rules", "lanes", "adaptive", "presale", "challenge", "blocked", "per_subject",
	"upstream", "upstream.headers", "upstream.retry_on", "upstream.fail_on",
}

// patchOf turns words such as upstream.timeout=5s into a merge patch. Values go as text, which the server reads as it reads the file.
func patchOf(settings []string) (map[string]any, error) {
	patch := map[string]any{}
	for _, setting := range settings {
		path, text, ok := strings.Cut(setting, "=")
		if !ok || path == "" {
			return nil, fmt.Errorf("%q is not a setting and a value; write it like rate=100/s, in quotes if it has spaces", setting)
		}
		var value any = text
		if text == "" {
			value = nil
		} else if strings.ContainsAny(text[:1], "[{") && slices.Contains(structured, path) {
			if err := yaml.Unmarshal([]byte(text), &value); err != nil {
				return nil, fmt.Errorf("the value of %s is not valid YAML: %s", path, yaml.FormatError(err, false, false))
			}
		}
		keys, at := strings.Split(path, "."), patch
		for len(keys) > 1 && at != nil {
			if _, there := at[keys[0]]; !there {
				at[keys[0]] = map[string]any{}
			}
			at, _ = at[keys[0]].(map[string]any)
			keys = keys[1:]
		}
		if _, twice := at[keys[0]]; twice || at == nil {
			return nil, fmt.Errorf("%s is given twice; keep one", path)
		}
		at[keys[0]] = value
	}
	return patch, nil
}

// printSettings prints a room's or a limit's settings, and beside each overridden one what the file has.
func printSettings[T config.Room | config.Limit](settings *T, layers admin.Layers) {
	var values map[string]json.RawMessage
	text, _ := json.Marshal(settings) // it has just been read as JSON
	_ = json.Unmarshal(text, &values)
	for key, override := range layers.Overridden {
		values[key] = override.Now
	}
	show := func(value json.RawMessage) string {
		text := "none" // which a null leaves alone
		if json.Unmarshal(value, &text) != nil {
			return string(value)
		}
		return text
	}
	fmt.Println()
	printTable(slices.Sorted(maps.Keys(values)), "", "SETTING VALUE", func(key string) []any {
		if override, ok := layers.Overridden[key]; ok {
			return []any{key, fmt.Sprintf("%s  (overridden; the file has %s)", show(values[key]), show(override.File))}
		}
		return []any{key, show(values[key])}
	})
	if a := layers.Adapted; a != nil {
		fmt.Printf("\nadmit has lowered the rate to %.3g%% of what is set: %s\n", 100*a.Factor, cell(a.Reason))
	}
}

func overridden(layers admin.Layers) string {
	return strings.Join(slices.Sorted(maps.Keys(layers.Overridden)), ",")
}
