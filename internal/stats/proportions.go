package stats

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// TwoProportions is the classic pooled z-test of rate p1 over n1 trials against
// p0 over n0, with its two-sided p-value. It is valid for one look only. Both
// are NaN without trials or without variance.
func TwoProportions(p1, n1, p0, n0 float64) (z, pValue float64) {
	pooled := (p1*n1 + p0*n0) / (n1 + n0)
	z = (p1 - p0) / math.Sqrt(pooled*(1-pooled)*(1/n1+1/n0))
	return z, 2 * distuv.UnitNormal.CDF(-math.Abs(z))
}
