package app

import (
	"context"
	"time"

	"github.com/turnout-gateway/turnout/internal/control"
	"github.com/turnout-gateway/turnout/internal/telemetry"
)

// gauges reads what the admin API would show, so that the two always agree.
func (a *App) gauges(ctx context.Context) telemetry.State {
	status := a.control.Status(ctx)
	state := telemetry.State{
		StoreUp:  !a.control.Degraded(),
		ReloadOK: status.LastReload.OK, ReloadedAt: status.LastReload.Time,
		Buffered: status.Predictions.BufferedBytes, Dropped: status.Predictions.Dropped,
		Retention: time.Duration(status.Predictions.RetentionSeconds) * time.Second, Capped: status.Predictions.Shortened,
		BudgetSpent: status.Budget.SpentUSD, BudgetLeft: status.Budget.LeftUSD, BudgetExhausted: status.Budget.Exhausted,
	}
	for _, s := range a.control.AllSplits(ctx) {
		state.Splits = append(state.Splits, splitGauges(s))
	}
	return state
}

func splitGauges(s *control.Split) telemetry.SplitState {
	state := telemetry.SplitState{Name: s.Name, Running: s.Status == control.SplitRunning}
	if c := s.CanaryStatus; c != nil {
		state.Canary = &telemetry.CanaryState{State: string(c.State), Stage: c.Stage, Percentage: c.Percentage}
	}
	for _, v := range s.Variants {
		variant := telemetry.VariantState{Name: v.Name, Share: v.Share}
		if v.Totals != nil {
			variant.Rewards, variant.RewardMean = v.Totals.Rewards, v.Totals.RewardMean
		}
		state.Variants = append(state.Variants, variant)
	}
	return state
}
