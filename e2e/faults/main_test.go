// Package faults breaks running gateways and checks that they keep their
// promises. docs/testing.md has the commands.
package faults

import (
	"testing"

	"github.com/turnout-gateway/turnout/e2e/harness"
)

func TestMain(m *testing.M) {
	harness.Main(m, "-overlay=testdata/overlay.json", "-ldflags=-s -w -checklinkname=0")
}
