package bucket

import "embed"

// Lua holds the package's scripts and modules. Rooms pace themselves with its leaky bucket.
//
//go:embed lua/*.lua
var Lua embed.FS
