package stats

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

const (
	// TieMargin is the difference of mean scores below which there is no winner.
	TieMargin = 0.02
	// MinPairs is the fewest pairs with a verdict: below it even unanimity is chance at 5%.
	MinPairs = 6

	pairedAlpha = 0.05
	// watchedPairs makes a watched interval tightest at a few hundred pairs.
	watchedPairs = 50
	// powerFactor is (z at 2.5% + z at 20%)², for 80% power.
	powerFactor = 7.85
	// roundingError is far below any difference of scores, and above what summing them loses.
	roundingError = 1e-9
)

// Support is what paired scores allow one to say.
type Support string

// The verdicts on paired scores.
const (
	Supported    Support = "supported"  // the winner is real
	Equivalent   Support = "equivalent" // any difference is within TieMargin
	Inconclusive Support = "inconclusive"
)

// Paired sums the differences between two scores of the same items.
type Paired struct {
	N, Sum, SumSquares float64
}

// Add takes one more difference.
func (p *Paired) Add(delta float64) {
	p.N++
	p.Sum += delta
	p.SumSquares += delta * delta
}

// Mean is NaN without pairs.
func (p Paired) Mean() float64 { return p.Sum / p.N }

// Tied reports whether the mean difference is too small to name a winner.
func (p Paired) Tied() bool { return math.Abs(p.Mean()) < TieMargin-roundingError }

// deviation is the sample standard deviation, or NaN when the differences do not vary.
func (p Paired) deviation() float64 {
	spread := p.SumSquares - p.Sum*p.Sum/p.N
	if p.N < 2 || spread <= roundingError*p.SumSquares {
		return math.NaN()
	}
	return math.Sqrt(spread / (p.N - 1))
}

// EffectSize is Cohen's d, or NaN when the differences do not vary.
func (p Paired) EffectSize() float64 { return p.Mean() / p.deviation() }

// Interval is the 95% t interval, valid for one look. Its bounds are NaN when the differences do not vary.
func (p Paired) Interval() Interval {
	return p.within(distuv.StudentsT{Sigma: 1, Nu: max(1, p.N-1)}.Quantile(1 - pairedAlpha/2))
}

// WatchedInterval is wider, and stays valid however often it is looked at.
func (p Paired) WatchedInterval() Interval {
	return p.within(math.Sqrt(Boundary(p.N, watchedPairs, pairedAlpha)))
}

func (p Paired) within(standardErrors float64) Interval {
	mean, half := p.Mean(), standardErrors*p.deviation()/math.Sqrt(p.N)
	return Interval{Estimate: mean, Low: mean - half, High: mean + half}
}

// Verdict reads one of p's intervals.
func (p Paired) Verdict(i Interval) Support {
	switch {
	case p.N < MinPairs:
		return Inconclusive
	case !p.Tied() && (i.Low > 0 || i.High < 0):
		return Supported
	case i.Low > -TieMargin && i.High < TieMargin:
		return Equivalent
	}
	return Inconclusive
}

// Needed is how many pairs would show the present difference, or at least
// TieMargin, four times in five. It is NaN when the differences do not vary.
func (p Paired) Needed() float64 {
	ratio := p.deviation() / max(math.Abs(p.Mean()), TieMargin)
	return math.Max(MinPairs, math.Ceil(powerFactor*ratio*ratio))
}

// EffectWord names the size of Cohen's d.
func EffectWord(d float64) string {
	switch d = math.Abs(d) + roundingError; {
	case d >= 0.8:
		return "large"
	case d >= 0.5:
		return "medium"
	case d >= 0.2:
		return "small"
	}
	return "negligible"
}
