package budget

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// ErrExhausted means that a budget cannot pay for a call.
var ErrExhausted = errors.New("budget exhausted")

// Purse implements split.Purse.
type Purse struct {
	budgets  *Budgets
	accounts []*account
}

// Reserve sets usd aside from this replica's slices, or reports that the call
// must not be made. A refusal makes the next lease, moments later, big enough.
// A free call is always allowed.
func (p *Purse) Reserve(usd float64) bool {
	amount, b := fromUSD(usd), p.budgets
	if amount == 0 {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	fits := !b.away
	for _, a := range p.accounts {
		fits = a.note(amount) && fits
	}
	for _, a := range p.accounts {
		if fits {
			a.reserved += amount
		}
		if !b.away && !a.retired && a.free() < max(amount, a.slice/2) {
			b.leaseSoon()
		}
	}
	return fits
}

// ReserveWait is Reserve for callers off the request path: it waits for a
// lease, and for calls in flight to settle. It fails with ErrExhausted, with
// store.ErrUnavailable, or when ctx ends.
func (p *Purse) ReserveWait(ctx context.Context, usd float64) error {
	for tries := 0; !p.Reserve(usd); tries++ {
		select {
		case <-time.After(time.Duration(min(tries, 10)) * pause):
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := p.budgets.sync(ctx); err != nil {
			return err
		}
		for _, balance := range p.Balances() {
			if balance.Known && fromUSD(balance.Left) < fromUSD(usd) {
				return fmt.Errorf("%w: $%.4g is left of the $%g for %q, and the call may cost $%.4g",
					ErrExhausted, balance.Left, balance.USD, balance.Key, usd)
			}
		}
	}
	return nil
}

// Settle ends a reservation with what the call really cost.
func (p *Purse) Settle(reserved, spent float64) {
	b := p.budgets
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, a := range p.accounts {
		a.reserved -= fromUSD(reserved)
		a.spent = min(a.spent+fromUSD(spent), maxMoney)
		if a.free() < 0 && !b.away {
			b.leaseSoon() // the others must hear of a debt
		}
	}
}

// Add charges a cost that was reported after the fact, whether it fits or not.
// The store has it after the next Tick.
func (p *Purse) Add(usd float64) { p.Settle(0, usd) }

// Balance is the state of a budget for the whole fleet, as of the last Tick.
type Balance struct {
	Limit
	// Known is false until the store has been read.
	Known bool
	// Spent includes the slices of dead replicas, and no call in flight.
	Spent, Left float64
	// Exhausted means that Left would pay for none of the purse's recent requests.
	Exhausted bool
}

// Balances returns the balance of each of the purse's limits, in order.
func (p *Purse) Balances() []Balance {
	b := p.budgets
	b.mu.Lock()
	defer b.mu.Unlock()
	fleet := make([]others, len(p.accounts))
	needs := money(1)
	for i, a := range p.accounts {
		fleet[i] = a.sheet.without(a.holder, b.now())
		// The largest, because a shared budget also sees other purses' requests.
		needs = max(needs, leastPositive(fleet[i].needs, a.needs()))
	}
	balances := make([]Balance, len(p.accounts))
	for i, a := range p.accounts {
		spent := fleet[i].spent + a.spent
		left, known := max(0, fromUSD(a.limit.USD)-spent), a.sheet != nil
		if a.retired {
			left = 0
		}
		balances[i] = Balance{Limit: a.limit, Known: known, Spent: spent.usd(), Left: left.usd(), Exhausted: known && left < needs}
	}
	return balances
}

// Exhausted returns the first limit that cannot pay for another request.
func (p *Purse) Exhausted() (Balance, bool) {
	balances := p.Balances()
	if i := slices.IndexFunc(balances, func(b Balance) bool { return b.Exhausted }); i >= 0 {
		return balances[i], true
	}
	return Balance{}, false
}
