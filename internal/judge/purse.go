package judge

import (
	"context"
	"fmt"
	"sync"
)

// Purse pays for calls that can wait, unlike those on the request path.
type Purse interface {
	// ReserveWait sets usd aside once it is free, or says why it never will be.
	ReserveWait(ctx context.Context, usd float64) error
	// Settle ends a reservation with what the call really cost.
	Settle(reserved, spent float64)
}

// Allowance is a purse for one run outside a gateway, which has no store to count in.
type Allowance struct {
	mu             sync.Mutex
	settled        sync.Cond
	left, reserved float64
	calls          int
}

// NewAllowance returns a purse that holds usd.
func NewAllowance(usd float64) *Allowance {
	a := &Allowance{left: usd}
	a.settled.L = &a.mu
	return a
}

// ReserveWait implements [Purse]. It waits only for calls in flight, which end with ctx.
func (a *Allowance) ReserveWait(_ context.Context, usd float64) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	for usd > max(0, a.left-a.reserved) {
		if a.calls == 0 {
			return fmt.Errorf("$%.4g is left, and the call may cost $%.4g", max(0, a.left), usd)
		}
		a.settled.Wait()
	}
	a.reserved += usd
	a.calls++
	return nil
}

// Settle implements [Purse].
func (a *Allowance) Settle(reserved, spent float64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.reserved -= reserved
	a.left -= spent
	a.calls--
	a.settled.Broadcast()
}
