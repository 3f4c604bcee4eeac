package stats_test

import (
	"math"
	"testing"

	"github.com/turnout-gateway/turnout/internal/stats"
)

func TestMismatchedDraws(t *testing.T) {
	t.Parallel()
	// Of 10,000 even draws the boundary is 1.05·(ln 21 + 2 ln 1000) = 17.70, so 210.4 either way.
	for excess, want := range map[float64]bool{0: false, 210: false, 211: true, -211: true} {
		arms := []stats.Draws{{Observed: 5000 + excess, Expected: 5000, Variance: 2500}, {Observed: 5000 - excess, Expected: 5000, Variance: 2500}}
		if got := stats.Mismatched(arms); got != want {
			t.Errorf("an excess of %g: got %t, want %t", excess, got, want)
		}
	}
	if stats.Mismatched([]stats.Draws{{Observed: 9, Expected: 9}, {}}) {
		t.Error("assignments without chance were flagged")
	}
}

func TestOneLookAtTwoProportions(t *testing.T) {
	t.Parallel()
	if z, p := stats.TwoProportions(0.6, 200, 0.5, 200); math.Abs(z-2.0101) > 1e-4 || math.Abs(p-0.0444) > 1e-4 {
		t.Errorf("z = %g and p = %g, want 2.0101 and 0.0444", z, p)
	}
}
