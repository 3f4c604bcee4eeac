package bandit

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/turnout-gateway/turnout/internal/stats"
	"github.com/turnout-gateway/turnout/internal/tally"
)

const (
	thompsonDraws = 256
	ucbPicks      = 100
)

// arm is a variant that competes for traffic.
type arm struct {
	*tally.BanditArm
	variant int
}

// mean estimates success rate times mean reward, starting from one half.
func (a arm) mean() float64 { return (a.Sum + 1) / (a.Trials() + 2) }

// award divides an amount evenly among the highest scores.
func award(to, scores []float64, amount float64) {
	best := slices.Max(scores)
	ties := floats.Count(func(score float64) bool { return score == best }, scores)
	for i, score := range scores {
		if score == best {
			to[i] += amount / float64(ties)
		}
	}
}

func epsilonGreedy(arms []arm, epsilon float64) []float64 {
	shares, means := make([]float64, len(arms)), make([]float64, len(arms))
	for i, a := range arms {
		shares[i], means[i] = epsilon/float64(len(arms)), a.mean()
	}
	award(shares, means, 1-epsilon)
	return shares
}

// thompson gives each arm its share of wins among draws from the posteriors.
// The draws are seeded by the evidence, so that replicas publish the same shares.
func thompson(arms []arm) []float64 {
	source := new(rand.PCG)
	posteriors := make([]distuv.Beta, len(arms))
	seen := 0.0
	for i, a := range arms {
		n := a.Trials()
		sum := min(max(a.Sum, 0), n)
		worth := stats.Concentration(n, sum, a.Squares)
		posteriors[i] = distuv.Beta{Alpha: 1 + worth*sum, Beta: 1 + worth*(n-sum), Src: source}
		seen += n
	}
	if seen == 0 {
		return slices.Repeat([]float64{1 / float64(len(arms))}, len(arms))
	}
	source.Seed(math.Float64bits(seen), uint64(len(arms)))
	shares, draws := make([]float64, len(arms)), make([]float64, len(arms))
	for range thompsonDraws {
		for i := range posteriors {
			draws[i] = posteriors[i].Rand()
		}
		shares[floats.MaxIdx(draws)] += 1.0 / thompsonDraws
	}
	return shares
}

// ucb1 plays the coming batch in advance, counting requests whose feedback is
// still to come as explored. Otherwise one arm would take every request of a batch.
func ucb1(arms []arm, bonus, batch float64) []float64 {
	var trials, assigned float64
	for _, a := range arms {
		trials += a.Trials()
		assigned += a.Assigned
	}
	reach := 2 * math.Log(trials) / (trials / max(assigned, trials))
	shares, indexes := make([]float64, len(arms)), make([]float64, len(arms))
	for range ucbPicks {
		for i, a := range arms {
			indexes[i] = a.Sum/a.Trials() + bonus*math.Sqrt(reach/(max(1, a.Assigned)+shares[i]*batch))
		}
		award(shares, indexes, 1.0/ucbPicks)
	}
	return shares
}
