// Package bandit turns the evidence of a split's variants into the
// probabilities with which new requests are assigned. It does no I/O.
package bandit

import (
	"slices"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// floor is the least probability of an arm, so that one that improves is noticed.
const floor = 0.01

// Policy is how to assign requests until the next refresh. It is immutable.
type Policy struct {
	// Shares is each variant's probability. With Best it is only a fallback.
	Shares []float64
	// Best is set once LinUCB has seen enough of every variant. It returns the
	// one to favour for the features, breaks ties by the random number, and
	// allocates nothing.
	Best func(features []float64, random uint64) int
	// Failing names the variants that provably fail most of their requests
	// while another does not. They keep only the floor, and none of their entities.
	Failing []string
}

// Equal reports whether two policies are known to assign alike.
func (p Policy) Equal(o Policy) bool {
	return p.Best == nil && o.Best == nil && slices.Equal(p.Shares, o.Shares) && slices.Equal(p.Failing, o.Failing)
}

// Learner refreshes the policy of one definition of a split. It remembers the
// evidence of the refresh before, which tells it what happened lately.
type Learner struct {
	spec     *split.Spec
	settings split.Bandit
	health   []health
	assigned float64
}

// NewLearner returns a learner for a valid split.
func NewLearner(spec *split.Spec) *Learner {
	return &Learner{spec: spec, settings: spec.BanditSettings(), health: make([]health, len(spec.Variants))}
}

// Refresh returns the policy for all evidence so far, which has one entry per
// variant. Equal evidence gives equal policies, so that replicas agree.
func (l *Learner) Refresh(evidence []tally.BanditArm) Policy {
	policy := Policy{Shares: make([]float64, len(evidence))}
	healthy, failing := l.triage(evidence)
	if len(healthy) == 0 {
		policy.Shares = l.spec.Shares()
		return policy
	}
	arms := make([]arm, len(healthy))
	for i, variant := range healthy {
		arms[i] = arm{variant: variant, BanditArm: &evidence[variant]}
	}
	if l.settings.Algorithm == split.LinUCB {
		if m := fit(arms, *l.settings.ExplorationBonus); m != nil {
			policy.Best = m.best
		}
	}

	least := min(floor, 0.5/float64(len(healthy)+len(failing)))
	rest := 1 - least*float64(len(failing))
	for _, variant := range failing {
		policy.Shares[variant] = least
		policy.Failing = append(policy.Failing, l.spec.Variants[variant].Name)
	}
	if l.settings.Algorithm == split.EpsilonGreedy {
		least = 0 // epsilon is its floor
	}
	for i, share := range l.shares(arms, l.batch(evidence)) {
		policy.Shares[healthy[i]] = least + (rest-least*float64(len(arms)))*share
	}
	return policy
}

// triage sorts the live variants. When all of them fail, none is to blame.
func (l *Learner) triage(evidence []tally.BanditArm) (healthy, failing []int) {
	for i := range evidence {
		l.health[i].observe(&evidence[i].Outcomes)
		switch {
		case !l.spec.Variants[i].Live():
		case l.health[i].failing:
			failing = append(failing, i)
		default:
			healthy = append(healthy, i)
		}
	}
	if len(healthy) == 0 {
		return failing, nil
	}
	return healthy, failing
}

// batch expects as many assignments before the next refresh as since the last.
func (l *Learner) batch(evidence []tally.BanditArm) float64 {
	before := l.assigned
	l.assigned = 0
	for i := range evidence {
		l.assigned += evidence[i].Assigned
	}
	if before == 0 {
		return 1
	}
	return max(1, l.assigned-before)
}

func (l *Learner) shares(arms []arm, batch float64) []float64 {
	unrewarded := slices.ContainsFunc(arms, func(a arm) bool { return a.Trials() < 1 })
	switch algorithm := l.settings.Algorithm; {
	case algorithm == split.ThompsonSampling:
		return thompson(arms)
	case algorithm == split.LinUCB || unrewarded:
		return slices.Repeat([]float64{1 / float64(len(arms))}, len(arms))
	case algorithm == split.UCB1:
		return ucb1(arms, *l.settings.ExplorationBonus, batch)
	default:
		return epsilonGreedy(arms, *l.settings.Epsilon)
	}
}
