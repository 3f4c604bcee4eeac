package stats

import "math"

// Trials counts observations N and the sum X of their values, each from 0 to 1, by bucket.
type Trials struct {
	N, X [Buckets]float64
}

// Totals returns ΣN and ΣX.
func (t *Trials) Totals() (n, x float64) {
	for b := range Buckets {
		n += t.N[b]
		x += t.X[b]
	}
	return n, x
}

// Occupied counts the buckets that hold an observation.
func (t *Trials) Occupied() int { return occupied(&t.N) }

// DesignEffect is the jackknife variance of the rate over that of as many
// independent coin flips: an entity that sends many requests makes it large.
// It is 0 where the buckets cannot tell.
func (t *Trials) DesignEffect() float64 {
	n, x := t.Totals()
	p := x / n
	k, squares := float64(t.Occupied()), 0.0
	for b := range Buckets {
		if t.N[b] > 0 {
			r := (t.X[b] - p*t.N[b]) / (n - t.N[b])
			squares += r * r
		}
	}
	if k < 2 || p <= 0 || p >= 1 {
		return 0
	}
	return (k - 1) / k * squares * n / (p * (1 - p))
}

// Concentration is how many coin flips one observation between 0 and 1 is worth,
// given n of them with their sum and sum of squares. It is at least 1, and more
// for scores that stay near their mean.
func Concentration(n, sum, squares float64) float64 {
	if n <= 0 {
		return 1
	}
	mean := (sum + 1) / (n + 2)
	return max(1, mean*(1-mean)*(n+4)/(max(0, squares-sum*sum/n)+1))
}

// RateInterval bounds a rate p seen in n independent trials by the rates q
// that keep 2n·KL(p, q) within the [Boundary]. It needs no special case for 0 or 1.
func RateInterval(p, n, boundary float64) Interval {
	return around(p, boundary/(2*n), func(q float64) (float64, float64) { return divergence(p, q), (q - p) / (q * (1 - q)) })
}

// LevelInterval bounds the level at which n independent observations hold the
// true quantile of the given level. A bound of exactly 0 or 1 means that the
// true quantile may lie outside all of them.
func LevelInterval(level, n, boundary float64) Interval {
	return around(level, boundary/(2*n), func(r float64) (float64, float64) {
		return divergence(r, level), math.Log(r * (1 - level) / ((1 - r) * level))
	})
}

// divergence is the Kullback-Leibler divergence of two coins.
func divergence(p, q float64) float64 {
	d := 0.0
	if p > 0 {
		d += p * math.Log(p/q)
	}
	if p < 1 {
		d += (1 - p) * math.Log((1-p)/(1-q))
	}
	return d
}

// around returns the rates on either side of p at which a divergence from p reaches the allowance.
func around(p, allowance float64, diverge func(float64) (value, slope float64)) Interval {
	// Newton's method, from the normal approximation, bisects whenever it would leave the bracket.
	solve := func(inside, outside, x float64) float64 {
		if value, _ := diverge(outside); value <= allowance {
			return outside
		}
		for range 40 {
			if bracketed := (x-inside)*(x-outside) < 0; !bracketed {
				x = (inside + outside) / 2
			}
			value, slope := diverge(x)
			if math.Abs(value-allowance) < 1e-6*allowance {
				return x
			}
			if value < allowance {
				inside = x
			} else {
				outside = x
			}
			x -= (value - allowance) / slope
		}
		return outside
	}
	reach := math.Sqrt(2 * allowance * p * (1 - p))
	return Interval{p, solve(p, 0, p-reach), solve(p, 1, p+reach+allowance)}
}
