package control

import (
	"context"
	"time"

	"github.com/turnout-gateway/turnout/internal/budget"
)

func (c *Control) addBudgets() {
	// A failed exchange needs no word of its own: nothing is spent until one
	// succeeds, and the log already says that the store is away.
	c.add(feature{
		tick:  func(ctx context.Context, now time.Time) { _ = c.budgets.Tick(ctx, now) },
		close: func(ctx context.Context) { _ = c.budgets.Close(ctx) },
	})
}

// Purse returns the day's purse. It follows the amount in the file through reloads.
func (c *Control) Purse() *budget.Purse { return c.settings().Purse }

// BudgetStatus is the fleet's spending today on shadows, judges, comparisons and proposals.
type BudgetStatus struct {
	DailyUSD  float64  `json:"daily_usd"`
	SpentUSD  *float64 `json:"spent_usd" doc:"Null until the store has been read."`
	LeftUSD   *float64 `json:"left_usd"`
	Exhausted bool     `json:"exhausted"`
}

func (c *Control) budgetStatus() BudgetStatus {
	balance := c.Purse().Balances()[0]
	status := BudgetStatus{DailyUSD: balance.USD, Exhausted: balance.Exhausted}
	if balance.Known {
		status.SpentUSD, status.LeftUSD = &balance.Spent, &balance.Left
	}
	return status
}
