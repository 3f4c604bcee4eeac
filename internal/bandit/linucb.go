package bandit

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/turnout-gateway/turnout/internal/split"
)

const (
	// warmUp is how many rewards per coefficient every arm needs before context counts.
	warmUp = 10
	// jitter keeps a constant or repeated feature from making a matrix singular.
	jitter = 1e-9
)

// model is a fitted LinUCB. It is immutable and safe for concurrent use.
type model struct {
	bonus float64
	arms  []linearArm
}

// linearArm scores a context x, which starts with 1, as weights·x + bonus·|root·x|.
type linearArm struct {
	variant int
	weights []float64
	root    []float64 // the rows of a lower triangle whose square is the inverse of the arm's matrix
}

// fit returns nil while an arm is cold. Its ridge is the average outer product
// over all arms, which scales with the features, so their units do not matter.
func fit(arms []arm, bonus float64) *model {
	size := len(arms[0].Moments)
	grams := make([]*mat.SymDense, len(arms))
	ridge, trials := mat.NewSymDense(size, nil), 0.0
	for i, a := range arms {
		if a.Trials() < float64(warmUp*size) {
			return nil
		}
		grams[i] = gram(a)
		ridge.AddSym(ridge, grams[i])
		trials += a.Trials()
	}
	ridge.ScaleSym(1/trials, ridge)

	m := &model{bonus: bonus, arms: make([]linearArm, len(arms))}
	for i, a := range arms {
		grams[i].AddSym(grams[i], ridge)
		var ok bool
		if m.arms[i], ok = solve(grams[i], a); !ok {
			return nil
		}
	}
	return m
}

// gram is Σxxᵀ over an arm's rewarded requests and, weighted, its failed ones.
func gram(a arm) *mat.SymDense {
	g := mat.NewSymDense(len(a.Moments), nil)
	weight, next := a.FailureWeight(), 0
	for i := range a.Moments {
		for j := range i + 1 {
			g.SetSym(i, j, a.Rewarded[next]+weight*a.Failed[next])
			next++
		}
	}
	return g
}

// solve factorises m, which it scales to a unit diagonal first: features whose
// units lie far apart would otherwise pass for an ill-conditioned matrix.
func solve(m *mat.SymDense, a arm) (linearArm, bool) {
	size := m.SymmetricDim()
	scale := make([]float64, size)
	for i := range size {
		scale[i] = 1
		if m.At(i, i) > 0 {
			scale[i] = 1 / math.Sqrt(m.At(i, i))
		}
		for j := range i {
			m.SetSym(i, j, m.At(i, j)*scale[i]*scale[j])
		}
		m.SetSym(i, i, 1+jitter)
	}
	var cholesky mat.Cholesky
	var lower, inverse mat.TriDense
	if !cholesky.Factorize(m) {
		return linearArm{}, false
	}
	cholesky.LTo(&lower)
	if inverse.InverseTri(&lower) != nil {
		return linearArm{}, false
	}
	fitted := linearArm{variant: a.variant, weights: make([]float64, size)}
	for i := range size {
		for j := range i + 1 {
			inverse.SetTri(i, j, inverse.At(i, j)*scale[j])
			fitted.root = append(fitted.root, inverse.At(i, j))
		}
	}
	var half mat.VecDense
	half.MulVec(&inverse, mat.NewVecDense(size, a.Moments))
	mat.NewVecDense(size, fitted.weights).MulVec(inverse.T(), &half)
	return fitted, true
}

// best returns the variant with the highest upper bound for the features.
func (m *model) best(features []float64, random uint64) int {
	var buffer [1 + split.MaxContextFeatures]float64
	x := append(append(buffer[:0], 1), features...)
	best, highest := -1, math.Inf(-1)
	first := int(random % uint64(len(m.arms)))
	for i := range m.arms {
		a := &m.arms[(first+i)%len(m.arms)]
		if score := a.score(x, m.bonus); score > highest {
			best, highest = a.variant, score
		}
	}
	return best
}

func (a *linearArm) score(x []float64, bonus float64) float64 {
	mean, variance, root := 0.0, 0.0, a.root
	for i, weight := range a.weights {
		mean += weight * x[i]
		projection := 0.0
		for j, r := range root[:i+1] {
			projection += r * x[j]
		}
		variance += projection * projection
		root = root[i+1:]
	}
	return mean + bonus*math.Sqrt(variance)
}
