package control

import (
	"cmp"
	"context"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// arms returns the current revision of each variant that a split routes to.
func (c *Control) arms(s *SplitState) []split.Arm {
	arms := s.arms()
	// A proposal routes to variants that the definition lacks.
	if served := c.served(s.ID); served != nil && served.route != nil {
		for _, arm := range served.route.Plan.Arms {
			if s.Spec.Index(arm.Name) < 0 {
				arms = append(arms, arm)
			}
		}
	}
	return arms
}

func (c *Control) totals(ctx context.Context, states []*SplitState) ([]tally.Totals, error) {
	keys := make([]tally.Key, len(states))
	for i, s := range states {
		keys[i] = tally.TotalsKey(s.ID)
	}
	sheets, err := c.sheets(ctx, keys...)
	if err != nil {
		return nil, err
	}
	totals := make([]tally.Totals, len(states))
	for i, s := range states {
		totals[i] = tally.ReadTotals(sheets[i], c.arms(s))
	}
	return totals, nil
}

// Metrics returns a split's totals since its creation.
func (c *Control) Metrics(ctx context.Context, ref string) (*tally.Totals, error) {
	s, err := c.pastSplit(ref)
	if err != nil {
		return nil, err
	}
	totals, err := c.totals(ctx, []*SplitState{s})
	if err != nil {
		return nil, err
	}
	return &totals[0], nil
}

// TrafficQuery selects a period, by default the last hour, and how finely it is divided.
type TrafficQuery struct {
	Span
	Step string `query:"step" doc:"The length of one point. Default: the finest that suits a chart."`
}

func (q TrafficQuery) series(splitID string, now time.Time) (tally.Series, error) {
	from, to, err := q.bounds(now)
	if err != nil {
		return tally.Series{}, err
	}
	to = cmp.Or(to, now)
	if from = cmp.Or(from, to.Add(-time.Hour)); !from.Before(to) {
		return tally.Series{}, invalid("from", "must be before to, which is now unless given")
	}
	var step split.Duration
	if err := step.UnmarshalText([]byte(cmp.Or(q.Step, "0"))); err != nil {
		return tally.Series{}, invalid("step", "%v", err)
	}
	series, err := tally.NewSeries(splitID, from, to, time.Duration(step), now)
	if err != nil {
		return series, invalid("step", "%v", err)
	}
	return series, nil
}

// SplitTraffic is a split's traffic over time, and who leads since its creation.
type SplitTraffic struct {
	tally.Traffic
	Best map[split.Metric]string `json:"best" doc:"The variant with the best mean since creation, by measure. Not a verdict."`
}

// Traffic returns requests, errors, latency, cost and reward per variant over time.
func (c *Control) Traffic(ctx context.Context, ref string, q TrafficQuery) (*SplitTraffic, error) {
	s, err := c.pastSplit(ref)
	if err != nil {
		return nil, err
	}
	series, err := q.series(s.ID, time.Now())
	if err != nil {
		return nil, err
	}
	sheets, err := c.sheets(ctx, append([]tally.Key{tally.TotalsKey(s.ID)}, series.Keys()...)...)
	if err != nil {
		return nil, err
	}
	return &SplitTraffic{Traffic: series.Read(sheets[1:]), Best: tally.ReadTotals(sheets[0], c.arms(s)).Best}, nil
}
