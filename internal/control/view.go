package control

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/turnout-gateway/turnout/internal/config"
	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// Split is a split as the API shows it: its definition with the defaults that
// matter filled in, and how it is doing.
type Split struct {
	ID string `json:"id" doc:"Stays the same through renames."`
	split.Spec
	Strategy split.Strategy `json:"strategy" enum:"uniform,weighted,rules,bandit,canary"`
	Variants []Variant      `json:"variants" nullable:"false"`

	Status       SplitStatus `json:"status" enum:"registered,deploying,running,stopped,failed"`
	StatusReason string      `json:"status_reason,omitempty" doc:"Why the deploy failed, or why this replica does not serve the split as defined."`
	Source       string      `json:"source" enum:"file,api"`
	Totals       *Summary    `json:"totals" doc:"Since creation. Null while the store is away."`
	CreatedAt    time.Time   `json:"created_at"`
	UpdatedAt    time.Time   `json:"updated_at"`

	Recent map[string]Activity `json:"recent,omitzero" doc:"By variant, in this minute and the four before. Only reads have it, and not while the store is away."`

	CanaryStatus *CanaryStatus `json:"canary_status,omitempty"`
	BanditStatus *BanditStatus `json:"bandit_status,omitempty"`
	Warnings     []string      `json:"warnings,omitempty" doc:"What keeps the split from doing its job, and what to do about it."`

	JudgeStatus *JudgeStatus `json:"judge_status,omitempty"`
	Proposal    string       `json:"proposal,omitempty" doc:"The id of a proposal that is in its grace period or running on this split."`
}

// Variant is a variant as the API shows it.
type Variant struct {
	split.Variant
	Control  bool     `json:"control"`
	Enabled  bool     `json:"enabled"`
	Revision string   `json:"revision" doc:"A hash of what the variant does."`
	Share    *float64 `json:"share" doc:"Of new assignments now, from 0 to 1. Null when each request's features decide, or the split is not deployed."`
	Totals   *Summary `json:"totals" doc:"Of this revision."`
}

// Summary is the few figures that an overview needs.
type Summary struct {
	_           struct{} `nullable:"true"`
	Requests    int64    `json:"requests"`
	Errors      int64    `json:"errors"`
	SuccessRate *float64 `json:"success_rate"`
	LatencyP95  *float64 `json:"latency_p95_ms"`
	Cost        *float64 `json:"cost_usd"`
	Rewards     int64    `json:"rewards"`
	RewardMean  *float64 `json:"reward_mean"`
}

func summarise(m tally.Metrics) *Summary {
	return &Summary{
		Requests: m.Requests, Errors: m.Errors, SuccessRate: m.SuccessRate,
		LatencyP95: m.Latency.P95, Cost: m.Cost, Rewards: m.Rewards, RewardMean: m.RewardMean,
	}
}

// GetSplit returns the split with this name or id.
func (c *Control) GetSplit(ctx context.Context, ref string) (*Split, error) {
	s, err := c.split(ref)
	if err != nil {
		return nil, err
	}
	return c.withRecent(ctx, c.present(ctx, s))[0], nil
}

// AllSplits returns every split, in the order of matching.
func (c *Control) AllSplits(ctx context.Context) []*Split { return c.presentAll(ctx, c.liveSplits()) }

func (c *Control) present(ctx context.Context, s *SplitState) *Split {
	return c.presentAll(ctx, []*SplitState{s})[0]
}

func (c *Control) presentAll(ctx context.Context, states []*SplitState) []*Split {
	totals, err := c.totals(ctx, states)
	views := make([]*Split, len(states))
	for i, s := range states {
		views[i] = c.view(s)
		if err != nil {
			continue // the rest is still worth showing
		}
		views[i].Totals = summarise(totals[i].Total)
		for j := range views[i].Variants {
			v := &views[i].Variants[j]
			v.Totals = summarise(totals[i].Variants[v.Name])
		}
	}
	return views
}

func (c *Control) view(s *SplitState) *Split {
	view := &Split{
		ID: s.ID, Spec: config.Redact(s.Spec), Strategy: s.Spec.EffectiveStrategy(),
		Status: s.Status, StatusReason: s.Failure, Source: "api", CreatedAt: s.CreatedAt, UpdatedAt: s.UpdatedAt,
	}
	if s.File != nil {
		view.Source = "file"
	}
	served := c.served(s.ID)
	if served != nil {
		view.StatusReason = cmp.Or(served.problem, c.eclipse(s))
	}
	for i, v := range s.Spec.Variants {
		view.Variants = append(view.Variants, Variant{
			Variant: v, Control: i == s.Spec.Control(), Enabled: v.IsEnabled(),
			Revision: s.Revisions[v.Name], Share: served.share(v.Name),
		})
	}
	for _, f := range c.features {
		if f.describe != nil {
			f.describe(s, view)
		}
	}
	return view
}

// eclipse says so if the file has put a split in front of one of the API that
// leaves it no request. Any other such pair is refused beforehand.
func (c *Control) eclipse(s *SplitState) string {
	if s.File != nil {
		return ""
	}
	for _, earlier := range c.liveSplits() {
		if earlier.File != nil && earlier.Spec.Match.Covers(&s.Spec.Match) {
			return fmt.Sprintf("it gets no traffic: the file's split %q takes all that it matches", earlier.Spec.Name)
		}
	}
	return ""
}

// share returns a variant's share of new assignments, if it has a fixed one.
func (s *serving) share(variant string) *float64 {
	if s == nil || s.route == nil {
		return nil
	}
	spec := s.input.Spec
	switch {
	case s.input.Stopped && spec.Variants[spec.Control()].Name == variant:
		return new(1.0)
	case s.input.Stopped:
		return new(0.0)
	case s.input.Best != nil || spec.EffectiveStrategy() == split.ByRules:
		return nil
	}
	return new(round(s.route.Odds.Of(variant)))
}
