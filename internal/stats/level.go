package stats

import "math"

// Level estimates the sample's own mean, as its [Difference] from zero.
func (s *Sample) Level() Difference {
	weight, sum := s.Totals()
	d := Difference{Estimate: sum / weight, Variance: math.Inf(1), N: weight}
	if s.Occupied() < 2 {
		return d
	}
	jackknife := 0.0
	for b := range Buckets {
		r := s.residual(b, weight, d.Estimate)
		jackknife += r * r * (Buckets - 1) / Buckets
	}
	d.Variance = max(jackknife, (s.Q/weight-d.Estimate*d.Estimate)*s.R/(weight*weight))
	return d
}
