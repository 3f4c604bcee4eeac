package control

import (
	"context"
	"time"

	"github.com/turnout-gateway/turnout/internal/tally"
)

// Activity is a variant's traffic of the last minutes. Totals since creation
// would hide an outage behind a long healthy past.
type Activity struct {
	Requests int64 `json:"requests"`
	Errors   int64 `json:"errors"`
}

// withRecent fills in Recent, unless the store is away.
func (c *Control) withRecent(ctx context.Context, views ...*Split) []*Split {
	now := time.Now()
	var reads []sheetRead
	for _, view := range views {
		series, err := tally.NewSeries(view.ID, now.Add(-4*time.Minute), now, time.Minute, now)
		if err != nil || view.Totals == nil {
			continue
		}
		reads = append(reads, sheetRead{series.Keys(), func(sheets []*tally.Sheet) {
			view.Recent = map[string]Activity{}
			for _, point := range series.Read(sheets).Points {
				for name, v := range point.Variants {
					sum := view.Recent[name]
					view.Recent[name] = Activity{sum.Requests + v.Requests, sum.Errors + v.Errors}
				}
			}
		}})
	}
	c.readTogether(ctx, reads)
	return views
}
