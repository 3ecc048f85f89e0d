// Package config reads admit's YAML file into typed, validated values.
//
// Every default is filled in by the time a value leaves this package. The same
// values travel through Redis as JSON, so each type reads back what it writes.
package config

import "net/netip"

// Config is the whole file.
type Config struct {
	Rooms  map[string]*Room  `json:"rooms,omitempty"`
	Limits map[string]*Limit `json:"limits,omitempty"`
	// TrustedProxies are the peers whose X-Forwarded-For is believed.
	TrustedProxies []netip.Prefix `json:"trusted_proxies,omitempty"`
	// AllowedOrigins are the sites whose pages may call the API and open its sockets.
	AllowedOrigins []string `json:"allowed_origins,omitempty"`
	// MaxSockets caps the WebSockets and long polls that one process holds.
	MaxSockets int       `json:"max_sockets,omitempty"`
	Callbacks  Callbacks `json:"callbacks,omitzero"`
}

// Callbacks says where callbacks may go.
type Callbacks struct {
	// Allow lists the non-public addresses that callbacks may reach.
	Allow []netip.Prefix `json:"allow,omitempty"`
}
