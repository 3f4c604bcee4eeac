package simulate

import (
	"fmt"
	"math"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
)

// Improve makes each treatment better than the control on the primary metric,
// by a share of the control's mean. A negative share makes it worse.
func (s *Scenario) Improve(e *split.ExperimentSettings, share float64) error {
	control, factor := s.Truths[s.Spec.Index(e.Control)], 1+share
	if e.PrimaryMetric.LowerIsBetter() {
		factor = 1 - share
	}
	if factor <= 0 || math.IsNaN(factor) || math.IsInf(factor, 0) {
		return fmt.Errorf("an effect of %g%% is not possible: write 5%% or 0.05 for five percent", 100*share)
	}
	for _, name := range e.Treatments {
		t, rate := &s.Truths[s.Spec.Index(name)], 0.0
		switch e.PrimaryMetric {
		case split.MetricLatency:
			t.Latency = time.Duration(factor * float64(control.Latency))
		case split.MetricCost, split.MetricTokens:
			t.Cost = factor * control.Cost
		case split.MetricSuccessRate:
			rate = factor * (1 - control.ErrorRate)
			t.ErrorRate = 1 - rate
		default:
			rate = factor * control.Reward
			t.Reward = rate
		}
		if rate > 1 {
			return fmt.Errorf("the control's %s of %.4g cannot rise by %g%%: give a smaller effect, or the control's true figure",
				e.PrimaryMetric, rate/factor, 100*share)
		}
	}
	return nil
}
