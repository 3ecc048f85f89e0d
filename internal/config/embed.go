package config

import _ "embed"

//go:generate go test -run TestSchemaFollowsTheTypes -update

// Schema is the JSON Schema of the file, for editors. It is generated from this package's types and their comments.
//
//go:embed schema.json
var Schema string

// Starter is a commented config to begin from.
//
//go:embed starter.yaml
var Starter string
