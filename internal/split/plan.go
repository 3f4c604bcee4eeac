package split

// Plan is how a split was routed and counted when a request arrived. It is
// immutable and shared by many predictions, so its address identifies it. It
// holds all that counting needs, so that feedback days later counts the same way.
type Plan struct {
	// SplitID is stable through renames.
	SplitID string `json:"split_id"`
	Split   string `json:"split"`
	// Arms are the split's variants in order; Control indexes them.
	Arms    []Arm `json:"arms"`
	Control int   `json:"control,omitempty"`
	Counting
}

// Counting says which evidence a split's predictions enter beside its totals.
type Counting struct {
	// Stage identifies the canary stage being judged, uniquely across restarts.
	Stage string `json:"stage,omitempty"`
	// RewardMetric is set for bandits.
	RewardMetric string `json:"reward_metric,omitempty"`
	// Features are the sources of a prediction's context.
	Features []Source `json:"features,omitempty"`
	// Experiments are the ids of the running experiments.
	Experiments []string `json:"experiments,omitempty"`
	// ZeroAfter is the feedback window when silence counts as a reward of zero.
	ZeroAfter Duration `json:"zero_after,omitempty"`
}

// Arm is one revision of one variant.
type Arm struct {
	Name     string `json:"name"`
	Revision string `json:"revision"`
}

// Odds are the probabilities under which an assignment was made. They go by
// name because a sticky claim outlives changes to the list of variants. They
// are immutable and shared.
type Odds struct {
	Variants []string  `json:"variants"`
	P        []float64 `json:"p"`
}

// Of returns the probability of the named variant.
func (o *Odds) Of(variant string) float64 {
	for i, name := range o.Variants {
		if name == variant {
			return o.P[i]
		}
	}
	return 0
}

// CountsStarts reports whether requests are also counted as they arrive.
func (c *Counting) CountsStarts() bool { return c.Stage != "" || len(c.Experiments) > 0 }
