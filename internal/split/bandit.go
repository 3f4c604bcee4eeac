package split

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
)

// Bandit holds the settings of the bandit strategy.
type Bandit struct {
	Algorithm        string   `json:"algorithm,omitempty" enum:"epsilon_greedy,thompson_sampling,ucb1,linucb" doc:"Default thompson_sampling."`
	Epsilon          *float64 `json:"epsilon,omitempty" doc:"The share that epsilon_greedy explores with. Default 0.1."`
	ExplorationBonus *float64 `json:"exploration_bonus,omitempty" doc:"Default 1."`
	ContextFeatures  []Source `json:"context_features,omitempty" doc:"The numbers that linucb learns from."`
	RewardMetric     string   `json:"reward_metric,omitempty" enum:"reward,success,accuracy,latency,cost" doc:"Default reward."`
}

// The algorithms.
const (
	EpsilonGreedy    = "epsilon_greedy"
	ThompsonSampling = "thompson_sampling"
	UCB1             = "ucb1"
	LinUCB           = "linucb"
)

// The values of [Bandit.RewardMetric].
const (
	RewardFeedback = "reward"
	RewardSuccess  = "success"
	RewardAccuracy = "accuracy"
	RewardLatency  = "latency"
	RewardCost     = "cost"
)

// MaxContextFeatures bounds LinUCB, whose work grows with their square.
const MaxContextFeatures = 64

// BanditSettings returns the split's bandit settings with every default filled in.
func (s *Spec) BanditSettings() Bandit {
	var b Bandit
	if s.Bandit != nil {
		b = *s.Bandit
	}
	b.Algorithm = cmp.Or(b.Algorithm, ThompsonSampling)
	b.RewardMetric = cmp.Or(b.RewardMetric, RewardFeedback)
	b.Epsilon = cmp.Or(b.Epsilon, new(0.1))
	b.ExplorationBonus = cmp.Or(b.ExplorationBonus, new(1.0))
	return b
}

// ZeroAfter is how long silence lasts before it counts as a reward of zero, or 0 if it never does.
func (s *Spec) ZeroAfter() Duration {
	if s.MissingReward == MissingIsZero {
		return s.FeedbackWindow
	}
	return 0
}

// BanditCounting says how the predictions of a bandit split are counted.
func (s *Spec) BanditCounting() Counting {
	b := s.BanditSettings()
	return Counting{RewardMetric: b.RewardMetric, Features: b.ContextFeatures, ZeroAfter: s.ZeroAfter()}
}

// Warnings names settings that are valid, but unlikely to do what their author wants.
func (s *Spec) Warnings() []string {
	if s.EffectiveStrategy() == ByBandit && s.Sticky && s.StickyTTL == 0 {
		return []string{"A sticky bandit moves only new entities, and an assignment lasts 90 days: set sticky_ttl to let it move the others."}
	}
	return nil
}

func (s *Spec) validateBandit() Problems {
	if s.EffectiveStrategy() != ByBandit {
		return nil
	}
	var ps Problems
	b := s.BanditSettings()
	if !slices.Contains([]string{EpsilonGreedy, ThompsonSampling, UCB1, LinUCB}, b.Algorithm) {
		ps.Addf("algorithm", "%q is not an algorithm: use epsilon_greedy, thompson_sampling, ucb1 or linucb", b.Algorithm)
	}
	if !slices.Contains([]string{RewardFeedback, RewardSuccess, RewardAccuracy, RewardLatency, RewardCost}, b.RewardMetric) {
		ps.Addf("reward_metric", "%q is not a reward metric: use reward, success, accuracy, latency or cost", b.RewardMetric)
	}
	if b.RewardMetric == RewardAccuracy && s.Prediction == "" {
		ps.Addf("reward_metric", "accuracy needs the split's prediction key, which says where the answer is")
	}
	if !(*b.Epsilon >= 0 && *b.Epsilon <= 1) {
		ps.Addf("epsilon", "must be from 0 to 1")
	}
	if !(*b.ExplorationBonus >= 0) || math.IsInf(*b.ExplorationBonus, 1) {
		ps.Addf("exploration_bonus", "must be a number from 0 up")
	}
	switch n := len(b.ContextFeatures); {
	case b.Algorithm == LinUCB && n == 0:
		ps.Addf("context_features", "linucb needs at least one, such as body:age")
	case b.Algorithm != LinUCB && n > 0:
		ps.Addf("context_features", "only linucb reads context: set algorithm: linucb, or remove these")
	case n > MaxContextFeatures:
		ps.Addf("context_features", "%d are too many: the limit is %d", n, MaxContextFeatures)
	}
	for i, source := range b.ContextFeatures {
		err := source.Check()
		if err == nil && slices.Index(b.ContextFeatures, source) < i {
			err = fmt.Errorf("%q is listed twice", source)
		}
		ps.Check(err, "context_features", strconv.Itoa(i))
	}
	return ps
}
