package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"admit/internal/admin"
	"admit/internal/bucket"
)

type limitsCommand struct {
	remote
	Limit string `arg:"" optional:"" help:"The limit to show, with its settings and its heaviest callers."`
}

func (c *limitsCommand) Run(ctx context.Context) error {
	if c.Limit != "" {
		return ask(ctx, &c.remote, http.MethodGet, limitPath(c.Limit), nil, showLimit)
	}
	return ask(ctx, &c.remote, http.MethodGet, "/limits", nil, func(list admin.List[admin.Limit]) { printLimits(list.Items...) })
}

func printLimits(limits ...admin.Limit) {
	printTable(limits, "There are no limits.", "LIMIT RULES ALLOWED/MIN REFUSED/MIN QUOTA-LEFT OVERRIDDEN", func(l admin.Limit) []any {
		var rules, quotas []string
		for i, rule := range l.Settings.Rules {
			rules = append(rules, l.RuleNames[i]+"="+rule.Rate.String()+rule.Quota.String())
		}
		for _, quota := range l.Quotas {
			quotas = append(quotas, fmt.Sprintf("%d/%d", quota.Remaining, quota.Limit))
		}
		return []any{l.Name, strings.Join(rules, ","), l.Recent.Allowed, l.Recent.Refused, strings.Join(quotas, ","), overridden(l.Layers)}
	})
}

func showLimit(limit admin.Limit) {
	printLimits(limit)
	printSettings(limit.Settings, limit.Layers)
	if len(limit.Heaviest) > 0 {
		fmt.Println()
		printTable(limit.Heaviest, "", "KEY VALUE CALLS/MIN", func(k bucket.HeavyKey) []any { return []any{k.Key, k.Value, k.Calls} })
	}
}

type usageCommand struct {
	remote
	Limit string `arg:"" help:"The limit."`
	Key   string `arg:"" optional:"" help:"Such as ip. Without one, the rules that have no key are meant."`
	Value string `arg:"" optional:"" help:"Such as 192.0.2.7."`
	Clear bool   `help:"Forget the usage."`
}

func (c *usageCommand) Run(ctx context.Context) error {
	method := http.MethodGet
	if c.Clear {
		method = http.MethodDelete
	}
	path := limitPath(c.Limit) + "/usage?" + url.Values{"key": {c.Key}, "value": {c.Value}}.Encode()
	return ask(ctx, &c.remote, method, path, nil, func(list admin.List[bucket.Usage]) {
		printTable(list.Items, "", "RULE USED LIMIT REMAINING FULL-IN", func(u bucket.Usage) []any {
			var remaining any = u.Remaining
			if u.Blocked {
				remaining = "blocked"
			} else if u.Exempt {
				remaining = "exempt"
			}
			return []any{u.Rule, u.Used, u.Limit, remaining, span(&u.ResetSeconds)}
		})
	})
}

type overrideCommand struct {
	remote
	Limit     string   `arg:"" help:"The limit."`
	Key       string   `arg:"" help:"Such as ip."`
	Value     string   `arg:"" help:"Such as 192.0.2.7 or 10.0.0.0/8."`
	Treatment []string `arg:"" help:"block, exempt, none, or settings such as rate=100/m, quota=5000/day or tier=vip."`
}

func (c *overrideCommand) Run(ctx context.Context) error {
	// The caller's earlier treatment is replaced, not added to.
	override := map[string]any{"block": nil, "exempt": nil, "tier": nil, "rate": nil, "burst": nil, "quota": nil, "rules": nil}
	switch word := strings.ToLower(strings.Join(c.Treatment, " ")); word {
	case "none":
		override = nil
	case "block", "exempt":
		override[word] = true
	default:
		settings, err := patchOf(c.Treatment)
		if err != nil {
			return errors.Join(err, errors.New("block, exempt and none each stand alone"))
		}
		for key, value := range settings {
			override[strings.ToLower(key)] = value
		}
	}
	patch := map[string]any{"overrides": map[string]any{c.Key: map[string]any{c.Value: override}}}
	return ask(ctx, &c.remote, http.MethodPatch, limitPath(c.Limit), patch, showLimit)
}
