// Package e2e tests the built binaries as their users meet them.
package e2e

import (
	"testing"

	"admit/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
