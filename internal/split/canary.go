package split

// Margin is how much worse than the control a candidate may be: an absolute
// amount ("100ms", "0.002") or a percentage of the control's ("20%").
type Margin string

// Canary holds the settings of the canary strategy.
type Canary struct {
	Candidate          string    `json:"candidate,omitempty" doc:"Needed with more than two variants."`
	Stages             []float64 `json:"stages,omitempty" doc:"Percentages of traffic. Default 5, 25, 50, 100."`
	Start              float64   `json:"start,omitempty" doc:"The percentage to begin at."`
	Bake               Duration  `json:"bake,omitempty" doc:"The least time in a stage. Default 10m."`
	MinRequests        int       `json:"min_requests,omitempty" doc:"The least candidate requests in a stage. Default 100."`
	ErrorRateDelta     *float64  `json:"error_rate_delta,omitempty" doc:"Default 0.01."`
	LatencyP95Delta    Margin    `json:"latency_p95_delta,omitempty" doc:"Default 20%, and at least 25ms."`
	FirstTokenP95Delta Margin    `json:"first_token_p95_delta,omitempty"`
	CostDelta          Margin    `json:"cost_delta,omitempty"`
	RewardDelta        *float64  `json:"reward_delta,omitempty"`
}
