// Package stats is the mathematics behind canaries, bandits and experiments.
// Every estimate is read from sums that replicas merge by addition, and every
// interval stays valid however often it is looked at.
package stats

import "math"

// Boundary is the normal-mixture boundary that takes the place of z² when a
// test is repeated without limit. After n observations it allows a total error
// of alpha, and it is tightest at some multiple of m, which is fixed in advance.
func Boundary(n, m, alpha float64) float64 {
	return (1 + m/n) * (math.Log1p(n/m) - 2*math.Log(alpha))
}

// Interval is an estimate with its bounds, either of which may be infinite.
type Interval struct {
	Estimate, Low, High float64
}

// Minus bounds the difference of two independent estimates whose own bounds
// need not be symmetric.
func (a Interval) Minus(b Interval) Interval {
	d := a.Estimate - b.Estimate
	return Interval{
		Estimate: d,
		Low:      d - math.Hypot(a.Estimate-a.Low, b.High-b.Estimate),
		High:     d + math.Hypot(a.High-a.Estimate, b.Estimate-b.Low),
	}
}
