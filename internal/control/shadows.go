package control

import (
	"context"

	"github.com/turnout-gateway/turnout/internal/judge"
	"github.com/turnout-gateway/turnout/internal/tally"
)

// Shadows is what the copies of a split's traffic have shown.
type Shadows struct {
	Items       []ShadowReport `json:"items" nullable:"false"`
	Live        tally.Metrics  `json:"live" doc:"All live traffic of the split, to compare with."`
	JudgeStatus *JudgeStatus   `json:"judge_status,omitempty"`
	// The proxy counts these for all splits together.
	SkippedOverCap int64  `json:"skipped_over_cap" doc:"Copies of any split that this replica did not send because too many were in flight."`
	SkippedUnpaid  int64  `json:"skipped_unpaid" doc:"Likewise, for want of budget or a price."`
	Paused         string `json:"paused,omitempty" doc:"Why copies that cost money are not being sent."`
}

// ShadowReport is about the current revision of one shadow variant.
type ShadowReport struct {
	Variant  string  `json:"variant"`
	Revision string  `json:"revision"`
	Share    float64 `json:"share" doc:"The share of requests copied."`
	tally.Shadow
	Judged *judge.PairedVerdict `json:"judged" doc:"The judge's verdict against the live answers to the same requests. It may be read at any time. Null without a judge."`
}

// Shadows reports on a split's shadow variants, and on those that were shadows before they went live.
func (c *Control) Shadows(ctx context.Context, ref string) (*Shadows, error) {
	s, err := c.pastSplit(ref)
	if err != nil {
		return nil, err
	}
	sheets, err := c.sheets(ctx, tally.TotalsKey(s.ID))
	if err != nil {
		return nil, err
	}
	arms := c.arms(s)
	out := &Shadows{Items: []ShadowReport{}, Live: tally.ReadTotals(sheets[0], arms).Total, JudgeStatus: c.judgeStatus(s)}
	out.SkippedOverCap, out.SkippedUnpaid = c.proxy.SkippedShadows()
	for i, v := range s.Spec.Variants {
		report := ShadowReport{Variant: v.Name, Revision: arms[i].Revision, Share: v.Shadow, Shadow: tally.ReadShadow(sheets[0], arms[i])}
		if s.Spec.Judge != nil || report.Pairs.Count > 0 {
			report.Judged = new(judge.WatchedVerdict("live", v.Name, report.Pairs))
		}
		if v.Shadow > 0 || report.Requests > 0 {
			out.Items = append(out.Items, report)
		}
	}
	if _, exhausted := c.Purse().Exhausted(); exhausted {
		out.Paused = "budgets.daily_usd is spent for today"
	}
	return out, nil
}
