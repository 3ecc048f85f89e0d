// Package config reads admit's YAML file into typed, validated values.
//
// Every default is filled in by the time a value leaves this package. Rooms and
// limits travel through Redis as JSON, so each of their types reads back what it writes.
package config

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"strings"
)

// DefaultFile is the file that a command uses when none is named.
const DefaultFile = "admit.yaml"

// Config is the whole file.
type Config struct {
	// Rooms are the lines, by name.
	Rooms map[string]*Room `json:"rooms,omitempty"`
	// Limits are the rate limits and quotas, by name.
	Limits map[string]*Limit `json:"limits,omitempty"`
	// Gate is the listener that stands in front of a site or an API.
	Gate *Gate `json:"gate,omitempty"`
	// Alerts says when to tell an operator, and where.
	Alerts Alerts `json:"alerts,omitzero"`
	// Prometheus is the server that answers the queries of adaptive rates.
	Prometheus *Prometheus `json:"prometheus,omitempty"`
	// APIKeys are the keys of single teams, by name.
	APIKeys map[string]*APIKey `json:"api_keys,omitempty"`
	// Operators are the people who may use the admin listener, by name.
	Operators map[string]*Operator `json:"operators,omitempty"`
	// TrustedProxies are the peers whose X-Forwarded-For is believed.
	TrustedProxies []netip.Prefix `json:"trusted_proxies,omitempty"`
	// AllowedOrigins are the sites whose pages may call the API and open its sockets.
	AllowedOrigins []string `json:"allowed_origins,omitempty"`
	// MaxSockets caps the WebSockets and long polls that one process holds.
	MaxSockets int `json:"max_sockets,omitempty"`
	// Callbacks says where callbacks may go.
	Callbacks Callbacks `json:"callbacks,omitzero"`
}

// Callbacks says where callbacks may go.
type Callbacks struct {
	// Allow lists the non-public addresses that callbacks may reach.
	Allow []netip.Prefix `json:"allow,omitempty"`
}

// Load reads the file at path. If it is readable but invalid, the error holds Mistakes.
//
// The caller's own checks also run on a file that has mistakes, so that one error says all that is wrong.
// They must allow for a Config that is incomplete.
func Load(path string, checks ...func(*Config) error) (*Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the config: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("read the config: %w", err)
	}
	return Parse(path, text, checks...)
}

// Parse reads a config from text, as Load does. Its Mistakes call the file by the given name.
func Parse(name string, text []byte, checks ...func(*Config) error) (*Config, error) {
	root, mistake := readYAML(text)
	if mistake != nil {
		mistake.File = name
		return nil, Mistakes{*mistake}
	}
	var failed error
	cfg, err := build(name, root, func(cfg *Config, c checker) {
		cfg.check(c)
		for _, check := range checks {
			failed = errors.Join(failed, check(cfg))
		}
	})
	if failed != nil {
		return nil, errors.Join(err, failed)
	}
	return cfg, err
}

func (cfg *Config) check(c checker) {
	// Rooms refer to limits, and the gate to both.
	for name, limit := range cfg.Limits {
		c.at("limits").at(name).name(name)
		limit.settle(c.at("limits").at(name))
	}
	for name, room := range cfg.Rooms {
		c.at("rooms").at(name).name(name)
		room.check(c.at("rooms").at(name), cfg.Limits)
	}
	cfg.checkAdaptive(c, cfg.Prometheus)
	if cfg.Gate != nil {
		cfg.Gate.check(c.at("gate"), cfg)
	}
	cfg.Alerts.check(c.at("alerts"))
	cfg.checkAPIKeys(c.at("api_keys"))
	cfg.checkOperators(c.at("operators"))
	for i := range cfg.AllowedOrigins {
		checkOrigin(c.at("allowed_origins").index(i), &cfg.AllowedOrigins[i])
	}
	positive(c.at("max_sockets"), &cfg.MaxSockets, 20_000)
}

// checkOrigin rewrites an origin as a browser sends it: in lower case, with no slash and no default port.
func checkOrigin(c checker, origin *string) {
	if *origin == "*" {
		return
	}
	u := c.webURL(strings.ToLower(*origin))
	if u == nil {
		return
	}
	host := strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	*origin = u.Scheme + "://" + host
	switch {
	case strings.Contains(host, "*"):
		c.fail("has a wildcard; list each site")
	case strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.User != nil:
		c.fail("is more than an origin; write %s", *origin)
	}
}
