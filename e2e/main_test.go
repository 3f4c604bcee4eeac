// Package e2e tests the built binary from outside, on real sockets.
package e2e

import (
	"testing"

	"github.com/turnout-gateway/turnout/e2e/harness"
	_ "github.com/turnout-gateway/turnout/internal/cli" // so that a change to the gateway voids cached results
)

func TestMain(m *testing.M) { harness.Main(m) }
