package tally

import (
	"flag"
	"testing"
)

// TestMain seeds the property tests. -rapid.seed=0 explores other cases.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // rapid declares the flag
	m.Run()
}
