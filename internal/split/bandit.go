package split

// Bandit holds the settings of the bandit strategy.
type Bandit struct {
	Algorithm        string   `json:"algorithm,omitempty" enum:"epsilon_greedy,thompson_sampling,ucb1,linucb" doc:"Default thompson_sampling."`
	Epsilon          *float64 `json:"epsilon,omitempty" doc:"The share that epsilon_greedy explores with. Default 0.1."`
	ExplorationBonus *float64 `json:"exploration_bonus,omitempty" doc:"Default 1."`
	ContextFeatures  []Source `json:"context_features,omitempty" doc:"The numbers that linucb learns from."`
	RewardMetric     string   `json:"reward_metric,omitempty" enum:"reward,success,accuracy,latency,cost" doc:"Default reward."`
}
