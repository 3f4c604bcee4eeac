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

// Ratio bounds the treatment's mean as a multiple of the control's by Fieller's
// method, which allows for the error of both. It excludes 1 just when the
// [Compare] interval excludes 0, and is NaN while the control's mean could be 0.
func Ratio(treatment, control *Sample, boundary float64) Interval {
	one, zero := treatment.Level(), control.Level()
	part := 0.5 // the control's, of the difference's variance
	if own := max(0, one.Variance) + max(0, zero.Variance); own > 0 {
		part = max(0, zero.Variance) / own
	}
	reach := boundary * Compare(treatment, control).Variance
	a, b, c := zero.Estimate*zero.Estimate-reach*part, one.Estimate*zero.Estimate, one.Estimate*one.Estimate-reach*(1-part)
	if a <= 0 {
		a = math.NaN()
	}
	root := math.Sqrt(b*b - a*c)
	return Interval{one.Estimate / zero.Estimate, (b - root) / a, (b + root) / a}
}
