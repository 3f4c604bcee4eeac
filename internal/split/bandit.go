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
	var problems Problems
	refuse := func(message string, path ...string) {
		problems = append(problems, Problem{append([]string{"bandit"}, path...), message})
	}
	b := s.BanditSettings()
	if !slices.Contains([]string{EpsilonGreedy, ThompsonSampling, UCB1, LinUCB}, b.Algorithm) {
		refuse(fmt.Sprintf("%q is not an algorithm: use epsilon_greedy, thompson_sampling, ucb1 or linucb", b.Algorithm), "algorithm")
	}
	if !slices.Contains([]string{RewardFeedback, RewardSuccess, RewardAccuracy, RewardLatency, RewardCost}, b.RewardMetric) {
		refuse(fmt.Sprintf("%q is not a reward metric: use reward, success, accuracy, latency or cost", b.RewardMetric), "reward_metric")
	}
	if b.RewardMetric == RewardAccuracy && s.Prediction == "" {
		refuse("accuracy needs the split's prediction key, which says where the answer is", "reward_metric")
	}
	if !(*b.Epsilon >= 0 && *b.Epsilon <= 1) {
		refuse("must be from 0 to 1", "epsilon")
	}
	if !(*b.ExplorationBonus >= 0) || math.IsInf(*b.ExplorationBonus, 1) {
		refuse("must be a number from 0 up", "exploration_bonus")
	}
	switch n := len(b.ContextFeatures); {
	case b.Algorithm == LinUCB && n == 0:
		refuse("linucb needs at least one, such as body:age", "context_features")
	case b.Algorithm != LinUCB && n > 0:
		refuse("only linucb reads context: set algorithm: linucb, or remove these", "context_features")
	case n > MaxContextFeatures:
		refuse(fmt.Sprintf("%d are too many: the limit is %d", n, MaxContextFeatures), "context_features")
	}
	for i, source := range b.ContextFeatures {
		if err := source.Check(); err != nil {
			refuse(err.Error(), "context_features", strconv.Itoa(i))
		} else if slices.Index(b.ContextFeatures, source) < i {
			refuse(fmt.Sprintf("%q is listed twice", source), "context_features", strconv.Itoa(i))
		}
	}
	return problems
}
