package stats

import "math"

// Draws sums random assignments for one arm, whose probability p may differ each time.
type Draws struct {
	Observed float64 // the assignments that it got
	Expected float64 // Σp
	Variance float64 // Σp(1−p)
}

// Mismatched reports whether any arm's assignments are too far from their
// expectation for chance. Under unlimited looks it errs one time in a thousand.
func Mismatched(arms []Draws) bool {
	const alpha, tuning = 0.001, 500
	tests := float64(len(arms))
	if len(arms) == 2 && math.Abs(arms[0].excess()+arms[1].excess()) < 0.5 {
		tests = 1 // each mirrors the other
	}
	for _, d := range arms {
		if d.Variance > 0 && d.excess()*d.excess()/d.Variance > Boundary(4*d.Variance, tuning, alpha/tests) {
			return true
		}
	}
	return false
}

func (d Draws) excess() float64 { return d.Observed - d.Expected }
