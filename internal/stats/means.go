package stats

import "math"

// Buckets is how many groups observations are hashed into. Those of one entity
// share a bucket, so that leaving out a bucket at a time reveals their dependence.
const Buckets = 64

// Sample holds the weighted observations y of one arm.
type Sample struct {
	W, S [Buckets]float64 // Σw and Σwy, by bucket
	Q, R float64          // Σwy² and Σw²
}

// Totals returns Σw and Σwy.
func (s *Sample) Totals() (weight, sum float64) {
	for b := range Buckets {
		weight += s.W[b]
		sum += s.S[b]
	}
	return weight, sum
}

// Mean is NaN for an empty sample.
func (s *Sample) Mean() float64 {
	weight, sum := s.Totals()
	return sum / weight
}

// Occupied counts the buckets that hold an observation.
func (s *Sample) Occupied() int { return occupied(&s.W) }

func occupied(weights *[Buckets]float64) int {
	k := 0
	for _, w := range weights {
		if w > 0 {
			k++
		}
	}
	return k
}

// residual is how far the mean moves when bucket b is left out.
func (s *Sample) residual(b int, weight, mean float64) float64 {
	if rest := weight - s.W[b]; rest > 0 {
		return (s.S[b] - mean*s.W[b]) / rest
	}
	return math.Inf(1)
}

// Difference is a treatment's mean minus a control's.
type Difference struct {
	Estimate float64
	// Variance is infinite while either arm occupies fewer than two buckets.
	Variance float64
	// N is the weight of both arms together.
	N float64
}

// Compare estimates the difference of two weighted means. Its variance is the
// jackknife's over buckets, and at least that of independent observations.
func Compare(treatment, control *Sample) Difference {
	w1, s1 := treatment.Totals()
	w0, s0 := control.Totals()
	d := Difference{Estimate: s1/w1 - s0/w0, Variance: math.Inf(1), N: w1 + w0}
	if treatment.Occupied() < 2 || control.Occupied() < 2 {
		return d
	}
	jackknife := 0.0
	for b := range Buckets {
		r := treatment.residual(b, w1, s1/w1) - control.residual(b, w0, s0/w0)
		jackknife += r * r * (Buckets - 1) / Buckets
	}
	mean := (s1 + s0) / d.N
	pooled := (treatment.Q+control.Q)/d.N - mean*mean
	d.Variance = max(jackknife, pooled*(treatment.R/(w1*w1)+control.R/(w0*w0)))
	return d
}

// Interval bounds the difference at the given [Boundary].
func (d Difference) Interval(boundary float64) Interval {
	half := math.Sqrt(d.Variance * boundary)
	return Interval{d.Estimate, d.Estimate - half, d.Estimate + half}
}

// PValue is the least alpha at which Boundary(d.N, m, alpha) excludes zero.
// It is 1 when there is no variance to judge by.
func (d Difference) PValue(m float64) float64 {
	if !(d.Variance > 0) || math.IsInf(d.Variance, 1) {
		return 1
	}
	z2 := d.Estimate * d.Estimate / d.Variance
	return min(1, math.Sqrt(1+d.N/m)*math.Exp(-z2/2*d.N/(d.N+m)))
}
