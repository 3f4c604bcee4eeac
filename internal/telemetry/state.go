package telemetry

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
)

// State is what the gauges show.
type State struct {
	StoreUp bool
	// ReloadOK and ReloadedAt describe the last attempt to load the file.
	ReloadOK   bool
	ReloadedAt time.Time
	// Buffered is the bytes that wait for the store, and Dropped the records lost since the start.
	Buffered int64
	Dropped  uint64
	// Retention is how long predictions are kept, and Capped that the size cap shortens it.
	Retention time.Duration
	Capped    bool
	// BudgetSpent and BudgetLeft are the fleet's, for the day, in USD. Nil means unknown.
	BudgetSpent, BudgetLeft *float64
	BudgetExhausted         bool
	Splits                  []SplitState
}

// SplitState is one split as the fleet sees it.
type SplitState struct {
	Name     string
	Running  bool
	Canary   *CanaryState
	Variants []VariantState
}

// CanaryState is the progress of a rollout.
type CanaryState struct {
	// State is progressing, paused, promoted or rolled_back.
	State      string
	Stage      int
	Percentage float64
}

// VariantState is one variant as the fleet sees it. Nil means unknown.
type VariantState struct {
	Name       string
	Share      *float64
	Rewards    int64
	RewardMean *float64
}

var (
	storeUpMetric     = metric{"turnout.store.up", "", "1 while the store answers."}
	reloadOKMetric    = metric{"turnout.config.reload.success", "", "0 when the last load of the file was refused."}
	reloadTimeMetric  = metric{"turnout.config.reload.timestamp", "s", "When the file was last loaded or refused."}
	bufferedMetric    = metric{"turnout.records.buffered", "By", "The size of the records that wait for the store."}
	droppedMetric     = metric{"turnout.records.dropped", "{record}", "Records lost because the buffer was full."}
	retentionMetric   = metric{"turnout.retention", "s", "How long predictions are kept, and so take feedback."}
	cappedMetric      = metric{"turnout.retention.capped", "", "1 when the store's size cap shortens retention."}
	budgetSpentMetric = metric{"turnout.budget.spent_usd", "{USD}", "Spent today on shadows, judges, comparisons and proposals."}
	budgetLeftMetric  = metric{"turnout.budget.left_usd", "{USD}", "Left of budgets.daily_usd today."}
	exhaustedMetric   = metric{"turnout.budget.exhausted", "", "1 while the daily budget refuses calls."}
	runningMetric     = metric{"turnout.split.running", "", "1 while a split divides its traffic."}
	shareMetric       = metric{"turnout.variant.share", "1", "A variant's share of new assignments."}
	rewardsMetric     = metric{"turnout.variant.rewards", "{reward}", "Rewards that the fleet has for a variant."}
	rewardMeanMetric  = metric{"turnout.variant.reward_mean", "", "The mean of those rewards."}
	stageMetric       = metric{"turnout.canary.stage", "", "The stage that a canary is in, counted from 0."}
	percentageMetric  = metric{"turnout.canary.percentage", "", "The percentage of traffic on a canary's candidate."}
	canaryStateMetric = metric{"turnout.canary.state", "", "1 for the state that a canary is in, else 0."}
)

// Watch has the gauges read from state, which is called at each scrape and export.
func (t *Telemetry) Watch(state func(context.Context) State) { t.state.Store(&state) }

func (s State) collect(c *collection) {
	c.gauge(storeUpMetric, oneIf(s.StoreUp))
	c.gauge(reloadOKMetric, oneIf(s.ReloadOK))
	c.gauge(reloadTimeMetric, float64(s.ReloadedAt.Unix()))
	c.gauge(bufferedMetric, float64(s.Buffered))
	c.counter(droppedMetric, float64(s.Dropped))
	c.gauge(retentionMetric, s.Retention.Seconds())
	c.gauge(cappedMetric, oneIf(s.Capped))
	c.gauge(exhaustedMetric, oneIf(s.BudgetExhausted))
	if s.BudgetSpent != nil && s.BudgetLeft != nil {
		c.gauge(budgetSpentMetric, *s.BudgetSpent)
		c.gauge(budgetLeftMetric, *s.BudgetLeft)
	}
	for _, split := range s.Splits {
		split.collect(c)
	}
}

func (s SplitState) collect(c *collection) {
	name := splitLabel.String(s.Name)
	c.gauge(runningMetric, oneIf(s.Running), name)
	for _, v := range s.Variants {
		variant := variantLabel.String(v.Name)
		if v.Share != nil {
			c.gauge(shareMetric, *v.Share, name, variant)
		}
		if v.RewardMean != nil {
			c.gauge(rewardsMetric, float64(v.Rewards), name, variant)
			c.gauge(rewardMeanMetric, *v.RewardMean, name, variant)
		}
	}
	if s.Canary == nil {
		return
	}
	c.gauge(stageMetric, float64(s.Canary.Stage), name)
	c.gauge(percentageMetric, s.Canary.Percentage, name)
	for _, state := range []string{"progressing", "paused", "promoted", "rolled_back"} {
		c.gauge(canaryStateMetric, oneIf(s.Canary.State == state), name, attribute.String("state", state))
	}
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
